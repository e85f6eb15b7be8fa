import { constants, existsSync, realpathSync, renameSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { dirname } from "node:path";
import { hasCode } from "../core/errors";
import { withLock } from "../core/file-lock";
import { ifPresent, replaceFile, syncFolder } from "../core/files";
import { privateFolder } from "../core/home";
import type { ChainStore, Extension } from "./chain-store";
import { FileSnapshot, checkpointPath } from "./file-snapshot";
import type { SavedHead } from "./records";
import { withSnapshot } from "./snapshot";

/** Longer than it takes to give up on a holder on another machine. */
const LOCK_WAIT_MS = 90_000;

/**
 * A chain in a JSON Lines file, with its checkpoint beside it.
 * @param headPath The file in the backend where its head is saved.
 */
export function fileStore(path: string, headPath?: string): ChainStore {
  const take = (): Promise<FileSnapshot> => FileSnapshot.take(path, headPath);
  const write = async (snapshot: FileSnapshot, extension: Extension): Promise<void> => {
    // With a checkpoint from the very start, a crash after the first write does not look like a lost one.
    if (extension.firstCheckpoint) writeCheckpoint(path, extension.firstCheckpoint);
    await writeLines(snapshot, extension.lines);
    writeCheckpoint(path, extension.checkpoint);
    if (headPath && extension.savedHead) saveHead(headPath, extension.savedHead);
  };
  return {
    name: path,
    savesHead: headPath !== undefined,
    snapshot: take,
    settledSnapshot: () => settledSnapshot(path, take),
    exclusively: (work) =>
      exclusively(path, () =>
        withSnapshot(take(), (snapshot) => work(snapshot, (extension) => write(snapshot, extension))),
      ),
    replace: (suffix, begin) =>
      exclusively(path, () => {
        const kept = path + suffix;
        const moves = [
          { from: path, to: kept },
          { from: checkpointPath(path), to: checkpointPath(kept) },
        ].filter(({ from }) => existsSync(from));
        const extension = begin(moves[0]?.to);
        for (const { from, to } of moves) renameSync(from, to);
        return withSnapshot(take(), (snapshot) => write(snapshot, extension));
      }),
  };
}

function saveHead(path: string, head: SavedHead): void {
  try {
    privateFolder(dirname(path));
    replaceFile(path, `${JSON.stringify(head)}\n`);
  } catch {
    // The records are on disk, so the append has succeeded. A backend that is read-only here keeps an older head.
  }
}

/** Runs `work` as the log's only writer. */
async function exclusively<T>(path: string, work: () => Promise<T>): Promise<T> {
  const realPath = ifPresent(() => realpathSync(path)) ?? path;
  return withLock(`${realPath}.lock`, { waitMs: LOCK_WAIT_MS }, work);
}

/** A snapshot that shows no append half done. It takes the lock only if the log looks as if one might be. */
async function settledSnapshot(path: string, take: () => Promise<FileSnapshot>): Promise<FileSnapshot> {
  const glance = await take();
  if (!glance.exists || (glance.checkpoint && glance.extent.terminated && !glance.torn)) return glance;
  await glance.close();
  try {
    return await exclusively(path, take);
  } catch (error) {
    if (!hasCode(error, "EROFS", "EACCES", "EPERM", "ENOSPC")) throw error;
    return take();
  }
}

/** Only the lock's holder calls this, so one name serves every draft and a crash leaves no pile of them. */
function writeCheckpoint(path: string, checkpoint: string): void {
  replaceFile(checkpointPath(path), `${checkpoint}\n`, `${checkpointPath(path)}.tmp`);
}

/** Puts `lines` on disk after the snapshot's records. They cover any torn bytes, which they hold in a longer form. */
async function writeLines({ name, exists, extent }: FileSnapshot, lines: readonly string[]): Promise<void> {
  const file = await open(name, constants.O_WRONLY | constants.O_CREAT, 0o600);
  try {
    await writeAt(file, extent.end, Buffer.from(`${extent.terminated ? "" : "\n"}${lines.join("\n")}\n`));
    await file.sync();
  } catch (error) {
    // A full disk must not leave half of a call behind. Should this fail too, the next append finds a torn line.
    await file
      .truncate(extent.end)
      .then(() => extent.torn && writeAt(file, extent.end, extent.torn))
      .catch(() => undefined);
    throw error;
  } finally {
    await file.close();
  }
  if (!exists) syncFolder(dirname(name));
}

async function writeAt(file: FileHandle, offset: number, bytes: Buffer): Promise<void> {
  for (let done = 0; done < bytes.length;) {
    done += (await file.write(bytes, done, bytes.length - done, offset + done)).bytesWritten;
  }
}
