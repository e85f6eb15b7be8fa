/* Waits until nothing else writes to the backend, and keeps it so. */
import { hostname, userInfo } from "node:os";
import { actorOf } from "../../audit/author";
import { unlessThrows } from "../../core/errors";
import { type Lock, LockHeldError, type Locks } from "../../core/lock";
import { runIdOf } from "../../core/managed-run";
import { retry } from "../../core/retry";
import { type EngineHolder, stackIsBusy } from "../../engine/stack-locks";
import { StackFiles } from "../../engine/storage/files";
import { StackRows } from "../../engine/storage/rows";
import { LOCKS } from "../../engine/storage/storage";
import { BusyError, type RunHolder, describeRunHolder, runHolders } from "../../state/tenant-lock";
import type { Storage } from "../rollout/storage";
import { PAUSE_LOCK, rekeyIsRunning, backendLocks } from "../shared/rekey-guard";
import { storedStacks } from "./stacks";
import type { RekeyContext } from "./types";

const WAIT_MINUTES = 15;
/** The name of a rekey's lock on a stack, which is fixed so that the next rekey removes what a crash has left. */
const STACK_LOCK = "rekey.json";

/** @param refusal Makes the error for a lock that another process holds. */
export async function acquire(
  { env }: Pick<RekeyContext, "env">,
  locks: Locks<unknown> | undefined,
  name: string,
  refusal = rekeyIsRunning,
): Promise<Lock<unknown>> {
  try {
    return await (locks as Locks).acquire(name, { actor: actorOf(env), doing: "rekey", run: `${runIdOf(env)}` });
  } catch (error) {
    throw error instanceof LockHeldError ? refusal(error.holder as unknown as RunHolder) : error;
  }
}

/** A rollout would take each run that is held back for a failure. */
function rolloutIsRunning(holder: RunHolder): BusyError {
  return new BusyError(`A rollout is being run by ${describeRunHolder(holder)}. Let it end, or cancel it.`, holder);
}

function plainHolders({ env, database }: RekeyContext): Promise<Map<string, EngineHolder>> {
  // In PostgreSQL, a rekey's own locks have a token, and so are not plain Pulumi's.
  return database ? new StackRows(database, env).plainHolders() : new StackFiles(env).plainHolders({ own: STACK_LOCK });
}

async function refuseIfPulumiRuns(context: RekeyContext): Promise<void> {
  for (const [name, holder] of await plainHolders(context)) {
    const advice = ` It is ${name}. If that run is dead, release it with \`pulumi cancel --stack ${name}\`.`;
    throw stackIsBusy(holder, advice);
  }
}

async function refuseIfTenantRuns({ env, database }: RekeyContext): Promise<void> {
  for (const [slug, holder] of await runHolders(env, database)) {
    // With PostgreSQL, this rekey's own locks are among them.
    if (holder.run !== runIdOf(env)) throw new BusyError(`${slug} is in use by ${describeRunHolder(holder)}.`, holder);
  }
}

async function unlockStacks({ objects }: RekeyContext): Promise<void> {
  for (const key of await objects.keysUnder(LOCKS)) if (key.endsWith(`/${STACK_LOCK}`)) await objects.remove(key);
}

/** Takes the engine's own locks, as it does: write, and then look for another's. They keep plain Pulumi out. */
async function lockStacks(context: RekeyContext): Promise<void> {
  await unlockStacks(context);
  await refuseIfTenantRuns(context);
  await refuseIfPulumiRuns(context);
  const username = unlessThrows(() => userInfo().username) ?? "hiveforge";
  const holder: EngineHolder = {
    pid: process.pid,
    username,
    hostname: hostname(),
    timestamp: new Date().toISOString(),
  };
  for (const { name } of await storedStacks(context.objects)) {
    await context.objects.write(`${LOCKS}${name}/${STACK_LOCK}`, JSON.stringify(holder));
  }
  await refuseIfPulumiRuns(context);
}

/** Does `work` once the runs in hand have ended. New ones are refused as busy until it has. */
export async function whilePaused<T>(context: RekeyContext, rollouts: Storage, work: () => Promise<T>): Promise<T> {
  const { env, database, signal, note } = context;
  const noRollout = await acquire(context, rollouts.locks, "live_rollout", rolloutIsRunning);
  let pause: Lock<unknown> | undefined;
  try {
    pause = await acquire(context, backendLocks(env, database), PAUSE_LOCK);
    let lastSaid = "";
    const retryIf = (error: unknown): boolean => {
      if (!(error instanceof BusyError)) return false;
      if (error.message !== lastSaid) note(`Waiting for up to ${WAIT_MINUTES} minutes. ${(lastSaid = error.message)}`);
      return true;
    };
    await retry(() => lockStacks(context), { retryIf, delayMs: 500, timeoutMs: WAIT_MINUTES * 60_000, signal });
    return await work();
  } finally {
    // If this fails, the next rekey or run removes them.
    await unlockStacks(context).catch(() => undefined);
    await pause?.release();
    await noRollout.release();
  }
}
