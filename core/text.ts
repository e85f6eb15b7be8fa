import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { hasCode, InputError, messageOf } from "./errors";
import type { Environment } from "./home";

export const MAX_FILE_BYTES = 1024 * 1024;
const STANDARD_INPUT = 0;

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
  const text = decode(bytes);
  if (text === undefined || text.includes("\0")) throw InputError.at(path, "is not a text file. Save it as UTF-8.");
  return cleanText(text);
}

export function cleanText(text: string): string {
  return text
    .replace(/^\uFEFF+/, "")
    .replace(/\r+\n|\r+/g, (end) => (end.endsWith("\n") ? "\n" : "\n".repeat(end.length)));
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

function whyUnreadable(error: unknown): string {
  if (hasCode(error, "ENOENT") || hasCode(error, "ENOTDIR")) return "there is no such file. Check the path.";
  if (hasCode(error, "EISDIR")) return "is a folder. Name a file in it.";
  if (hasCode(error, "EACCES")) return "you may not read this file. Check its owner and permissions.";
  return `cannot be read (${messageOf(error)}). Check the path.`;
}

function decode(bytes: Buffer): string | undefined {
  const wide = utf16Of(bytes);
  try {
    return new TextDecoder(wide ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    // Without `stream`, some releases of Node.js decode this as Latin-1, which loses € and curly quotes.
    return wide ? undefined : new TextDecoder("windows-1252").decode(bytes, { stream: true });
  }
}

/** Without a byte order mark, UTF-16 shows in the zero half of each ASCII character. */
function utf16Of(bytes: Buffer): "utf-16le" | "utf-16be" | undefined {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  const zeros = (parity: number): number => bytes.filter((byte, index) => byte === 0 && index % 2 === parity).length;
  if (!bytes.includes(0)) return undefined;
  if (zeros(1) > bytes.length / 8) return "utf-16le";
  return zeros(0) > bytes.length / 8 ? "utf-16be" : undefined;
}
