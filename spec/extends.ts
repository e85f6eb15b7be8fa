/** Lays a spec over the base file that it `extends`, before either is checked. docs/spec.md states the rules. */
import { dirname } from "node:path";
import { camelCase, isAbsent, isMapping, type Mapping, pathTo, refuse, withoutUndefined } from "../core/data";
import { InputError } from "../core/errors";
import { resolvePath } from "../core/text";
import { realPathOf, requireWithin } from "./confine";
import { readSpecFile } from "./file";
import type { Key, Keys } from "./key";
import { type Origins, namingFile } from "./origins";
import type { ParseOptions } from "./parse";
import { TENANT } from "./schema";

export interface Merged {
  /** It has no `extends` and no `unset` left. */
  input: unknown;
  origins: Origins;
}

type Options = Pick<ParseOptions, "folder" | "env" | "files" | "confineTo" | "onFile" | "origins">;

/** A value with the base file that gave it, or a mapping that is merged name by name. */
type Entry = { spelling: string; name: string; file?: string } & ({ value: unknown } | { entries: Entry[] });

/** @param keys Undefined for the user's own names, as in `app.env`, which have one spelling. */
function entriesOf(mapping: Mapping, keys: Keys | undefined, file: string | undefined): Entry[] {
  return Object.entries(withoutUndefined(mapping)).map(([spelling, value]) => {
    const name = keys ? camelCase(spelling) : spelling.trim();
    const key: Key = (keys && Object.hasOwn(keys, name) && keys[name]) || {};
    // A compose file and an overlay have a schema. They are other programs' files, and are taken whole.
    const isMerged = isMapping(value) && (key.keys || (key.freeForm && !key.schema));
    return { spelling, name, file, ...(isMerged ? { entries: entriesOf(value, key.keys, file) } : { value }) };
  });
}

function fail(path: string, message: string, file: string | undefined): never {
  throw InputError.at(path, namingFile(message, file));
}

function merge(base: Entry[], own: Entry[], parent: string): Entry[] {
  const merged = own.map((entry): Entry => {
    const old = base.find(({ name }) => name === entry.name);
    const path = pathTo(parent, entry.name);
    if (!old) return entry;
    if ("entries" in entry)
      return "entries" in old ? { ...entry, entries: merge(old.entries, entry.entries, path) } : entry;
    // A key whose lines are commented out looks the same, so it can mean neither "keep" nor "drop".
    if (entry.value === null && !("value" in old && old.value === null)) {
      const advice = `Remove the key to keep the base's value, or write "unset: [${path}]" to drop that.`;
      fail(path, `has no value, and ${old.file} sets it. ${advice}`, entry.file);
    }
    return entry;
  });
  // In the base's order, so that overriding a variable does not move it.
  const names = [...new Set([...base, ...own].map(({ name }) => name))];
  const named = (entries: Entry[], name: string): Entry[] => entries.filter((entry) => entry.name === name);
  return names.flatMap((name) => (named(merged, name).length > 0 ? named(merged, name) : named(base, name)));
}

/** Undefined if the entries do not have that path. */
function without(entries: Entry[], path: string): Entry[] | undefined {
  for (const entry of entries) {
    const start = [entry.name, entry.spelling].find((name) => `${path}.`.startsWith(`${name}.`));
    if (start === undefined) continue;
    if (start === path) return entries.filter((other) => other !== entry);
    const inner = "entries" in entry && without(entry.entries, path.slice(start.length + 1));
    if (inner) return entries.map((other) => (other === entry ? { ...entry, entries: inner } : other));
  }
  return undefined;
}

function unsetIn(base: Entry[], given: unknown, file: string | undefined): Entry[] {
  return [given ?? []].flat().reduce((entries: Entry[], path: unknown, index) => {
    if (typeof path !== "string") fail("unset", "must be a list of keys, such as [expiresAt, app.env.THEME].", file);
    const advice = "Name a key that one sets, such as app.env.THEME. A list or a compose file is unset only whole.";
    return (
      without(entries, path.trim()) ??
      fail(`unset[${index}]`, `${pathTo("", path.trim())} is set by no base file. ${advice}`, file)
    );
  }, base);
}

function readBase(given: unknown, folder: string, options: Options, chain: readonly string[]): [string, Mapping] {
  if (options.files === false) refuse("cannot be the path of a file here. Copy in what the file holds.");
  if (typeof given !== "string" || !/^\P{Cc}{1,1024}$/u.test(given.trim())) {
    refuse("must be the path of one file. That file may extend another.");
  }
  const file = resolvePath(given.trim(), folder, options.env ?? process.env);
  options.onFile?.(file);
  if (options.confineTo !== undefined) requireWithin(options.confineTo, file);
  const start = chain.findIndex((earlier) => realPathOf(earlier) === realPathOf(file));
  if (start >= 0) refuse(`goes in a circle: ${[...chain.slice(start), file].join(" extends ")}. Remove one of these.`);
  const data = readSpecFile(file);
  return isMapping(data) ? [file, data] : refuse(`${file} must hold the keys of a tenant.`);
}

/** @param chain The base files so far. `input` is the content of the last one. */
function withBase(input: Mapping, options: Options, chain: readonly string[]): Entry[] {
  const file = chain.at(-1);
  const given = (name: string): unknown => Object.entries(input).find(([key]) => camelCase(key) === name)?.[1];
  const own = entriesOf(input, TENANT, file).filter(({ name }) => name !== "extends" && name !== "unset");
  if (isAbsent(given("extends"))) {
    if (!isAbsent(given("unset"))) fail("unset", "drops keys of a base file. Set extends too, or remove it.", file);
    return own;
  }
  let base: [file: string, data: Mapping];
  try {
    base = readBase(given("extends"), file ? dirname(file) : (options.folder ?? process.cwd()), options, chain);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(
      error.problems.map(({ path, message }) => ({
        path: "extends",
        message: namingFile(path ? `${path}: ${message}` : message, file),
      })),
    );
  }
  const inherited = withBase(base[1], options, [...chain, base[0]]);
  return merge(unsetIn(inherited, given("unset"), file), own, "");
}

function dataOf(entries: Entry[]): Mapping {
  return Object.fromEntries(
    entries.map((each) => [each.spelling, "entries" in each ? dataOf(each.entries) : each.value]),
  );
}

function originsIn(entries: Entry[], parent: string): [string, string][] {
  return entries.flatMap((entry) => {
    if ("entries" in entry) return originsIn(entry.entries, pathTo(parent, entry.name));
    // An unknown key is reported as it is spelled.
    const { file } = entry;
    return file ? [entry.name, entry.spelling].map((name): [string, string] => [pathTo(parent, name), file]) : [];
  });
}

/** @throws InputError if a base file cannot be read, as nothing could then be said of the rest. */
export function mergeBases(input: unknown, options: Options): Merged {
  if (!isMapping(input) || !Object.keys(input).some((key) => ["extends", "unset"].includes(camelCase(key)))) {
    return { input, origins: options.origins ?? new Map() };
  }
  const entries = withBase(input, options, []);
  return { input: dataOf(entries), origins: new Map(originsIn(entries, "")) };
}
