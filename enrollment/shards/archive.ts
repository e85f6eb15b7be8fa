/* A release's files as one run of bytes: a line of JSON that lists their names and sizes, and then their contents. */
import { z } from "zod";
import { parseObject } from "../../core/data";

export type Files = Map<string, Buffer>;

/** At most one folder deep, and no name starts with a dot, so none leads out of where it is unpacked. */
const FILE_NAME = /^(\w[\w.-]*\/)?\w[\w.-]*$/;
const indexSchema = z.object({
  version: z.literal(1),
  files: z.array(z.tuple([z.string().regex(FILE_NAME), z.int().min(0)])),
});

export function pack(files: Files): Buffer {
  const index = indexSchema.parse({ version: 1, files: [...files].map(([name, bytes]) => [name, bytes.length]) });
  return Buffer.concat([Buffer.from(`${JSON.stringify(index)}\n`), ...files.values()]);
}

export function unpack(archive: Buffer): Files {
  let at = archive.indexOf("\n") + 1;
  const index = indexSchema.safeParse(parseObject(archive.toString("utf8", 0, at))).data;
  const files = new Map(index?.files.map(([name, size]) => [name, archive.subarray(at, (at += size))]));
  if (files.size === index?.files.length && at === archive.length) return files;
  throw new Error("What was published is not in a form that this hiveforge reads. Upgrade it.");
}
