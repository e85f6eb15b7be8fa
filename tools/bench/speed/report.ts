import { AUDIT_GOALS, type AuditFigures } from "./audit";
import { type Measurement, RATIOS, type Ratios } from "./figures";
import type { Result } from "./measure";

const TITLES: Record<Measurement, string> = {
  floor: "The floor",
  hiveforge: "hiveforge, a new tenant",
  baked: "hiveforge, from a baked image",
  spare: "hiveforge, from a spare",
  unchanged: "hiveforge, an unchanged `up`",
  check: "`hiveforge check`",
  release: "hiveforge, a release",
  threeServers: "hiveforge, three servers",
  ansible: "Ansible",
  ansibleAgain: "Ansible's second run",
  ansibleRelease: "Ansible, a release",
  ansibleAppRelease: "Ansible, only the app's tasks",
  mitogen: "Mitogen",
  mitogenAgain: "Mitogen's second run",
  mitogenRelease: "Mitogen, a release",
  mitogenAppRelease: "Mitogen, only the app's tasks",
  pyinfra: "pyinfra",
  bakedPyinfra: "pyinfra, on a baked image",
  pyinfraAgain: "pyinfra's second run",
  pyinfraRelease: "pyinfra, a release",
  pyinfraAppRelease: "pyinfra, only the app's operations",
};

const UNEQUAL = "**The contestants left different servers, so these figures compare nothing.**";

const seconds = (value: number): string => `${value.toFixed(1)} s`;
const whole = (value: number): string => value.toLocaleString("en-US");
const verdict = (met: boolean): string => (met ? "met" : "**missed**");

/** Padded as Prettier would, so that it reads in a terminal and can go into the docs as it is. Nothing without rows. */
function table(heading: string[], rows: string[][]): string[] {
  if (rows.length === 0) return [];
  const widths = heading.map((title, column) =>
    Math.max(3, title.length, ...rows.map((row) => row[column]?.length ?? 0)),
  );
  const line = (cells: string[]): string =>
    `| ${widths.map((width, at) => (cells[at] ?? "").padEnd(width)).join(" | ")} |`;
  return [[heading, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n")];
}

function goalTable(ratios: Ratios): string[] {
  const rows = Object.entries(RATIOS).flatMap(([key, wanted]) => {
    // A result that an earlier release saved lacks some keys.
    const ratio = ratios[key as keyof Ratios] ?? null;
    if (ratio === null) return [];
    const goal = "atMost" in wanted ? [wanted.atMost.toFixed(2), verdict(ratio <= wanted.atMost)] : [];
    return [[`\`${key}\``, ratio.toFixed(3), ...goal]];
  });
  return table(["Ratio", "Measured", "At most", "Goal"], rows);
}

function timeTable({ contestants, dryRuns }: Result): string[] {
  const summaries = Object.entries({
    ...Object.fromEntries(Object.entries(TITLES).map(([key, title]) => [title, contestants[key as Measurement]])),
    "A dry run of 1 server": dryRuns?.oneServer,
    "A dry run of 5 servers": dryRuns?.fiveServers,
    "A dry run of 50 servers": dryRuns?.fiftyServers,
  });
  const rows = summaries.flatMap(([title, summary]) =>
    summary
      ? [[title, seconds(summary.median), summary.runs.map(seconds).join(", "), `${summary.peakMegabytes} MB`]]
      : [],
  );
  return table(["What", "Median", "Runs", "Peak memory"], rows);
}

function growthTable({ oneToThreeInLab, fiveToFiftyInDryRun }: Result["growth"]): string[] {
  const factors = { "1 to 3, in the lab": oneToThreeInLab, "5 to 50, in a dry run": fiveToFiftyInDryRun };
  const rows = Object.entries(factors).flatMap(([title, by]) => (by === null ? [] : [[title, by.toFixed(2)]]));
  return table(["Servers", "Time grows by a factor of"], rows);
}

function requestTable({ contestants }: Result): string[] {
  const rows = Object.entries(TITLES).flatMap(([key, title]) => {
    const { requests } = contestants[key as Measurement] ?? {};
    return requests
      ? [[title, `${whole(requests.failed)} of ${whole(requests.sent)}`, seconds(requests.longestWaitSeconds)]]
      : [];
  });
  return table(["During", "Failed requests", "Longest wait"], rows);
}

function profileTable({ contestants }: Result, columns: Measurement[]): string[] {
  const measurements = columns.filter((measurement) => contestants[measurement]?.profile);
  const stages = new Set(measurements.flatMap((measurement) => Object.keys(contestants[measurement]?.profile ?? {})));
  const cell = (measurement: Measurement, stage: string): string => {
    const value = contestants[measurement]?.profile?.[stage];
    return value === undefined ? "" : seconds(value);
  };
  const rows = [...stages].map((stage) => [stage, ...measurements.map((measurement) => cell(measurement, stage))]);
  return table(["Stage", ...measurements.map((measurement) => TITLES[measurement])], rows);
}

function auditTable({ records, megabytes, appendToEmptyMs, appendToFullMs, verify }: AuditFigures): string[] {
  const { appendRatio, recordsPerSecond, peakMegabytes } = AUDIT_GOALS;
  const [empty, full] = [`${appendToEmptyMs.toFixed(2)} ms`, `${appendToFullMs.toFixed(2)} ms`];
  const [isFlat, isFast] = [
    appendToFullMs <= appendRatio * appendToEmptyMs,
    verify.recordsPerSecond >= recordsPerSecond,
  ];
  const isSmall = verify.peakMegabytes < peakMegabytes;
  const rows = [
    ["Append to an empty log", empty],
    [
      `Append to ${whole(records)} records (${megabytes} MB)`,
      full,
      `at most ${appendRatio} times that`,
      verdict(isFlat),
    ],
    [
      "Verify, records a second",
      whole(verify.recordsPerSecond),
      `at least ${whole(recordsPerSecond)}`,
      verdict(isFast),
    ],
    ["Verify, peak memory", `${verify.peakMegabytes} MB`, `under ${peakMegabytes} MB`, verdict(isSmall)],
  ];
  return table(["Audit log", "Measured", "Wanted", "Goal"], rows);
}

function circumstances({ machine, peers, standIns, minutes }: Result): string {
  const versions = Object.entries(peers).map((entry) => entry.join(" "));
  return [
    `Measured in ${minutes} min on ${machine.cores} cores of ${machine.cpu} with ${machine.memoryGigabytes} GB, at a load of ${machine.load.toFixed(1)} beforehand.`,
    `Linux ${machine.kernel}, Node.js ${machine.node}, ${versions.join(", ")}.`,
    ...(standIns.length > 0 ? [`Stand-ins: ${standIns.join(", ")}.`] : []),
  ].join("\n");
}

/** The result as Markdown. */
export function report(result: Result): string {
  const { differences } = result;
  const blocks = [
    ...(differences.length > 0 ? [UNEQUAL, differences.map((line) => `- ${line}`).join("\n")] : []),
    ...goalTable(result.ratios),
    ...timeTable(result),
    ...requestTable(result),
    ...growthTable(result.growth),
    ...profileTable(result, ["hiveforge", "baked", "floor"]),
    ...profileTable(result, ["spare", "release"]),
    ...(result.audit ? auditTable(result.audit) : []),
    circumstances(result),
  ];
  return blocks.join("\n\n");
}
