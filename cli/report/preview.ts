import type { FilePreview, PhaseChange } from "../../tenants/preview/types";
import * as words from "../../tenants/preview/wording";
import { EXIT } from "../invocation";
import { warning } from "../output/printer";
import { type Line, type Span, bold, dim, green, indented, oneLine, red, yellow } from "../output/text";

const COLOURS: Record<string, (text: string) => Span> = { "+": green, "-": red, "!": red, "~": yellow };

const coloured = (line: string): Span => (COLOURS[line.charAt(0)] ?? dim)(line);
const diffLines = (diff: string): Line[] => (diff ? diff.split("\n").map((line) => ["      ", coloured(line)]) : []);

function phaseLines(phase: PhaseChange): Line[] {
  const same = phase.steps.filter(({ change }) => change === "same").map(({ step }) => oneLine(step));
  return [
    ["  ", bold(words.phaseLine(phase))],
    ...phase.steps
      .filter(({ change }) => change !== "same")
      .flatMap((step) => [
        [`    ${oneLine(words.stepTitle(step))} `, dim(`(${step.change})`)],
        ...diffLines(step.diff),
      ]),
    ...(same.length > 0 ? [dim(`    as before: ${same.join(", ")}`)] : []),
  ];
}

function tenantLines(preview: FilePreview): Line[] {
  const { name, file, refusals, error, warnings, resources, phases, cost } = preview;
  return [
    [bold(oneLine(name ?? file)), name === null ? "" : dim(` (${oneLine(file)})`)],
    ...resources.flatMap((resource) => [["  ", coloured(words.resourceLine(resource))], ...diffLines(resource.diff)]),
    ...phases.flatMap(phaseLines),
    ...(cost ? [`  ${words.costSentence(cost)}`] : []),
    ...warnings.map((message) => warning(oneLine(message))),
    ...refusals.map(({ path, message }) => [red("refused: "), bold(oneLine(path)), `: ${message}`]),
    ...(error ? [red("error:"), ...indented(error, dim("  │ "))] : []),
    "",
  ];
}

/** The verdicts and the dangers come last, where a terminal leaves them in sight. */
export function previewLines(previews: readonly FilePreview[]): Line[] {
  const subjectOf = ({ slug, file }: FilePreview): Span => bold(oneLine(slug ?? file));
  return [
    ...previews.flatMap(tenantLines),
    ...previews.map((preview) => {
      const counts = words.changeCounts(preview);
      return [subjectOf(preview), `: ${words.STATUS_WORDS[preview.status]}${counts && ` (${counts})`}`];
    }),
    ...previews.flatMap((preview) =>
      preview.dangers.map(({ message }) => [red("DATA LOSS in "), subjectOf(preview), red(`: ${message}`)]),
    ),
  ];
}

export function previewExitCode(previews: readonly FilePreview[]): number {
  if (previews.some(({ status }) => status === "failed")) return EXIT.failed;
  return previews.some(({ status }) => status === "refused") ? EXIT.badInput : EXIT.done;
}
