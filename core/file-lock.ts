/*
 * A lock is a folder with one claim in it, a file whose name is never used twice. It is taken by renaming a finished
 * folder into place, which fails while a claim is there. It is freed by deleting that claim by name, so a contender
 * that is late in clearing a dead holder's claim cannot remove the next holder's.
 */
import { randomUUID } from "node:crypto";
import { readFileSync, readdirSync, renameSync, rmSync, rmdirSync, statSync, utimes, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseObject } from "../audit/canonical";
import { InputError, hasCode } from "./errors";
import { ifPresent } from "./files";
import { privateFolder } from "./home";
import { HEARTBEAT_MS, type ProcessMark, isAlive, ownMark } from "./liveness";

/** The process that holds a lock, since when (ISO 8601), and the fields that it gave. */
export interface LockHolder {
  pid: number;
  host: string;
  since: string;
  [field: string]: string | number;
}

export interface Lock {
  release(): Promise<void>;
}

export interface LockOptions {
  /** Shown to whoever is refused, such as the actor and the operation. */
  holder?: Record<string, string>;
  /** How long to wait for a live holder. 0 refuses at once. */
  waitMs: number;
}

export class LockHeldError extends Error {
  override name = "LockHeldError";

  constructor(
    readonly path: string,
    readonly holder: LockHolder,
  ) {
    const { pid, host, since, ...fields } = holder;
    const details = Object.entries(fields).map(([name, value]) => `, ${name} ${value}`);
    super(
      `${path} is held by process ${pid} on ${host} since ${since}${details.join("")}. ` +
        "Wait for that process or stop it; the lock then frees itself.",
    );
  }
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

const isBusy = (error: unknown): boolean => BUSY.some((code) => hasCode(error, code));

/** @throws LockHeldError if a live process still holds the lock after `waitMs`. */
export async function acquireLock(path: string, { holder: fields = {}, waitMs }: LockOptions): Promise<Lock> {
  const folder = resolve(path);
  const deadline = performance.now() + waitMs;
  for (let attempt = 1; ; attempt++) {
    try {
      const { holder, dead } = await inspect(folder);
      if (!holder) {
        vacate(folder, dead);
        return take(folder, fields);
      }
      if (performance.now() >= deadline) throw new LockHeldError(folder, holder);
    } catch (error) {
      if (!isBusy(error) || performance.now() > deadline + GRACE_MS) throw error;
    }
    await sleep(1 + Math.random() * Math.min(4 * attempt, 40));
  }
}

/** Who holds the lock, if a live process does. It changes nothing. */
export async function lockHolder(path: string): Promise<LockHolder | undefined> {
  return (await inspect(path)).holder;
}

/** The id by which the lock's live holder can be signalled. One in another container or on another machine has none. */
export async function holderPid(path: string): Promise<number | undefined> {
  const { mark } = await inspect(path);
  return mark?.space === ownMark().space ? mark.pid : undefined;
}

async function inspect(folder: string): Promise<Partial<Claim> & { dead: string[] }> {
  const names = ifPresent(() => readdirSync(folder)) ?? [];
  const claims = names.filter((name) => CLAIM_NAME.test(name));
  if (claims.length === 0 && names.length > 0) {
    throw InputError.at(folder, "A lock belongs here, but the folder holds other files. Move them away.");
  }
  for (const name of claims) {
    const file = join(folder, name);
    const heardAt = ifPresent(() => statSync(file).mtimeMs);
    // A claim is whole before it appears, so one that does not parse is left from a power cut.
    const claim = ifPresent(() => parseObject(readFileSync(file, "utf8"))) as Claim | undefined;
    if (heardAt !== undefined && Number.isInteger(claim?.mark?.pid) && claim && (await isAlive(claim.mark, heardAt))) {
      return { ...claim, dead: [] };
    }
  }
  return { dead: claims };
}

function take(folder: string, fields: Record<string, string>): Lock {
  const id = randomUUID();
  const name = `holder-${id}.json`;
  const holder = { ...fields, pid: process.pid, host: hostname(), since: new Date().toISOString() };
  const claim: Claim = { holder, mark: ownMark() };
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
      vacate(folder, [name]);
    },
  };
}

function vacate(folder: string, claims: readonly string[]): void {
  for (const name of claims) rmSync(join(folder, name), { force: true });
  try {
    ifPresent(() => rmdirSync(folder));
  } catch (error) {
    if (!isBusy(error)) throw error;
  }
}
