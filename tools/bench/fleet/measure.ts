import { join } from "node:path";
import { withScratchFolder } from "../../../core/files";
import type { Environment } from "../../../core/home";
import { installPulumi } from "../../../lab/plugins/install";
import { startPostgres } from "../../../lab/postgres";
import type { FleetCheck } from "../../../tenants/check/all";
import { startGuestlessWorld } from "../../campaign/worlds/guestless";
import { type Cost, Fleet } from "./fleet";

export const BACKENDS = ["files", "postgres"] as const;
export type BackendName = (typeof BACKENDS)[number];

export interface Options {
  sizes: number[];
  backends: readonly BackendName[];
  runs: number;
}

export interface Row extends Cost {
  backend: BackendName;
  command: string;
  /** How many tenants there were. */
  size: number;
}

export interface Result {
  runs: number;
  /** The parts of Pulumi that were not its own. */
  standIns: string[];
  rows: Row[];
}

interface Context {
  env: Environment;
  say(line: string): void;
  signal: AbortSignal;
}

export const [CHECK_ALL, OWN_SALTS] = ["check --all", "check --all, a salt each"];
/** Each such stack takes half a second to make, and again to read for the first time. */
const OWN_SALTS_SIZE = 100;
const SUBJECT = "subject";

type Command = (fleet: Fleet, round: number) => Promise<Cost>;

/** Each round's edit opens another port, and the next round's unchanged `up` asks for that again. */
const portsOf = (round: number): number[] => (round < 0 ? [] : [9000 + round]);

const COMMANDS: Record<string, Command> = {
  "unchanged up": (fleet, round) => fleet.up(SUBJECT, portsOf(round - 1)),
  "small edit": (fleet, round) => fleet.up(SUBJECT, portsOf(round)),
  status: (fleet) => fleet.run("status", SUBJECT),
  check: (fleet) => fleet.run("check", SUBJECT),
  "new tenant": (fleet, round) => fleet.add(`new-${round}`),
};

async function checkAll(fleet: Fleet): Promise<Cost> {
  const { result, ...cost } = await fleet.run("check", "--all");
  const { length } = (result as FleetCheck).tenants;
  if (length !== fleet.size) throw new Error(`\`check --all\` saw ${length} of ${fleet.size} tenants.`);
  return cost;
}

function medianOf(costs: readonly Cost[]): Cost {
  const middle = (key: keyof Cost): number => {
    const sorted = costs.map((cost) => cost[key]).sort((a, b) => a - b);
    return (Number(sorted[(sorted.length - 1) >> 1]) + Number(sorted[sorted.length >> 1])) / 2;
  };
  return { seconds: middle("seconds"), cpuSeconds: middle("cpuSeconds"), megabytes: middle("megabytes") };
}

/** The fleets take turns at each command, so that a change in the machine's speed touches all sizes alike. */
async function measureBackend(
  newFleet: () => Promise<Fleet>,
  { sizes, runs }: Options,
  say: Context["say"],
): Promise<Omit<Row, "backend">[]> {
  const fleets = new Map<number, Fleet>();
  for (const size of sizes) {
    say(`Making ${size} tenants`);
    const fleet = await newFleet();
    await fleet.add(SUBJECT);
    await fleet.fill(SUBJECT, size);
    fleets.set(size, fleet);
  }
  const rows: Omit<Row, "backend">[] = [];
  for (const [size, fleet] of fleets) {
    say(`Checking ${size} tenants`);
    rows.push({ command: CHECK_ALL, size, ...(await checkAll(fleet)) });
  }
  const costs: Omit<Row, "backend">[] = [];
  for (let round = 0; round < runs; round++) {
    for (const [command, run] of Object.entries(COMMANDS)) {
      say(`Round ${round + 1} of ${runs}: ${command}`);
      for (const [size, fleet] of fleets) costs.push({ command, size, ...(await run(fleet, round)) });
    }
  }
  const medians = Object.keys(COMMANDS).flatMap((command) =>
    sizes.map((size) => {
      const own = costs.filter((cost) => cost.command === command && cost.size === size);
      return { command, size, ...medianOf(own) };
    }),
  );
  return [...medians, ...rows];
}

/** A fleet as releases before 0.6.0 made it. Its first `check --all` stretches the passphrase for each, and is not timed. */
async function measureOwnSalts(fleet: Fleet, size: number): Promise<Omit<Row, "backend">> {
  await fleet.add(SUBJECT);
  await fleet.fill(SUBJECT, size, true);
  await checkAll(fleet);
  return { command: OWN_SALTS, size, ...(await checkAll(fleet)) };
}

export function measure(options: Options, { env, say, signal }: Context): Promise<Result> {
  return withScratchFolder(async (folder) => {
    const engine = await installPulumi(join(folder, "engine"), env, say);
    const { HOME, XDG_CACHE_HOME } = env;
    const world = await startGuestlessWorld({ HOME, XDG_CACHE_HOME, ...engine.env, HIVEFORGE_NO_DOWNLOADS: "1" });
    const rows: Row[] = [];
    let count = 0;
    const fleetIn = (url?: string): Fleet => new Fleet(world, join(folder, `fleet-${count++}`), url, signal);
    try {
      for (const backend of options.backends) {
        const postgres = backend === "postgres" ? await startPostgres() : undefined;
        try {
          const newFleet = async (): Promise<Fleet> => fleetIn((await postgres?.createDatabase())?.url);
          const measured = await measureBackend(newFleet, options, (line) => say(`${backend}: ${line}`));
          if (backend === options.backends[0]) {
            say(`${backend}: Tenants with a salt each`);
            measured.push(
              await measureOwnSalts(await newFleet(), Math.min(OWN_SALTS_SIZE, Math.max(...options.sizes))),
            );
          }
          rows.push(...measured.map((row) => ({ backend, ...row })));
        } finally {
          await postgres?.stop();
        }
      }
    } finally {
      await world.close();
    }
    return { runs: options.runs, standIns: engine.standIns, rows };
  });
}
