import { lstatSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, relative, sep } from "node:path";
import { InputError, unlessThrows } from "../core/errors";

export function realPathOf(path: string): string {
  return unlessThrows(() => realpathSync(path)) ?? path;
}

function isWithin(root: string, path: string): boolean {
  const way = relative(root, path);
  // Git keeps the credentials of a checkout in its own folder.
  return !isAbsolute(way) && !way.split(sep).some((part) => part === ".." || part.toLowerCase() === ".git");
}

function nearestExisting(path: string): string {
  return unlessThrows(() => lstatSync(path)) || path === dirname(path) ? path : nearestExisting(dirname(path));
}

/** Refuses a file outside a folder, however links lead there. The answer does not tell whether such a file exists. */
export function requireWithin(folder: string, path: string, mayBeAbsent = false): void {
  try {
    // The system's own, since it resolves `link/..` as opening the file will.
    if (isWithin(realpathSync.native(folder), realpathSync.native(mayBeAbsent ? nearestExisting(path) : path))) return;
  } catch {
    // As for a file outside.
  }
  throw InputError.at(path, "is not a file of this repository. Commit it, and name it by a relative path.");
}
