/* Keeps the pools of `serve --spares` full. */
import { InputError, refuseAny } from "../../core/errors";
import { MAX_SPARES, spareProblems } from "../../spec/spare";
import type { TenantSpec } from "../../spec/types";
import type { SpareList, SparesResult } from "../../tenants/spares/types";
import type { Templates } from "../billing/templates";
import { every } from "../chores";
import { JobProcess } from "../jobs/process";
import { isBlocked } from "../jobs/tasks";
import type { Plane } from "../plane";
import { DEFAULTS, type ServeOptions } from "../settings";
import { storeSpares } from "./store";

const MINUTE_MS = 60_000;
const TURN_MS = 5_000;
/** How often a pool that looks full has its servers checked. */
const CHECK_MS = 10 * MINUTE_MS;
/** A build that fails is billed too, so the wait after one doubles. */
const [FIRST_WAIT_MS, LONGEST_WAIT_MS] = [2 * MINUTE_MS, 360 * MINUTE_MS];

export interface Pool {
  /** A tier. */
  pool: string;
  count: number;
  spec: TenantSpec;
}

/** @throws InputError if one of them could never be filled. */
export function poolsOf(options: ServeOptions, templates: Templates | undefined): Pool[] {
  return Object.entries(options.spares ?? {}).map(([pool, count]) => {
    const refuse = (message: string): never => {
      throw InputError.at("--spares", message);
    };
    if (options.target?.mode === "dry-run") refuse("does not go with a dry run, which creates nothing. Remove it.");
    if ((options.jobs ?? DEFAULTS.jobs) === 0) refuse("needs a service that runs jobs. Raise --jobs, or remove it.");
    if (!Number.isInteger(count) || count < 0 || count > MAX_SPARES) {
      refuse(`asks for ${count} of ${pool}. Give a whole number from 0 to ${MAX_SPARES}.`);
    }
    const tiers = [...(templates?.keys() ?? [])].join(", ");
    const spec = templates?.get(pool) ?? refuse(`names ${pool}, which has no template. Name one of: ${tiers}.`);
    refuseAny(spareProblems(spec).map(({ path, message }) => ({ path: `--spares ${pool}: ${path}`, message })));
    return { pool, count, spec };
  });
}

function looksFull({ spares }: SpareList, { pool, count }: Pool): boolean {
  const own = spares.filter((spare) => spare.pool === pool);
  return own.length === count && own.every(({ state }) => state === "ready");
}

/** Each pool has a process of its own, so that none waits for another's build. */
function keepPool(plane: Plane, wanted: Pool): { stop(hurry?: AbortSignal): Promise<void> } {
  const runner = new JobProcess(plane);
  let [checkAt, notBefore, waitMs] = [0, 0, FIRST_WAIT_MS];
  const turn = async (stopping: AbortSignal): Promise<void> => {
    const listing = await runner.run({ kind: "spares" }, () => undefined);
    if (listing.thrown) throw new Error(`The spares cannot be read. ${listing.thrown.message}`);
    const list = listing.value as SpareList;
    await storeSpares(plane.db, list);
    if (stopping.aborted || Date.now() < notBefore || (Date.now() < checkAt && looksFull(list, wanted))) return;

    const { value, thrown } = await runner.run({ kind: "spares", fill: wanted }, (event) => {
      if (event.type === "note" || event.type === "warning") plane.log(event.message);
    });
    // Another service or the command is filling it, or the passphrase is being changed.
    if (isBlocked(thrown)) return;
    const result = value as SparesResult | undefined;
    if (result) await storeSpares(plane.db, result);
    for (const name of result?.built ?? []) plane.log(`${name} is ready for the tier ${wanted.pool}.`);
    for (const name of result?.deleted ?? []) plane.log(`${name} is deleted.`);
    const failure = thrown ?? result?.error;
    [checkAt, notBefore] = failure ? [0, Date.now() + waitMs] : [Date.now() + CHECK_MS, 0];
    waitMs = failure ? Math.min(2 * waitMs, LONGEST_WAIT_MS) : FIRST_WAIT_MS;
    if (!failure || stopping.aborted) return;
    const next = new Date(notBefore).toISOString();
    plane.log(`The spares of ${wanted.pool} could not be filled, and are tried again at ${next}. ${failure.message}`);
  };
  const chore = every(plane, TURN_MS, turn);
  return {
    async stop(hurry) {
      const stopped = chore.stop();
      // A build is rolled back. One that is killed stays in its stack, and the next fill deletes it.
      runner.abort();
      hurry?.addEventListener("abort", () => runner.kill());
      if (hurry?.aborted) runner.kill();
      await stopped;
      runner.kill();
    },
  };
}

export function keepSpares(plane: Plane, pools: readonly Pool[]): { stop(hurry?: AbortSignal): Promise<void> } {
  const keepers = pools.map((pool) => keepPool(plane, pool));
  return { stop: async (hurry) => void (await Promise.all(keepers.map((keeper) => keeper.stop(hurry)))) };
}
