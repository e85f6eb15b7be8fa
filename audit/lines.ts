import type { FileHandle } from "node:fs/promises";
import { MAX_RECORD_BYTES } from "./chain";

const CHUNK_BYTES = 64 * 1024;
const LF = 0x0a;
const CR = 0x0d;
const BOM = Buffer.from("\ufeff");
/** Leaves room for a copy that was reformatted, with wider escapes and spaces. */
const MAX_LINE_BYTES = 4 * MAX_RECORD_BYTES;

export interface Line {
  /** Without its line ending. Empty for a line too long to be a record, which is never held in memory. */
  bytes: Buffer;
  /** Where it starts in the file. */
  start: number;
}

export async function readRange(file: FileHandle, start: number, end: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(end - start), 0, end - start, start);
  return buffer.subarray(0, bytesRead);
}

/** Where the text starts: after the byte order mark, if a copy gave it one. */
export async function textStart(file: FileHandle): Promise<number> {
  return (await readRange(file, 0, BOM.length)).equals(BOM) ? BOM.length : 0;
}

/** Most steps of a bisection look at the same chunk. A file is open for one snapshot, whose bytes do not change. */
const lastChunks = new WeakMap<FileHandle, { start: number; end: number; bytes: Buffer }>();

async function readChunk(file: FileHandle, start: number, end: number): Promise<Buffer> {
  const last = lastChunks.get(file);
  if (last?.start === start && last.end === end) return last.bytes;
  const bytes = await readRange(file, start, end);
  lastChunks.set(file, { start, end, bytes });
  return bytes;
}

/** The lines between two offsets, first to last. */
export async function* linesForward(file: FileHandle, from: number, to: number): AsyncGenerator<Line> {
  let start = from;
  for (let offset = from - (from % CHUNK_BYTES); offset < to; offset += CHUNK_BYTES) {
    const chunk = await readChunk(file, offset, Math.min(to, offset + CHUNK_BYTES));
    for (let at = chunk.indexOf(LF, Math.max(0, from - offset)); at !== -1; at = chunk.indexOf(LF, at + 1)) {
      yield lineOf(
        start,
        start >= offset ? chunk.subarray(start - offset, at) : await reread(file, start, offset + at),
      );
      start = offset + at + 1;
    }
  }
  if (start < to) yield lineOf(start, await reread(file, start, to));
}

/** The lines between two offsets, last to first. */
export async function* linesBackward(file: FileHandle, from: number, to: number): AsyncGenerator<Line> {
  let end = to;
  for (let limit = to; limit > from; limit -= CHUNK_BYTES) {
    const offset = Math.max(from, limit - CHUNK_BYTES);
    const chunk = await readRange(file, offset, limit);
    for (let at = chunk.lastIndexOf(LF); at !== -1; at = chunk.subarray(0, at).lastIndexOf(LF)) {
      const start = offset + at + 1;
      if (start < to) {
        yield lineOf(start, end <= limit ? chunk.subarray(at + 1, end - offset) : await reread(file, start, end));
      }
      end = start - 1;
    }
  }
  if (from < to) yield lineOf(from, await reread(file, from, end));
}

/** Fetches a line that straddles chunks, now that its length is known. */
async function reread(file: FileHandle, start: number, end: number): Promise<Buffer> {
  return end - start > MAX_LINE_BYTES ? Buffer.alloc(0) : readRange(file, start, end);
}

function lineOf(start: number, bytes: Buffer): Line {
  return { start, bytes: bytes.at(-1) === CR ? bytes.subarray(0, -1) : bytes };
}
