/* What a follower keeps on disk, to serve from while its leader is away. */
import { join } from "node:path";
import { z } from "zod";
import { parseObject } from "../../core/data";
import { replaceFile, readIfPresent } from "../../core/files";
import { privateFolder } from "../../core/home";
import { type MemberList, verifyList } from "../trust/list";

const copyFile = z.object({
  v: z.literal(2),
  list: z.string(),
  /** JSON. It is believed only while `list` has its digest. */
  roster: z.string(),
  /** The ids that any list under this CA has revoked. No later list brings one back. */
  revoked: z.array(z.string()),
  /** The leader refused this guard, or is no member itself. */
  refused: z.boolean(),
});

export type Copy = Omit<z.infer<typeof copyFile>, "v" | "list"> & { list: MemberList };

const copyPath = (folder: string): string => join(folder, "roster.json");

/** A copy that is damaged or not signed under `authority` is as good as none, and the leader's next answer replaces it. */
export function readCopy(folder: string, authority: string): Copy | undefined {
  const { data } = copyFile.safeParse(parseObject(readIfPresent(copyPath(folder)) ?? ""));
  const list = data && verifyList(data.list, authority);
  return list && { list, roster: data.roster, revoked: data.revoked, refused: data.refused };
}

export function writeCopy(folder: string, copy: Copy): void {
  const path = copyPath(privateFolder(folder));
  const text = JSON.stringify({ v: 2, ...copy, list: copy.list.text });
  if (text !== readIfPresent(path)) replaceFile(path, text);
}
