import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { cacheOf, privateFolder } from "../../../core/home";
import { labStatus } from "../../../lab";
import { removeTree } from "../../../lab/system/folders";
import { type AuditFigures, measureAudit } from "./audit";
import { type Defer, withCleanUp } from "./clean-up";
import { type Entry, Comparison } from "./comparison";
import { ansible } from "./contestants/ansible";
import { bakeImage } from "./contestants/baked";
import { floor } from "./contestants/floor";
import { fromSpare, hiveforge } from "./contestants/hiveforge";
import { bakePyinfraImage, pyinfra } from "./contestants/pyinfra";
import { type LabContext, type BenchContext, openLab } from "./context";
import { type DryRuns, measureDryRuns } from "./dry-runs";
import { CONTESTANTS, type ContestantName, type Ratios, type Summaries, ratioOf, ratiosOf } from "./figures";
import { type Machine, thisMachine } from "./machine";
import type { Options } from "./options";
import { peerVersions } from "./peers/install";

export interface Result {
  ratios: Ratios;
  /** Seconds, as everywhere unless a name says otherwise. */
  contestants: Summaries;
  growth: { oneToThreeInLab: number | null; fiveToFiftyInDryRun: number | null };
  dryRuns?: DryRuns;
  audit?: AuditFigures;
  /** How the contestants' servers differed at the end. Any difference voids the comparison. */
  differences: string[];
  /** The parts of the lab that were not the real thing. */
  standIns: string[];
  peers: Record<string, string>;
  machine: Machine;
  minutes: number;
}

type LabFigures = Pick<Result, "contestants" | "differences" | "standIns">;

const ENTRIES: Record<ContestantName, (context: LabContext, defer: Defer) => Promise<Omit<Entry, "measurement">>> = {
  floor: async () => ({ contestant: floor }),
  hiveforge: async () => ({ contestant: hiveforge, followUps: true }),
  ansible: async (context) => ({ contestant: await ansible(context, "ansible"), followUps: true }),
  pyinfra: async (context) => ({ contestant: await pyinfra(context, "stock"), followUps: true }),
  baked: async (context, defer) => ({ contestant: hiveforge, image: await bakeImage(context, defer) }),
  spare: async () => ({ contestant: fromSpare }),
  bakedPyinfra: async (context, defer) => ({
    contestant: await pyinfra(context, "baked"),
    image: await bakePyinfraImage(context, defer),
  }),
  mitogen: async (context) => ({ contestant: await ansible(context, "mitogen"), followUps: true }),
};

async function measureInLab(base: BenchContext, { only, runs, warmUp }: Options, defer: Defer): Promise<LabFigures> {
  // Three servers are held against hiveforge's one.
  const names = CONTESTANTS.filter((name) => only.includes(name) || (name === "hiveforge" && only.includes("servers")));
  if (names.length === 0) return { contestants: {}, differences: [], standIns: [] };
  const context = await openLab(base, defer);
  if (warmUp) {
    context.say("Warming the caches with a tenant that is not timed");
    const silent = new Comparison({ ...context, say: () => undefined });
    await silent.run([{ measurement: "hiveforge", contestant: hiveforge }], 1);
  }
  const entries: Entry[] = [];
  for (const measurement of names) entries.push({ measurement, ...(await ENTRIES[measurement](context, defer)) });

  const comparison = new Comparison(context);
  await comparison.run(entries, runs);
  if (only.includes("servers"))
    await comparison.run([{ measurement: "threeServers", contestant: hiveforge, servers: 3 }], runs);
  const standIns = (await labStatus(context.env)).parts
    .filter(({ kind }) => kind === "stand-in")
    .map(({ name }) => name);
  return { contestants: comparison.summaries, differences: comparison.differences, standIns };
}

export function measure(options: Options, given: Omit<BenchContext, "scratch">): Promise<Result> {
  const [machine, since] = [thisMachine(), performance.now()];
  return withCleanUp(async (defer) => {
    // Not in the system's temporary folder, which may be memory: audit logs and stacks belong on a disk.
    const scratch = mkdtempSync(join(privateFolder(cacheOf(given.env), "bench"), "run-"));
    defer(() => removeTree(scratch));
    const base = { ...given, scratch };
    const { contestants, ...checks } = await withCleanUp((deferInLab) => measureInLab(base, options, deferInLab));
    const dryRuns = options.only.includes("dry-run") ? await measureDryRuns(base, options.runs) : undefined;
    const audit = options.only.includes("audit") ? await measureAudit(base, options.runs) : undefined;
    const growth = {
      oneToThreeInLab: ratioOf(contestants.threeServers, contestants.hiveforge),
      fiveToFiftyInDryRun: ratioOf(dryRuns?.fiftyServers, dryRuns?.fiveServers),
    };
    const minutes = Math.ceil((performance.now() - since) / 60_000);
    const ratios = ratiosOf(contestants);
    return { ratios, contestants, growth, dryRuns, audit, ...checks, peers: peerVersions(), machine, minutes };
  });
}
