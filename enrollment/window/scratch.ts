/* The one place where a window puts what it decrypts. A note of it outlives a crash, for the next start to clear. */
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { InputError, hasCode } from "../../core/errors";
import { ifPresent, replaceFile, readIfPresent } from "../../core/files";
import { type Environment, privateFolder } from "../../core/home";
import { windowFolder } from "../paths";
import type { Files } from "../shards/archive";

const TMPFS_MAGIC = 0x01021994;
const SCRATCH = /^\/.*hiveforge-window-[0-9a-f]{16}$/s;

const noteOf = (env: Environment): string => join(windowFolder(env), "scratch");

export function tmpfsOf(env: Environment): string {
  const folder = resolve(env.HIVEFORGE_TMPFS || "/dev/shm");
  if (process.platform === "linux" && ifPresent(() => statfsSync(folder))?.type === TMPFS_MAGIC) return folder;
  throw InputError.at(
    "HIVEFORGE_TMPFS",
    `${folder} is not on a tmpfs, and a window decrypts to nowhere else. Set this to a folder on one, on Linux.`,
  );
}

export function fillScratch(env: Environment, files: Files): string {
  const scratch = join(tmpfsOf(env), `hiveforge-window-${randomBytes(8).toString("hex")}`);
  replaceFile(noteOf(env), scratch);
  mkdirSync(scratch, { mode: 0o700 });
  try {
    for (const [name, bytes] of files) {
      privateFolder(dirname(join(scratch, name)));
      writeFileSync(join(scratch, name), bytes, { mode: 0o600 });
    }
  } catch (error) {
    if (!hasCode(error, "ENOSPC")) throw error;
    throw InputError.at(
      "HIVEFORGE_TMPFS",
      `${dirname(scratch)} has no room for the images. Set this to a larger tmpfs.`,
    );
  }
  return scratch;
}

export function hasScratch(env: Environment): boolean {
  return existsSync(noteOf(env));
}

/** Only for the holder of the window's lock. */
export function wipeScratch(env: Environment): void {
  const scratch = readIfPresent(noteOf(env)) ?? "";
  if (SCRATCH.test(scratch)) rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  rmSync(noteOf(env), { force: true });
}
