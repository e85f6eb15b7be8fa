import { randomUUID } from "node:crypto";
import {
  chmodSync,
  chownSync,
  closeSync,
  existsSync,
  fsyncSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
  readFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { hasCode, unlessThrows } from "./errors";

/** What `read` gives, or undefined if there is no such file. */
export function ifPresent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw error;
  }
}

/** The text of a file that hiveforge wrote, or undefined if there is none. core/text.ts reads users' files. */
export function readIfPresent(path: string): string | undefined {
  return ifPresent(() => readFileSync(path, "utf8"));
}

/**
 * Replaces a file. A reader, or a crash, finds the old text or the new and never a part.
 * @param access Without it, the file is private.
 */
export function replaceFile(
  path: string,
  text: string | Buffer,
  draft = `${path}.${randomUUID()}.tmp`,
  access?: { uid: number; gid: number; mode: number },
): void {
  publish(draft, text, () => {
    if (access) {
      chmodSync(draft, access.mode);
      // Only root may give a file away, but its owner may choose the group.
      for (const uid of [-1, access.uid]) unlessThrows(() => chownSync(draft, uid, access.gid));
    }
    renameOver(draft, path);
  });
}

/**
 * Makes a file, whole, unless it is there. Of several processes that try at once, one wins.
 * @param mode Without it, the file is private.
 */
export function createFileOnce(path: string, text: string, mode?: number): void {
  const draft = `${path}.${randomUUID()}.tmp`;
  publish(draft, text, () => {
    if (mode !== undefined) chmodSync(draft, mode);
    try {
      linkSync(draft, path);
    } catch (error) {
      if (!hasCode(error, "EEXIST")) throw error;
    }
  });
}

/**
 * Makes a folder, and any above it that are missing. Node's `recursive` tries for ever where a file system answers
 * ENOENT although the parent is there, as /proc does.
 * @returns Whether the folder is new.
 */
export function makeFolder(path: string, mode?: number): boolean {
  const isThere = (): boolean => unlessThrows(() => statSync(path).isDirectory()) ?? false;
  if (isThere()) return false;
  if (dirname(path) !== path && !existsSync(dirname(path))) makeFolder(dirname(path), mode);
  try {
    mkdirSync(path, { mode });
    return true;
  } catch (error) {
    // Another process may have made it meanwhile.
    if (isThere()) return false;
    throw error;
  }
}

/** Does `work` with a private folder, which is deleted afterwards. */
export async function withScratchFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "hiveforge-"));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Makes a new name in a folder outlast a power cut. Windows, and some network file systems, cannot. */
export function syncFolder(folder: string): void {
  if (process.platform === "win32") return;
  const descriptor = openSync(folder, "r");
  try {
    fsyncSync(descriptor);
  } catch (error) {
    if (!hasCode(error, "EINVAL", "ENOTSUP")) throw error;
  } finally {
    closeSync(descriptor);
  }
}

function publish(draft: string, text: string | Buffer, giveName: () => void): void {
  try {
    rmSync(draft, { force: true });
    writeFileSync(draft, text, { mode: 0o600, flag: "wx", flush: true });
    giveName();
  } finally {
    rmSync(draft, { force: true });
  }
  syncFolder(dirname(draft));
}

/** Windows refuses for as long as a reader or a virus scanner has the old file open. */
function renameOver(from: string, to: string): void {
  for (let attemptsLeft = process.platform === "win32" ? 100 : 0; ; attemptsLeft--) {
    try {
      return renameSync(from, to);
    } catch (error) {
      if (attemptsLeft === 0 || !hasCode(error, "EPERM", "EACCES", "EBUSY")) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
    }
  }
}
