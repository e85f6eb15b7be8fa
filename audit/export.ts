import { existsSync, rmSync } from "node:fs";
import { open, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { InputError, messageOf } from "../core/errors";
import { isCheckpoint } from "./chain";
import { checkpointPath } from "./file-snapshot";
import type { AuditLog } from "./log";

/** Copies a log and its checkpoint to new files, damage and all. It overwrites nothing, and leaves no half of a copy. */
export async function exportLog(log: AuditLog, to: string): Promise<{ path: string; checkpoint?: string }> {
  const path = resolve(to);
  const taken = [path, checkpointPath(path)].find(existsSync);
  if (taken) throw InputError.at("--to", `${taken} is there already. Name a new file.`);
  const { exists, checkpoint } = await log.traces();
  if (!exists) throw new Error((await log.verifyChain()).message);
  const file = await open(path, "wx", 0o600).catch((error: unknown) => {
    throw InputError.at("--to", `${path} cannot be made (${messageOf(error)}).`);
  });
  try {
    await writeFile(file, log.lines()).finally(() => file.close());
    if (checkpoint === undefined) return { path };
    await writeFile(checkpointPath(path), checkpoint, { flag: "wx", mode: 0o600 });
    return { path, checkpoint: checkpointPath(path) };
  } catch (error) {
    rmSync(path, { force: true });
    throw error;
  }
}

/** The log as one file that `openLogFile` can verify: its checkpoint, and then its lines. */
export async function* withCheckpoint(log: AuditLog): AsyncIterable<Buffer> {
  const { checkpoint } = await log.traces();
  if (checkpoint !== undefined && isCheckpoint(Buffer.from(checkpoint))) {
    yield Buffer.from(`${checkpoint.replace(/\s*\n\s*/g, "")}\n`);
  }
  yield* log.lines();
}
