/** Reads `app.files` and `app.dataFolders`, in which a spec gives by content what would otherwise lie on a disk. */
import { isAbsent, isMapping, refuse } from "../../core/data";
import { text } from "../fields";
import type { Reader } from "../reader";
import { type AppFile, appFileOf, faultOfKey, keyOf, MAX_FILES } from "./app-files";
import { OVER_THE_LIMIT } from "./disk";
import { isRelative } from "./mounts";

const FORMS = 'must be the file\'s text, or a mapping with one of "text" and "base64", and perhaps "executable: true".';

export const pathOfFile = (key: string): string => `app.files[${JSON.stringify(key.slice(0, 200))}]`;

function keyIn(path: string): string {
  if (!isRelative(path)) refuse("must be a path from the compose file's folder, such as ./nginx.conf.");
  const fault = faultOfKey(keyOf(path));
  return fault ? refuse(fault) : keyOf(path);
}

function fileIn(value: unknown): AppFile {
  const { text, base64, executable = false, ...rest } = isMapping(value) ? value : { text: value, base64: undefined };
  const content = text ?? base64;
  const isOne = isAbsent(text) || isAbsent(base64);
  if (typeof content !== "string" || typeof executable !== "boolean" || !isOne || Object.keys(rest).length > 0)
    refuse(FORMS);
  if (/\p{Cs}/u.test(content)) refuse("holds half of a Unicode character. Give the file as base64.");
  const bytes = Buffer.from(content, isAbsent(text) ? "base64" : "utf8");
  if (isAbsent(text) && bytes.toString("base64").replaceAll("=", "") !== content.replace(/[\s=]/g, ""))
    refuse("is not base64. Give what the command base64 prints for the file.");
  return appFileOf(bytes, executable);
}

export function readGivenFiles(input: unknown, reader: Reader): Map<string, AppFile> | undefined {
  if (isAbsent(input)) return undefined;
  const files = new Map<string, AppFile>();
  const entries = Object.entries(isMapping(input) ? input : {});
  if (!isMapping(input)) reader.report("app.files", 'must be a mapping. Write each file as "./PATH: its text".');
  if (entries.length > MAX_FILES) reader.report("app.files", `goes over ${OVER_THE_LIMIT}. Put some in the image.`);
  for (const [spelling, value] of entries.length > MAX_FILES ? [] : entries) {
    const path = pathOfFile(spelling);
    const key = reader.attempt(path, () => keyIn(spelling));
    if (key === undefined) continue;
    if (files.has(key)) reader.report(path, "is given twice. Keep one.");
    const count = reader.problems.length;
    reader.reportMasks(value, path);
    // A bad file stays, empty, so that it is not reported as missing too.
    files.set(key, (reader.problems.length === count && reader.attempt(path, () => fileIn(value))) || "");
  }
  return files;
}

export function readDataFolders(input: unknown, reader: Reader): string[] | undefined {
  const items = reader.items(input, "app.dataFolders", MAX_FILES);
  const keys = items.flatMap(([item, path]) => reader.read(text.transform(keyIn), item, path) ?? []);
  return keys.length > 0 ? [...new Set(keys)].sort() : undefined;
}
