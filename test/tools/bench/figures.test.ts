import { describe, expect, it } from "vitest";
import { RATIOS, interleave, median, ratiosOf, summarize } from "../../../tools/bench/speed/figures";
import type { Result } from "../../../tools/bench/speed/measure";
import { type Options, PARTS, benchCommand } from "../../../tools/bench/speed/options";
import { report } from "../../../tools/bench/speed/report";

const took = (...runs: number[]) => summarize(runs.map((seconds) => ({ seconds, peakMegabytes: 10 })));

const LAPS = {
  floor: took(40),
  hiveforge: took(90, 50, 48),
  ansible: took(100),
  pyinfra: took(25),
  unchanged: took(4),
  check: took(2),
  ansibleAgain: took(20),
  pyinfraAgain: took(7),
  baked: took(15),
  spare: took(12),
  bakedPyinfra: took(10),
  release: took(9),
  ansibleRelease: took(30),
  ansibleAppRelease: took(6),
  pyinfraRelease: took(18),
  mitogen: took(60),
  mitogenAgain: took(5),
  mitogenRelease: took(12),
};

describe("the benchmark's figures", () => {
  it("takes a median by value, whatever the order", () => {
    expect([median([100, 9, 20]), median([4, 1, 30, 2]), median([7])]).toEqual([20, 3, 7]);
    expect(() => median([])).toThrow("no runs");
  });

  it("keeps the runs in order, the highest memory and each stage's median", () => {
    const summary = summarize([
      { seconds: 9, peakMegabytes: 100, profile: { ready: 6, tls: 3 } },
      { seconds: 4, peakMegabytes: 300, profile: { ready: 3, tls: 1 } },
      { seconds: 6, peakMegabytes: 200, profile: { ready: 1, tls: 5 } },
    ]);
    expect(summary).toEqual({ runs: [9, 4, 6], median: 6, peakMegabytes: 300, profile: { ready: 3, tls: 3 } });
  });

  it("adds up the requests of all runs, so that a median hides no failure", () => {
    const run = (failed: number, longestWaitSeconds: number) => ({
      ...{ seconds: 1, peakMegabytes: 1 },
      requests: { sent: 10, failed, longestWaitSeconds },
    });
    const { requests } = summarize([run(0, 1), run(4, 3), run(0, 2)]);
    expect(requests).toEqual({ sent: 30, failed: 4, longestWaitSeconds: 3 });
  });

  it("divides the right medians", () => {
    expect(ratiosOf(LAPS)).toEqual({
      freshVsFloor: 1.25,
      freshVsAnsible: 0.5,
      freshVsPyinfra: 2,
      unchangedVsAnsible: 0.2,
      checkVsAnsible: 0.1,
      bakedVsFresh: 0.3,
      spareVsAnsible: 0.12,
      spareVsBakedPyinfra: 1.2,
      releaseVsAnsible: 0.3,
      releaseVsPyinfra: 0.5,
      releaseVsAnsibleApp: 1.5,
      spareVsMitogen: 0.2,
      releaseVsMitogen: 0.75,
      freshVsMitogen: 0.834,
      unchangedVsMitogen: 0.8,
      checkVsMitogen: 0.4,
    });
  });

  it("has every key when contestants are left out, and never rounds down to a goal", () => {
    const ratios = ratiosOf({ floor: took(40), hiveforge: took(50.004) });
    expect(Object.keys(ratios)).toEqual(Object.keys(RATIOS));
    expect(Object.entries(ratios).filter(([, ratio]) => ratio !== null)).toEqual([["freshVsFloor", 1.251]]);
  });

  it("gives each item every round, in a place that moves", () => {
    expect(interleave([..."abc"], 4).map((round) => round.join(""))).toEqual(["abc", "bca", "cab", "abc"]);
  });
});

describe("the benchmark's report", () => {
  const result: Result = {
    ratios: ratiosOf({ ...LAPS, baked: undefined }),
    contestants: LAPS,
    growth: { oneToThreeInLab: null, fiveToFiftyInDryRun: null },
    audit: {
      records: 1000,
      megabytes: 1,
      appendToEmptyMs: 2,
      appendToFullMs: 3,
      verify: { runs: [1], recordsPerSecond: 50_000, peakMegabytes: 150 },
    },
    differences: [],
    standIns: [],
    peers: {},
    machine: { cpu: "x", cores: 2, memoryGigabytes: 8, kernel: "6.1", node: "20", load: 0 },
    minutes: 1,
  };

  it("says of each measured goal whether it is met", () => {
    const verdicts = [...report(result).matchAll(/^\| ([^|]+?) +\|.*\| \**(met|missed)\** +\|$/gm)];
    expect(verdicts.map(([, what, verdict]) => `${what}: ${verdict}`)).toEqual([
      "`spareVsAnsible`: met",
      "`spareVsBakedPyinfra`: missed",
      "`releaseVsAnsible`: met",
      "`freshVsFloor`: met",
      "`freshVsAnsible`: met",
      "`unchangedVsAnsible`: met",
      "`checkVsAnsible`: met",
      "Append to 1,000 records (1 MB): missed",
      "Verify, records a second: met",
      "Verify, peak memory: missed",
    ]);
  });

  it("gives a ratio that has no goal, and the failed requests of a release", () => {
    const pyinfraRelease = { ...took(18), requests: { sent: 1200, failed: 7, longestWaitSeconds: 0.2 } };
    const text = report({ ...result, contestants: { pyinfraRelease } });
    expect(text).toMatch(/^\| `freshVsPyinfra` +\| 2\.000 +\| +\| +\|$/m);
    expect(text).toMatch(/^\| pyinfra, a release +\| 7 of 1,200 +\| 0\.2 s +\|$/m);
  });

  it("opens with any difference between the servers", () => {
    expect(report({ ...result, differences: ["package jq is missing"] })).toMatch(/^\*\*.*\n\n- package jq is missing/);
  });
});

describe("the benchmark's options", () => {
  const parse = (...args: string[]) =>
    benchCommand()
      .exitOverride()
      .configureOutput({ writeErr: () => undefined })
      .parse(args, { from: "user" })
      .opts<Options>();

  it("measures everything three times unless told otherwise", () => {
    expect(parse()).toEqual({ only: PARTS, runs: 3, warmUp: true });
    expect(parse("--only", "floor,audit", "--only", "ansible").only).toEqual(["floor", "audit", "ansible"]);
  });

  it("refuses an unknown part and a count that is none", () => {
    expect(() => parse("--only", "floor,salt")).toThrow(/no "salt". Choose among floor, hiveforge/);
    for (const runs of ["0", "1.5", "three"]) expect(() => parse("--runs", runs)).toThrow("whole number");
  });
});
