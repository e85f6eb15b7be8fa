import { actorOf } from "../../audit/author";
import { LockHeldError } from "../../core/lock";
import { runIdOf } from "../../core/managed-run";
import { spareIdOf } from "../../spec/spare";
import { BusyError, type RunHolder, type TenantLock, describeRunHolder } from "../../state/tenant-lock";
import { backendLocks } from "../shared/rekey-guard";
import type { Session } from "../shared/session";

export type SpareWork = "build" | "take" | "delete";

/** No slug has an underscore. */
const lockOf = (name: string): string => `spare_${spareIdOf(name)}`;

export async function spareHolder({ env, database }: Session, name: string): Promise<RunHolder | undefined> {
  return backendLocks(env, database)?.holder(lockOf(name));
}

/**
 * Whoever builds, takes or deletes a spare holds its lock. That is in the backend, so it keeps apart even runs that
 * share nothing else.
 * @throws BusyError if a live run holds it.
 */
export async function withSpareLock<T>(
  { env, database }: Session,
  name: string,
  doing: SpareWork,
  work: (lock: TenantLock) => Promise<T>,
): Promise<T> {
  const locks = backendLocks(env, database);
  if (!locks) throw new Error("This backend has no locks for spares.");
  const fields = { actor: actorOf(env), doing, run: `${runIdOf(env)}` };
  const lock = await locks.acquire(lockOf(name), fields).catch((error: unknown) => {
    if (!(error instanceof LockHeldError)) throw error;
    const holder = error.holder as unknown as RunHolder;
    throw new BusyError(`${name} is in use by ${describeRunHolder(holder)}. Wait for that run to end.`, holder);
  });
  try {
    return await work(lock);
  } finally {
    await lock.release();
  }
}
