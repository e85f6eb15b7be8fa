/* Revocations are kept in a file of their own too, so that an older nodes.json or a reused name cannot undo one. */
import { join } from "node:path";
import { replaceFile, readIfPresent } from "../../core/files";
import type { NodeRecord } from "./records";

const revocationsPath = (folder: string): string => join(folder, "revoked");

/** When each node was revoked, by its id. */
export function readRevocations(folder: string): Map<string, string> {
  const text = readIfPresent(revocationsPath(folder)) ?? "";
  const lines = text.matchAll(/([\w-]+) (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)/g);
  return new Map([...lines].map(([, id = "", at = ""]) => [id, at]));
}

/** Only the lock's holder calls this. */
export function keepRevocations(folder: string, nodes: readonly NodeRecord[]): void {
  const revocations = readRevocations(folder);
  const known = revocations.size;
  for (const { id, revokedAt } of nodes) if (revokedAt) revocations.set(id, revokedAt);
  if (revocations.size === known) return;
  const path = revocationsPath(folder);
  replaceFile(path, [...revocations].map(([id, at]) => `${id} ${at}\n`).join(""), `${path}.tmp`);
}
