/*
 * The embedded database serves one process. So a service that has it leaves its address and a key beside it, where only
 * those who could edit the database can read them, and `hiveforge token` and `rekey` ask the service.
 */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { parseObject } from "../../core/data";
import { readIfPresent, replaceFile } from "../../core/files";

export interface LocalAccess {
  url: string;
  key: string;
}

/** Names the person who runs the command, as a query string with `name`. */
export const ACTOR_HEADER = "hiveforge-actor";

const pathIn = (folder: string): string => join(folder, "service.json");

export function offerLocalAccess(folder: string, { url, key }: LocalAccess): void {
  const reachable = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:");
  replaceFile(pathIn(folder), JSON.stringify({ url: reachable, key }));
}

export function withdrawLocalAccess(folder: string): void {
  rmSync(pathIn(folder), { force: true });
}

export function localAccessIn(folder: string): LocalAccess | undefined {
  const { url, key } = parseObject(readIfPresent(pathIn(folder)) ?? "") ?? {};
  return typeof url === "string" && typeof key === "string" ? { url, key } : undefined;
}
