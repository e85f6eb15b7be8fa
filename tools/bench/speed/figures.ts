export const CONTESTANTS = [
  "floor",
  "hiveforge",
  "ansible",
  "pyinfra",
  "baked",
  "spare",
  "bakedPyinfra",
  "mitogen",
] as const;
export type ContestantName = (typeof CONTESTANTS)[number];

export type Peer = "ansible" | "mitogen" | "pyinfra";

/** A contestant's name stands for its new tenant; the rest are what follows on that tenant. */
export type Measurement =
  ContestantName | "unchanged" | "check" | "release" | `${Peer}${"Again" | "Release" | "AppRelease"}` | "threeServers";

/** A visitor's requests during a release. */
export interface Requests {
  sent: number;
  failed: number;
  longestWaitSeconds: number;
}

/** Seconds by stage, in the order in which the stages ended. */
export type Profile = Record<string, number>;

export interface Sample {
  seconds: number;
  peakMegabytes: number;
  profile?: Profile;
  requests?: Requests;
}

export interface Summary {
  runs: number[];
  median: number;
  /** The highest of the runs. */
  peakMegabytes: number;
  /** Each stage's median. */
  profile?: Profile;
  /** Of all the runs together. */
  requests?: Requests;
}

export type Summaries = Partial<Record<Measurement, Summary>>;

interface Ratio {
  of: Measurement;
  to: Measurement;
  /** The goal. A ratio without one is only reported. */
  atMost?: number;
}

export const RATIOS = {
  spareVsAnsible: { of: "spare", to: "ansible", atMost: 0.2 },
  spareVsBakedPyinfra: { of: "spare", to: "bakedPyinfra", atMost: 1 },
  releaseVsAnsible: { of: "release", to: "ansibleRelease", atMost: 0.35 },
  freshVsFloor: { of: "hiveforge", to: "floor", atMost: 1.25 },
  freshVsAnsible: { of: "hiveforge", to: "ansible", atMost: 0.65 },
  unchangedVsAnsible: { of: "unchanged", to: "ansibleAgain", atMost: 0.25 },
  checkVsAnsible: { of: "check", to: "ansibleAgain", atMost: 0.15 },
  bakedVsFresh: { of: "baked", to: "hiveforge", atMost: 0.5 },
  freshVsPyinfra: { of: "hiveforge", to: "pyinfra" },
  releaseVsPyinfra: { of: "release", to: "pyinfraRelease" },
  releaseVsAnsibleApp: { of: "release", to: "ansibleAppRelease" },
  spareVsMitogen: { of: "spare", to: "mitogen" },
  releaseVsMitogen: { of: "release", to: "mitogenRelease" },
  freshVsMitogen: { of: "hiveforge", to: "mitogen" },
  unchangedVsMitogen: { of: "unchanged", to: "mitogenAgain" },
  checkVsMitogen: { of: "check", to: "mitogenAgain" },
} as const satisfies Record<string, Ratio>;

/** Null where one of the two sides was left out. */
export type Ratios = Record<keyof typeof RATIOS, number | null>;

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const [lower, upper] = [sorted[Math.ceil(sorted.length / 2) - 1], sorted[Math.floor(sorted.length / 2)]];
  if (lower === undefined || upper === undefined) throw new Error("There is no median of no runs.");
  return (lower + upper) / 2;
}

export function rounded(value: number): number {
  return Number(value.toFixed(3));
}

export function totalOf(requests: readonly Requests[]): Requests {
  return {
    sent: requests.reduce((sum, { sent }) => sum + sent, 0),
    failed: requests.reduce((sum, { failed }) => sum + failed, 0),
    longestWaitSeconds: rounded(Math.max(...requests.map(({ longestWaitSeconds }) => longestWaitSeconds))),
  };
}

export function summarize(samples: readonly Sample[]): Summary {
  const requests = samples.flatMap((sample) => sample.requests ?? []);
  const stages = [...new Set(samples.flatMap(({ profile = {} }) => Object.keys(profile)))];
  const medianOf = (stage: string): number => rounded(median(samples.flatMap(({ profile }) => profile?.[stage] ?? [])));
  return {
    runs: samples.map(({ seconds }) => rounded(seconds)),
    median: rounded(median(samples.map(({ seconds }) => seconds))),
    peakMegabytes: Math.round(Math.max(...samples.map(({ peakMegabytes }) => peakMegabytes))),
    ...(stages.length > 0 && { profile: Object.fromEntries(stages.map((stage) => [stage, medianOf(stage)])) }),
    ...(requests.length > 0 && { requests: totalOf(requests) }),
  };
}

/** Rounded up, so that rounding never meets a goal. */
export function ratioOf(of: Summary | undefined, to: Summary | undefined): number | null {
  return of && to ? Math.ceil(Number(((1000 * of.median) / to.median).toFixed(6))) / 1000 : null;
}

export function ratiosOf(measurements: Summaries): Ratios {
  return Object.fromEntries(
    Object.entries(RATIOS).map(([key, { of, to }]) => [key, ratioOf(measurements[of], measurements[to])]),
  ) as Ratios;
}

/** Every round has each item once and starts one further on, so that a machine which drifts favours nobody. */
export function interleave<Item>(items: readonly Item[], rounds: number): Item[][] {
  return Array.from({ length: rounds }, (_, round) => {
    const first = round % items.length;
    return [...items.slice(first), ...items.slice(0, first)];
  });
}
