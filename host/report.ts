const STATUSES = ["ok", "changed", "failed", "drifted"] as const;

export interface StepResult {
  step: string;
  status: (typeof STATUSES)[number];
  exitCode: number;
  durationMs: number;
  output: string;
  facts: Record<string, string>;
  warnings: string[];
}

const TAG = "[forge] ";

/** What OpenSSH exits with when a connection is lost. */
const NEVER_ENDED = 255;

/**
 * Reads the lines that `shell/report.sh` writes, out of any text around them. Only the first tag on a line counts, so
 * a step's output cannot pose as a report. A step that appears twice, as in the engine's errors, is returned once.
 */
export function parseReport(output: string): StepResult[] {
  const results = new Map<string, StepResult>();
  const ended = new Set<string>();
  let open: { result: StepResult; lines: string[] } | undefined;
  for (const line of output.split(/\r?\n/)) {
    const at = line.indexOf(TAG);
    if (at === -1) continue;
    const [word, rest] = firstWord(line.slice(at + TAG.length));
    if (word === "step") {
      open = { result: unfinished(rest), lines: [] };
      if (!ended.has(rest)) results.set(rest, open.result);
    } else if (open && word === "|") {
      open.lines.push(rest);
      open.result.output = open.lines.join("\n");
    } else if (open && word === "fact") {
      const [name, value] = firstWord(rest);
      open.result.facts[name] = value;
    } else if (open && word === "warning") {
      open.result.warnings.push(rest);
    } else if (open) {
      const status = STATUSES.find((each) => each === word);
      const end = /^\(exit (\d+), (\d+) ms\)/.exec(rest);
      if (!status || !end) continue;
      const { step } = open.result;
      results.set(step, { ...open.result, status, exitCode: Number(end[1]), durationMs: Number(end[2]) });
      ended.add(step);
      open = undefined;
    }
  }
  return [...results.values()];
}

/** The inverse of `parseReport`. */
export function formatReport(results: readonly StepResult[]): string {
  return results
    .flatMap((result) => [
      `step ${result.step}`,
      ...(result.output === "" ? [] : result.output.split(/\r?\n/)).map((line) => `| ${line}`),
      ...Object.entries(result.facts).map(([name, value]) => `fact ${name} ${value}`),
      ...result.warnings.map((warning) => `warning ${warning}`),
      `${result.status} (exit ${result.exitCode}, ${Math.round(result.durationMs)} ms)`,
    ])
    .map((line) => `${TAG}${line.replace(/[\r\n]+/g, " ")}\n`)
    .join("");
}

export function unfinished(step: string): StepResult {
  return { step, status: "failed", exitCode: NEVER_ENDED, durationMs: 0, output: "", facts: {}, warnings: [] };
}

function firstWord(text: string): [word: string, rest: string] {
  const space = text.indexOf(" ");
  return space === -1 ? [text, ""] : [text.slice(0, space), text.slice(space + 1)];
}
