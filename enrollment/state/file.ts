import { join } from "node:path";
import { z } from "zod";
import { parseObject } from "../../core/data";
import { InputError } from "../../core/errors";
import { replaceFile, readIfPresent } from "../../core/files";
import { nodeRecord, notice } from "./records";
import { readRevocations } from "./revocations";

const VERSION = 1;

const stateFile = z.looseObject({
  v: z.literal(VERSION),
  nodes: z.array(nodeRecord),
  /** What the maintainer has yet to hear, oldest first. */
  notices: z.array(notice),
  /** The newest events, kept with their effects until the audit log is seen to hold them. */
  events: z.array(z.looseObject({ kind: z.string(), event_id: z.string() })),
});

export type State = z.infer<typeof stateFile>;

export function statePath(folder: string): string {
  return join(folder, "nodes.json");
}

export function readState(folder: string): State {
  const path = statePath(folder);
  const text = readIfPresent(path);
  if (text === undefined) return { v: VERSION, nodes: [], notices: [], events: [] };
  const value = parseObject(text.trim());
  if (typeof value?.v === "number" && value.v > VERSION) {
    throw InputError.at(path, "was written by a later release of hiveforge. Upgrade hiveforge.");
  }
  const parsed = stateFile.safeParse(value);
  if (!parsed.success) throw InputError.at(path, "is damaged, and has been left as it is. Restore it from a backup.");
  const revocations = readRevocations(folder);
  for (const node of parsed.data.nodes.filter(({ id }) => revocations.has(id))) {
    node.status = "revoked";
    node.revokedAt = revocations.get(node.id);
  }
  return parsed.data;
}

/** Only the lock's holder calls this, so one name serves every draft. */
export function writeState(folder: string, state: State): void {
  replaceFile(statePath(folder), `${JSON.stringify(state)}\n`, `${statePath(folder)}.tmp`);
}
