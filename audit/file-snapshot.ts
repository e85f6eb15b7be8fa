import { readFileSync, statSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { InputError, unlessThrows } from "../core/errors";
import { ifPresent } from "../core/files";
import { parseSavedHead } from "./anchor";
import { afterFirstObject } from "./canonical";
import { isCheckpoint } from "./chain";
import { linesBackward, linesForward, readRange, textStart } from "./lines";
import type { SavedHead } from "./records";
import type { Advice, Snapshot } from "./snapshot";

const MAX_CHECKPOINT_BYTES = 4096;

const ADVICE: Advice = {
  restore: "Bring the whole log and its .checkpoint file over from the machine that has them, or a backup.",
  findNewest:
    "Copy the log and its .checkpoint file from the machine that wrote to them last, or name them with --audit-log or HIVEFORGE_AUDIT_LOG.",
  startOver: "To start afresh instead, move the log and its .checkpoint file aside and keep them.",
  keepEvidence: "Keep the file as evidence and compare it with a backup.",
  restoreCheckpoint: "Copy its .checkpoint file beside it.",
  dropCheckpoint: "Restore its .checkpoint file, or delete that file and the log will record the loss.",
};

interface Extent {
  /** The records lie between these two offsets. */
  start: number;
  end: number;
  /** Whether a line ending, or nothing at all, comes before `end`. */
  terminated: boolean;
  torn?: Buffer;
}

export function checkpointPath(logPath: string): string {
  return `${logPath}.checkpoint`;
}

/** A log file up to its present end. Whole lines never change, so later appends do not disturb it. */
export class FileSnapshot implements Snapshot {
  readonly advice = ADVICE;

  private constructor(
    readonly name: string,
    readonly checkpoint: Buffer | undefined,
    readonly savedHead: SavedHead | undefined,
    private readonly file: FileHandle | undefined,
    readonly extent: Extent,
    readonly firstLine = 1,
  ) {}

  static async take(path: string, headPath?: string): Promise<FileSnapshot> {
    // If it cannot be read the stack's anchor still counts, and the verdict names the record up to which it was checked.
    const savedHead = parseSavedHead(headPath && unlessThrows(() => readFileSync(headPath, "utf8")));
    const checkpoint = readCheckpoint(checkpointPath(path));
    const stats = ifPresent(() => statSync(path));
    if (!stats) return new FileSnapshot(path, checkpoint, savedHead, undefined, { start: 0, end: 0, terminated: true });
    if (!stats.isFile()) throw InputError.at(path, "This is not a file. Give the path of the audit log itself.");
    const file = await open(path, "r");
    try {
      const extent = await extentOf(file, stats.size);
      // A tenant's own log is held to its checkpoint file. Only a copy may carry the checkpoint in it.
      const carried = checkpoint || headPath ? undefined : await leadingCheckpoint(file, extent);
      if (!carried) return new FileSnapshot(path, checkpoint, savedHead, file, extent);
      return new FileSnapshot(path, carried.checkpoint, savedHead, file, { ...extent, start: carried.next }, 2);
    } catch (error) {
      await file.close();
      throw error;
    }
  }

  get exists(): boolean {
    return this.file !== undefined;
  }

  get torn(): Buffer | undefined {
    return this.extent.torn;
  }

  async *oldestFirst(from = this.extent.start): AsyncGenerator<Buffer> {
    if (!this.file) return;
    for await (const { bytes } of linesForward(this.file, from, this.extent.end)) yield bytes;
  }

  async *newestFirst(): AsyncGenerator<Buffer> {
    if (!this.file) return;
    for await (const { bytes } of linesBackward(this.file, this.extent.start, this.extent.end)) yield bytes;
  }

  async *onwardFrom(seq: number, seqOf: (line: Buffer) => number | undefined): AsyncGenerator<Buffer> {
    yield* this.oldestFirst(await this.offsetBefore(seq, seqOf));
  }

  /** Bisects to the start of the last line numbered below `seq`. Lines that `seqOf` cannot number are passed over. */
  private async offsetBefore(seq: number, seqOf: (line: Buffer) => number | undefined): Promise<number> {
    let { start: low, end: high } = this.extent;
    while (this.file && high - low > 1) {
      const middle = Math.floor((low + high) / 2);
      let below: number | undefined;
      for await (const { start, bytes } of linesForward(this.file, middle - 1, this.extent.end)) {
        if (start >= high) break;
        const found = start < middle ? undefined : seqOf(bytes);
        if (found === undefined) continue;
        if (found < seq) below = start;
        break;
      }
      if (below === undefined) high = middle;
      else low = below;
    }
    return low;
  }

  async close(): Promise<void> {
    await this.file?.close();
  }
}

function readCheckpoint(path: string): Buffer | undefined {
  return ifPresent(() => {
    const stats = statSync(path);
    if (!stats.isFile() || stats.size > MAX_CHECKPOINT_BYTES) return Buffer.alloc(0);
    return Buffer.from(readFileSync(path, "utf8").trim());
  });
}

/** The checkpoint that a download has as its first line, and where the records start. */
async function leadingCheckpoint(
  file: FileHandle,
  { start, end }: Extent,
): Promise<{ checkpoint: Buffer; next: number } | undefined> {
  const head = await readRange(file, start, Math.min(end, start + MAX_CHECKPOINT_BYTES));
  const length = head.indexOf("\n") + 1;
  const checkpoint = Buffer.from(head.toString("utf8", 0, length).trim());
  return isCheckpoint(checkpoint) ? { checkpoint, next: start + length } : undefined;
}

async function extentOf(file: FileHandle, size: number): Promise<Extent> {
  const start = Math.min(size, await textStart(file));
  const terminated = size === start || (await readRange(file, size - 1, size)).toString() === "\n";
  if (!terminated) {
    for await (const last of linesBackward(file, start, size)) {
      if (!couldBeTorn(last.bytes)) break;
      return { start, end: last.start, terminated: true, torn: await readRange(file, last.start, size) };
    }
  }
  return { start, end: size, terminated };
}

/** A crash leaves the start of a record, perhaps followed by zeros. Any other line is judged as a record. */
function couldBeTorn(line: Buffer): boolean {
  const rest = afterFirstObject(line.toString());
  return line.length > 0 && (rest === undefined || /^\0+$/.test(rest));
}
