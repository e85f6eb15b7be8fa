/*
 * The one interface of a lock between processes. core/file-lock.ts implements it in a folder, and database/locks.ts in
 * PostgreSQL. Both name their holder to whoever is refused, and both free themselves when the holder dies.
 */
import { hostname } from "node:os";

/** The process that holds a lock, since when (ISO 8601), and the fields that it gave. */
export interface LockHolder {
  pid: number;
  host: string;
  since: string;
  [field: string]: string | number;
}

/** Only a lock in PostgreSQL can be lost while its holder lives, so one in a folder has `release` alone. */
export interface Lock<Holder = LockHolder> {
  release(): Promise<void>;
  /** Writes to the database name it, and fail once the lock has another. */
  token?: string;
  /** The dead holder that it was taken from. */
  predecessor?: Holder;
  /** Aborts, with the cause as its reason, when the lock is lost. */
  lost?: AbortSignal;
  /** Checks the lock now, in place of waiting for the next heartbeat. It never rejects: see `lost`. */
  renew?(): Promise<void>;
}

/** A set of locks, each with a name. */
export interface Locks<Holder = LockHolder> {
  /**
   * @param fields Shown to whoever is refused, such as the actor and the operation.
   * @throws LockHeldError if a live process holds it.
   */
  acquire(name: string, fields: Record<string, string>): Promise<Lock<Holder>>;
  /** Who holds a lock, if a live process does. It changes nothing. */
  holder(name: string): Promise<Holder | undefined>;
  /** Every live holder, by the name of its lock. */
  holders(): Promise<Map<string, Holder>>;
}

export class LockHeldError extends Error {
  override name = "LockHeldError";

  constructor(
    lock: string,
    readonly holder: LockHolder,
  ) {
    const { pid, host, since, ...fields } = holder;
    const details = Object.entries(fields).map(([name, value]) => `, ${name} ${value}`);
    super(
      `${lock} is held by process ${pid} on ${host} since ${since}${details.join("")}. ` +
        "Wait for that process or stop it; the lock then frees itself.",
    );
  }
}

/** This process, as the holder of a lock that it takes now. */
export function ownHolder(fields: Record<string, string>): LockHolder {
  return { ...fields, pid: process.pid, host: hostname(), since: new Date().toISOString() };
}

/** Within one process: returns a function that runs the jobs given to it one at a time, in order. */
export function serialQueue(): <T>(job: () => Promise<T>) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return (job) => {
    const result = last.then(job);
    last = result.catch(() => undefined);
    return result;
  };
}
