import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { makeFolder } from "./files";

export type Environment = Readonly<Record<string, string | undefined>>;

/** Where state, keys and logs live. */
export function homeOf(env: Environment): string {
  return resolve(env.HIVEFORGE_HOME || join(env.XDG_DATA_HOME || join(homedir(), ".local", "share"), "hiveforge"));
}

/** Where the engine and the lab's images are kept. Everything in it can be made again. */
export function cacheOf(env: Environment): string {
  return resolve(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "hiveforge");
}

/** Makes a folder, and any above it that are missing, readable by its owner alone. */
export function privateFolder(...parts: string[]): string {
  const path = join(...parts);
  makeFolder(path, 0o700);
  return path;
}
