import { actorOf } from "../../audit/author";
import { linkSignals } from "../../core/abort";
import { InputError } from "../../core/errors";
import { Driver } from "./drive";
import { type RolloutOptions, type RolloutPlan, type RolloutSelection, type SteerOptions, isDryRun } from "./options";
import { finishIfDone, objectionTo, resume, revert } from "./outcomes";
import { type Plan, planRollout } from "./plan";
import { Records, type RolloutRecord, newId, tenantOf, viewOf } from "./records";
import { withStorage } from "./storage";
import type { Rollout } from "./types";
import { inOrderOfWaves } from "./waves";

function withRecords<T>(options: SteerOptions, work: (records: Records) => Promise<T>): Promise<T> {
  const { env = process.env } = options;
  return withStorage(env, (storage) => work(new Records(storage, env, isDryRun(options))));
}

/** `work` gets the options with a signal that also aborts when the lock is lost. */
async function underLock<Options extends SteerOptions>(
  records: Records,
  id: string,
  options: Options,
  work: (options: Options) => Promise<RolloutRecord>,
): Promise<Rollout> {
  const lock = await records.lock(id);
  const { signal, unlink } = linkSignals(options.signal, lock.lost);
  try {
    return viewOf(await work({ ...options, signal }));
  } finally {
    unlink();
    await lock.release();
  }
}

function shown({ course: { waveSize, watchSeconds }, members }: Plan): RolloutPlan {
  return { waveSize, watchSeconds, tenants: inOrderOfWaves(members).map(tenantOf) };
}

/** What `rollOut` would do. @throws InputError as it does. */
export function previewRollout(selection: RolloutSelection, options: RolloutOptions = {}): Promise<RolloutPlan> {
  return withRecords(options, async ({ storage }) => shown(await planRollout(storage, selection, options)));
}

/**
 * Changes many tenants: one canary, and then waves. A rollout that a failure or the signal stops resolves.
 * @throws InputError if a tenant would refuse its spec, and BusyError if another rollout is running. Nothing has been
 * changed then.
 */
export function rollOut(selection: RolloutSelection, given: RolloutOptions = {}): Promise<Rollout> {
  const id = newId();
  return withRecords(given, (records) =>
    underLock(records, id, given, async (options) => {
      const plan = await planRollout(records.storage, selection, options);
      await options.confirm?.(shown(plan));
      const { course, members, edits, pacedUntil } = plan;
      const [actor, now] = [actorOf(options.env ?? process.env), new Date().toISOString()];
      const record: RolloutRecord = {
        ...{ ...course, id, action: options.action ?? "up", actor, members, pacedUntil },
        ...{ createdAt: now, updatedAt: now },
      };
      finishIfDone(record, members);
      // One that has nothing to do must not hide the one that can still be reverted.
      if (edits.length === 0) return record;
      await records.create(record, edits);
      await new Driver(records, record, edits, options).run();
      return record;
    }),
  );
}

function refuseUnless(verb: "resume" | "cancel" | "revert", record: RolloutRecord): void {
  const isReboot = verb === "revert" && record.action === "reboot";
  const objection = isReboot ? "It changed no spec, so there is nothing to revert." : objectionTo(verb, record);
  if (objection) throw InputError.at(`rollout ${record.id}`, objection);
}

function goOn(verb: "resume" | "revert", named: string | undefined, given: SteerOptions): Promise<Rollout> {
  return withRecords(given, async (records) => {
    const id = await records.choose(named);
    return underLock(records, id, given, async (options) => {
      const record = await records.read(id, false);
      refuseUnless(verb, record);
      const edits = await records.edits(id);
      await records.forgetCancellation(id);
      ({ resume, revert })[verb](record, record.members);
      await new Driver(records, record, edits, options).run();
      return record;
    });
  });
}

/** Goes on with a rollout that has stopped, or whose process has died. Without an id it takes the latest. */
export function resumeRollout(id?: string, options: SteerOptions = {}): Promise<Rollout> {
  return goOn("resume", id, options);
}

/** Gives each tenant that a rollout changed its earlier spec, unless it has been edited since. */
export function revertRollout(id?: string, options: SteerOptions = {}): Promise<Rollout> {
  return goOn("revert", id, options);
}

/** Has a rollout start no more tenants, whichever process is running it. What it has changed stays. */
export function cancelRollout(named?: string, options: SteerOptions = {}): Promise<Rollout> {
  return withRecords(options, async (records) => {
    const id = await records.choose(named);
    refuseUnless("cancel", await records.read(id, await records.isLive(id)));
    await records.askToCancel(id);
    return current(records, id);
  });
}

const current = async (records: Records, id: string): Promise<Rollout> =>
  viewOf(await records.read(id, await records.isLive(id)));

export function rolloutStatus(id?: string, options: SteerOptions = {}): Promise<Rollout> {
  return withRecords(options, async (records) => current(records, await records.choose(id)));
}

/** The latest first. The control plane keeps its own. */
export function listRollouts(options: SteerOptions = {}): Promise<Rollout[]> {
  return withRecords(options, async (records) => {
    const rollouts: Rollout[] = [];
    for (const id of await records.ids()) rollouts.push(await current(records, id));
    return rollouts;
  });
}
