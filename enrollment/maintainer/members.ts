import { join } from "node:path";
import { z } from "zod";
import { parseObject } from "../../core/data";
import { InputError } from "../../core/errors";
import { replaceFile, readIfPresent } from "../../core/files";
import { type Notice, notice } from "../state/records";

const member = notice.shape.node.extend({ status: notice.shape.event, since: notice.shape.at });
const membersFile = z.looseObject({ v: z.literal(1), members: z.array(member) });

export type Member = z.infer<typeof member>;

export const membersPath = (folder: string): string => join(folder, "members.json");

export function readMembers(folder: string): Member[] {
  const text = readIfPresent(membersPath(folder));
  if (text === undefined) return [];
  const parsed = membersFile.safeParse(parseObject(text.trim()));
  if (parsed.success) return parsed.data.members;
  throw InputError.at(membersPath(folder), "is damaged or from a later release. Restore it, or upgrade hiveforge.");
}

/** Returns whether it was news. A notice may come twice or late, and a late one never undoes a revocation. */
export function recordNotice(folder: string, { event, at, node }: Notice): boolean {
  const members = readMembers(folder);
  const known = members.find(({ id }) => id === node.id);
  if (known?.status === event || known?.status === "revoked") return false;
  const updated = [...members.filter((other) => other !== known), { ...node, status: event, since: at }];
  const path = membersPath(folder);
  replaceFile(path, `${JSON.stringify({ v: 1, members: updated }, null, 2)}\n`, `${path}.tmp`);
  return true;
}
