import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { InputError, hasCode, messageOf } from "./errors";
import type { Environment } from "./home";

export const MAX_FILE_BYTES = 1024 * 1024;
const STANDARD_INPUT = 0;
/** The encodings that the manual lists. */
const ENCODINGS = ["ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "windows-1252"];

/** Makes a path absolute. `~/` is the home folder, as no shell has expanded it in a file or after `--flag=`. */
export function resolvePath(path: string, folder: string, env: Environment): string {
  return /^~[/\\]/.test(path) ? join(env.HOME || homedir(), path.slice(2)) : resolve(folder, path);
}

/** Reads any file that a user names, whichever editor saved it. Its lines come back ending in `\n`. */
export function readText(path: string, limit = MAX_FILE_BYTES): string {
  let bytes: Buffer | undefined;
  try {
    bytes = readBounded(path, limit);
  } catch (error) {
    throw InputError.at(path, whyUnreadable(error));
  }
  if (!bytes)
    throw InputError.at(path, `is over the limit of ${limit / 2 ** 20} MB. Check that it is the file you meant.`);
  const text = decodeText(bytes);
  if (text.includes("\0")) throw InputError.at(path, "is not a text file. Save it as UTF-8.");
  return cleanText(text);
}

/** Makes every line end in `\n`. */
export function cleanText(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

/** Undefined past the limit. A pipe or a device has no size to ask for, so it is read to one byte beyond it. */
function readBounded(path: string, limit: number): Buffer | undefined {
  const descriptor = open(path);
  try {
    const stats = fstatSync(descriptor);
    if (stats.isFile() && stats.size > limit) return undefined;
    const buffer = Buffer.allocUnsafe(limit + 1);
    for (let length = 0; length < buffer.length;) {
      const count = readSync(descriptor, buffer, length, buffer.length - length, null);
      if (count === 0) return buffer.subarray(0, length);
      length += count;
    }
    return undefined;
  } finally {
    if (descriptor !== STANDARD_INPUT) closeSync(descriptor);
  }
}

function open(path: string): number {
  try {
    return openSync(path, "r");
  } catch (error) {
    // A parent process may give us a socket as standard input, which cannot be opened by name.
    if (path === "/dev/stdin" && hasCode(error, "ENXIO")) return STANDARD_INPUT;
    throw error;
  }
}

export function whyUnreadable(error: unknown): string {
  if (hasCode(error, "ENOENT", "ENOTDIR")) return "there is no such file. Check the path.";
  if (hasCode(error, "EISDIR")) return "is a folder. Name a file in it.";
  if (hasCode(error, "EACCES")) return "you may not read this file. Check its owner and permissions.";
  return `cannot be read (${messageOf(error)}). Check the path.`;
}

/** The two libraries load on first use: together they take 0.15 s and 60 MB. */
export function decodeText(bytes: Buffer): string {
  /* eslint-disable @typescript-eslint/no-require-imports */
  const { chardet } = require("jschardet") as typeof import("jschardet");
  const iconv = require("iconv-lite") as typeof import("iconv-lite");
  const { encoding } = chardet.detect(bytes, { includeEncodings: ENCODINGS, maxBytes: MAX_FILE_BYTES });
  return iconv.decode(bytes, encoding ?? "utf-8");
}
