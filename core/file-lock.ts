/*
 * A lock is a folder with one claim in it, a file whose name is never used twice. It is taken by renaming a finished
 * folder into place, which fails while a claim is there. It is freed by deleting that claim by name, so a contender
 * that is late in clearing a dead holder's claim cannot remove the next holder's.
 */
import { randomUUID } from "node:crypto";
import { readFileSync, readdirSync, renameSync, rmSync, rmdirSync, statSync, utimes, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseObject } from "./data";
import { InputError, hasCode } from "./errors";
import { ifPresent } from "./files";
import { privateFolder } from "./home";
import { HEARTBEAT_MS, type ProcessMark, isAlive, ownMark } from "./liveness";
import { type Lock, LockHeldError, type LockHolder, type Locks, ownHolder } from "./lock";
import { retry } from "./retry";

export interface LockOptions {
  /** Shown to whoever is refused, such as the actor and the operation. */
  holder?: Record<string, string>;
  /** How long to wait for a live holder. 0 refuses at once. */
  waitMs: number;
  /** The error for a lock that is still held by then. @default a LockHeldError */
  refusal?: (holder: LockHolder) => Error;
}

interface Claim {
  holder: LockHolder;
  mark: ProcessMark;
}

const CLAIM_NAME = /^holder-[0-9a-f-]{36}\.json$/;
/** Windows says EPERM of a folder that is in the way, and of a file that is being deleted. */
const BUSY = ["ENOTEMPTY", "EEXIST", ...(process.platform === "win32" ? ["EPERM", "EBUSY"] : [])];
/** How long past the deadline to keep trying for a lock that nobody holds. */
const GRACE_MS = 2_000;

const isBusy = (error: unknown): boolean => hasCode(error, ...BUSY);

/** @throws the `refusal` if a live process still holds the lock after `waitMs`. */
export function acquireLock(path: string, { holder: fields = {}, waitMs, refusal }: LockOptions): Promise<Lock> {
  const folder = resolve(path);
  const deadline = performance.now() + waitMs;
  const attempt = (): Lock => {
    const { holder, dead } = inspect(folder);
    if (holder) throw new LockHeldError(folder, holder);
    removeClaims(folder, dead);
    return take(folder, fields);
  };
  return retry(attempt, {
    retryIf: (error) => (error instanceof LockHeldError ? performance.now() < deadline : isBusy(error)),
    timeoutMs: waitMs + GRACE_MS,
    delayMs: (attempts) => 1 + Math.random() * Math.min(4 * attempts, 40),
  }).catch((error: unknown) => {
    throw refusal && error instanceof LockHeldError ? refusal(error.holder) : error;
  });
}

/** Does `work` under the lock, or throws as `acquireLock` does. */
export async function withLock<T>(path: string, options: LockOptions, work: () => T | Promise<T>): Promise<T> {
  const lock = await acquireLock(path, options);
  try {
    return await work();
  } finally {
    await lock.release();
  }
}

/** The locks in one folder. */
export function fileLocks(folder: string): Locks {
  return {
    acquire: (name, holder) => acquireLock(join(privateFolder(folder), name), { holder, waitMs: 0 }),
    holder: (name) => lockHolder(join(folder, name)),
    async holders() {
      const entries = ifPresent(() => readdirSync(folder, { withFileTypes: true })) ?? [];
      // A name with a dot is the draft of a lock that is being taken.
      const names = entries.filter((entry) => entry.isDirectory() && !entry.name.includes(".")).map(({ name }) => name);
      return new Map(
        names.flatMap((name) => {
          const { holder } = inspect(join(folder, name));
          return holder ? [[name, holder] as const] : [];
        }),
      );
    },
  };
}

/** Who holds the lock, if a live process does. It changes nothing. */
export async function lockHolder(path: string): Promise<LockHolder | undefined> {
  return inspect(path).holder;
}

/** The id by which the lock's live holder can be signalled. One in another container or on another machine has none. */
export async function holderPid(path: string): Promise<number | undefined> {
  const { mark } = inspect(path);
  return mark && mark.space === ownMark().space ? mark.pid : undefined;
}

function inspect(folder: string): Partial<Claim> & { dead: string[] } {
  const names = ifPresent(() => readdirSync(folder)) ?? [];
  const claims = names.filter((name) => CLAIM_NAME.test(name));
  if (claims.length === 0 && names.length > 0) {
    throw InputError.at(folder, "A lock belongs here, but the folder holds other files. Move them away.");
  }
  for (const name of claims) {
    const file = join(folder, name);
    const heardAt = ifPresent(() => statSync(file).mtimeMs);
    // A claim is whole before it appears, so one that does not parse was left by a power cut.
    const claim = ifPresent(() => parseObject(readFileSync(file, "utf8"))) as Claim | undefined;
    if (heardAt !== undefined && Number.isInteger(claim?.mark?.pid) && claim && isAlive(claim.mark, heardAt)) {
      return { ...claim, dead: [] };
    }
  }
  return { dead: claims };
}

function take(folder: string, fields: Record<string, string>): Lock {
  const id = randomUUID();
  const name = `holder-${id}.json`;
  const claim: Claim = { holder: ownHolder(fields), mark: ownMark() };
  const draft = privateFolder(`${folder}.${id}`);
  try {
    writeFileSync(join(draft, name), JSON.stringify(claim), { mode: 0o600 });
    renameSync(draft, folder);
  } catch (error) {
    rmSync(draft, { recursive: true, force: true });
    throw error;
  }
  const beat = (): void => utimes(join(folder, name), new Date(), new Date(), () => undefined);
  const heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
  return {
    async release() {
      clearInterval(heartbeat);
      removeClaims(folder, [name]);
    },
  };
}

function removeClaims(folder: string, claims: readonly string[]): void {
  for (const name of claims) rmSync(join(folder, name), { force: true });
  try {
    ifPresent(() => rmdirSync(folder));
  } catch (error) {
    if (!isBusy(error)) throw error;
  }
}
