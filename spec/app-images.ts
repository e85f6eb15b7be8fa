/** Where the app's images come from, other than a public registry. */
import { createHash } from "node:crypto";
import { closeSync, openSync, readSync, statSync } from "node:fs";
import { z } from "zod";
import { isAbsent, refuse, repeats, withoutUndefined } from "../core/data";
import { hasCode, messageOf, unlessThrows } from "../core/errors";
import type { Environment } from "../core/home";
import { runSync } from "../core/process";
import { text } from "./fields";
import type { Reader } from "./reader";
import { REGISTRY } from "./schema";
import type { AppSpec, LocalImage } from "./types";

const MAX_ENTRIES = 20;
/** For a preview of a spec that may not make this machine read a file or run a program. */
const UNKNOWN_ID = "0".repeat(64);

export const isArchive = (source: string): boolean => /\.(tar|tar\.gz|tgz)$/i.test(source);

export function readRegistries(input: unknown, reader: Reader): AppSpec["registries"] {
  const logins = reader.items(input, "app.registries", MAX_ENTRIES).map((item) => reader.section(REGISTRY, ...item));
  for (const [repeat, first] of repeats(logins, ({ values }) => values.host)) {
    repeat.report("host", `is also the host of ${first.path}. Docker takes one login for each: keep one.`);
  }
  return logins.length > 0
    ? (logins.map(({ values }) => withoutUndefined(values)) as AppSpec["registries"])
    : undefined;
}

function digestOfArchive(path: string): string {
  if (!unlessThrows(() => statSync(path).isFile())) refuse(`there is no file ${path}. Check the path.`);
  const [hash, buffer, file] = [createHash("sha256"), Buffer.alloc(1 << 20), openSync(path, "r")];
  try {
    for (let count; (count = readSync(file, buffer)) > 0;) hash.update(buffer.subarray(0, count));
  } finally {
    closeSync(file);
  }
  return hash.digest("hex");
}

/** A digest that changes with what the source holds. @throws InputError if this machine does not have it. */
export function idOfLocalImage(source: string, env: Environment): string {
  if (isArchive(source)) return digestOfArchive(source);
  if (!/^[a-z0-9][\w.:/-]{0,511}$/i.test(source))
    refuse("must be an image's name, such as app:1.0, or the path of a .tar file.");
  try {
    const id = runSync(["docker", "image", "inspect", "--format", "{{.Id}}", source], { env, timeoutMs: 30_000 });
    // One image under another name has to be loaded under that name.
    return createHash("sha256").update(`${source} ${id.trim()}`).digest("hex");
  } catch (error) {
    const why = hasCode(error, "ENOENT")
      ? "There is no docker on the path."
      : messageOf(error).trim().split("\n").at(-1);
    return refuse(`${source} cannot be had from this machine's Docker. Build it, or name an archive of it. ${why}`);
  }
}

/** A parsed spec has each source with its id, and stays valid on a machine that lacks the source. */
const parsed = z.strictObject({ source: z.string(), id: z.string().regex(/^[0-9a-f]{64}$/) });

export function readLocalImages(input: unknown, reader: Reader): LocalImage[] | undefined {
  if (isAbsent(input)) return undefined;
  const entries = reader.items(typeof input === "string" ? [input] : input, "app.localImages", MAX_ENTRIES);
  const images = entries.flatMap(([entry, path]) => {
    const named = text.transform((given): LocalImage => {
      const source = isArchive(given) ? reader.resolve(given, path) : given;
      return { source, id: reader.isTrusted ? idOfLocalImage(source, reader.env) : UNKNOWN_ID };
    });
    return parsed.safeParse(entry).data ?? reader.read(named, entry, path) ?? [];
  });
  return images.length > 0 ? [...new Map(images.map((image) => [image.source, image])).values()] : undefined;
}
