import { Command, InvalidArgumentError } from "commander";
import { runChild } from "../../cli/child";
import { InputError, messageOf } from "../../core/errors";
import { runningLab, startLab, stopLab } from "../../lab";
import { interruption } from "../interruption";
import type { Verdict } from "./chain";
import { planCampaign, sampleOf, selectCases } from "./plan";
import { Results, type Summary } from "./results";
import { type Case, LOCAL_DISKS } from "./types";

/** Set once the campaign has mounts of its own, and the lab's network if it needs that. */
const ENTERED = "HIVEFORGE_CAMPAIGN_ENTERED";

interface Flags {
  seed: number;
  jobs: number;
  only?: string[];
  list?: boolean;
  sample?: boolean;
  json?: boolean;
  results?: string;
}

const wholeNumber = (least: number) => (text: string) => {
  if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from ${least}.`);
};

function readFlags(): Flags {
  return new Command("npm run campaign --")
    .description(
      "Injects faults into `up`, `destroy`, `move` and `rekey`, and judges the one command that follows each.",
    )
    .option("--seed <number>", "decides each case's cloud, order, rollback and recovery", wholeNumber(0), 1)
    .option("--only <case...>", "run these cases or chains; * stands for any text")
    .option("--sample", "run one short chain, without guests")
    .option("--list", "show the cases and run none")
    .option("--results <file>", "keep the results here, and skip the cases that it shows as passed")
    .option("--jobs <number>", "how many cases run at a time", wholeNumber(1), 2)
    .option("--json", "print the result alone, as JSON")
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
    .parse()
    .opts<Flags>();
}

function describeCase({ chain, id, cloud, rollback, recovery, operation }: Case): string {
  const flag = rollback || /destroy|move$|rekey/.test(operation) ? "" : ", --no-rollback";
  return `${chain.padEnd(21)} ${id} (${cloud}${flag}, then ${recovery})`;
}

function describeVerdict({ outcome, id, exits, seconds, problems, transcript }: Verdict): string {
  const details = outcome === "passed" ? [] : [...problems, ...transcript.split("\n")];
  return [`${outcome.padEnd(10)} ${id} (exits ${exits.join(", ")}; ${seconds} s)`, ...details].join("\n    ");
}

function describeSummary({ seed, cases, onGuests, passed, failed, notStruck, notRun }: Summary): string {
  const lists = Object.entries({ failed, "not struck": notStruck });
  return [
    `Seed ${seed}: ${passed} of ${cases} cases passed, and ${notRun.length} did not run. ${onGuests} of the cases are on guests.`,
    ...lists.flatMap(([outcome, ids]) => ids.map((id) => `  ${outcome}: ${id}`)),
  ].join("\n");
}

/** Runs this same command again, where its disks cannot outlive it. A lab that it had to start, it stops. */
async function enter(needsLab: boolean): Promise<number> {
  if (process.getuid?.() !== 0) throw InputError.at("campaign", "Guests and full disks need root. Run it as root.");
  const argv = [process.execPath, ...process.argv.slice(1)];
  const options = { env: { ...process.env, [ENTERED]: "1" }, interactive: false };
  if (!needsLab) return runChild(["unshare", "--mount", ...argv], options);
  const wasUp = await runningLab(process.env);
  const lab = wasUp ?? (await startLab(process.env, console.error));
  try {
    return await runChild(lab.command(argv), { ...options, env: { ...lab.env, [ENTERED]: "1" } });
  } finally {
    if (!wasUp) await stopLab(process.env);
  }
}

async function main(): Promise<number> {
  const flags = readFlags();
  const chosen = selectCases(planCampaign(flags.seed), flags.only ?? []);
  const cases = flags.sample ? sampleOf(chosen) : chosen;
  if (cases.length === 0) throw InputError.at("--sample", "--only leaves no guestless chain of three cases. Drop one.");
  if (flags.list) {
    console.log(flags.json ? JSON.stringify(cases, null, 2) : cases.map(describeCase).join("\n"));
    return 0;
  }
  const results = new Results(flags.seed, flags.results);
  const due = cases.filter(({ id }) => !results.hasPassed(id));
  const needsLab = due.some(({ onGuest }) => onGuest);
  const needsMounts = due.some(({ fault }) => LOCAL_DISKS.some((name) => name === fault));
  if ((needsLab || needsMounts) && !process.env[ENTERED]) return enter(needsLab);

  const stop = interruption(console.error);
  const report = (verdict: Verdict): void => {
    const { transcript, ...result } = verdict;
    // An interrupt reaches the commands under test too, and is not the fault that the case is about.
    if (stop.aborted) return;
    results.add(result);
    console.error(describeVerdict(verdict));
  };
  if (due.length > 0) {
    const { runCases } = await import("./run.js");
    const lab = needsLab ? await runningLab(process.env) : undefined;
    if (needsLab && !lab) throw new Error("The lab went down. Run the campaign again.");
    await runCases(due, { lab, jobs: flags.jobs, report, stop });
  }
  const summary = results.summaryOf(cases);
  console.log(flags.json ? JSON.stringify(summary, null, 2) : describeSummary(summary));
  return summary.passed === summary.cases ? 0 : 1;
}

main().then(
  (code) => (process.exitCode = code),
  (error: unknown) => {
    console.error(messageOf(error));
    process.exitCode = error instanceof InputError ? 2 : 1;
  },
);
