/** Tells the tenants' files from the base files that lie among them. */
import { readdirSync, statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { isAbsent, isMapping } from "../core/data";
import { unlessThrows } from "../core/errors";
import { ifPresent } from "../core/files";
import type { Environment } from "../core/home";
import { realPathOf, requireWithin } from "./confine";
import { mergeBases } from "./extends";
import { readSpecFile } from "./file";

/** The names of the YAML and JSON files directly in a folder, sorted. Undefined if there is no such folder. */
export function specFilesIn(folder: string): string[] | undefined {
  return ifPresent(() => readdirSync(folder, { withFileTypes: true }))
    ?.filter((entry) => !entry.isDirectory() && /^[^.].*\.(ya?ml|json)$/s.test(entry.name))
    .map(({ name }) => name)
    .sort();
}

/**
 * A base has no `name`, and is extended by one of the files or starts with "_". Neither alone is enough: a tenant that
 * was passed over would be destroyed as one whose file is gone.
 */
export function withoutBases<File extends { path: string; confineTo?: string }>(
  files: readonly File[],
  env: Environment,
): File[] {
  const extended = new Set<string>();
  const onFile = (path: string): unknown => extended.add(realPathOf(path));
  const isNameless = ({ path, confineTo }: File): boolean => {
    if (confineTo !== undefined) requireWithin(confineTo, path);
    // A pipe can be read only once.
    if (!statSync(path).isFile()) return false;
    const { input } = mergeBases(readSpecFile(path), { folder: dirname(resolve(path)), env, confineTo, onFile });
    return isMapping(input) && isAbsent(input.name) && isAbsent(input.slug);
  };
  const nameless = files.filter((file) => unlessThrows(() => isNameless(file)));
  const isBase = (file: File): boolean =>
    nameless.includes(file) && (extended.has(realPathOf(file.path)) || basename(file.path).startsWith("_"));
  return files.filter((file) => !isBase(file));
}
