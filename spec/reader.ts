import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { closest, distance } from "fastest-levenshtein";
import { z } from "zod";
import { camelCase, isAbsent, isMapping, type Mapping, mapValues, pathTo, refuse, textsIn } from "../core/data";
import { InputError, type Problem } from "../core/errors";
import type { Environment } from "../core/home";
import { MASK } from "../core/secret";
import { readText, resolvePath } from "../core/text";
import type { Key, Keys, Parsed } from "./key";
import { originOf } from "./origins";
import type { ParseOptions } from "./parse";
import { secretPlaceholder } from "./placeholders";
import { isReference, referenceIn, secretInFile, withoutLineEnd } from "./secret-references";

const IS_MASK = `holds ${MASK}, which hiveforge shows in place of a secret. Give the real value.`;

/** One mapping of the spec, read as far as it could be. */
export interface Section<S extends Keys> {
  path: string;
  /** A key is undefined if its value was bad, or if it is absent and has no default. One with no `schema` is as it was given. */
  values: { [Name in keyof S]?: S[Name] extends { schema: unknown } ? Parsed<S[Name]> : unknown };
  /** Whether the key was given, with a good value or a bad one. */
  has(key: keyof S & string): boolean;
  report(key: keyof S & string, message: string): void;
  /** Reports the key if it is absent, unless the section as a whole was unreadable. */
  require(key: keyof S & string, advice: string): void;
}

/**
 * Runs the schemas key by key and gathers what they find. One `z.object` would skip the rules that span keys as soon
 * as any key was bad, and users would learn of their mistakes one run at a time.
 */
export class Reader {
  readonly problems: Problem[] = [];
  /** The path of the key that a schema is reading. */
  private reading = "";
  readonly warnings: string[] = [];

  constructor(
    private readonly folder: string,
    readonly env: Environment,
    private mayReadFiles = true,
    /** Told each file before it is read. It may refuse it. */
    private checkFile?: (file: string, mayBeAbsent?: boolean) => void,
    /** As `accepted` of `ParseOptions`. */
    readonly isAccepted = false,
    private readonly options: Pick<ParseOptions, "origins" | "confineTo" | "onFile" | "onUnreadSecret"> = {},
  ) {}

  /** Where a relative path in a key starts from: the folder of the file that has the key. */
  folderOf(path: string): string {
    const base = originOf(this.options.origins, path);
    return base ? dirname(base) : this.folder;
  }

  report(path: string, message: string): void {
    this.problems.push({ path, message });
  }

  warn(warning: string): void {
    this.warnings.push(warning);
  }

  /** Reports each string in `data` that holds a mask. */
  reportMasks(data: unknown, path: string): void {
    for (const [place, text] of this.isAccepted ? [] : textsIn(data, path))
      if (isMask(text)) this.report(place, IS_MASK);
  }

  /** Undefined if the value is bad. A schema's own code may throw an `InputError`, as `refuse` does. */
  read<T>(schema: z.ZodType<T>, value: unknown, path: string): T | undefined {
    return this.attempt(path, () => {
      const result = schema.safeParse(value);
      for (const message of new Set(result.error?.issues.map((issue) => issue.message))) this.report(path, message);
      return result.data;
    });
  }

  /** Undefined if `work` throws an `InputError`, which is reported at `path`. */
  attempt<T>(path: string, work: () => T): T | undefined {
    const outer = this.reading;
    this.reading = path;
    try {
      return work();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      for (const { path: file, message } of error.problems) this.report(path, file ? `${file}: ${message}` : message);
      return undefined;
    } finally {
      this.reading = outer;
    }
  }

  /** The secret that a reference leads to. For a preview, one that cannot be had here gives a placeholder. */
  private follow(mapping: Mapping, path: string): string {
    const reference = referenceIn(mapping);
    const { confineTo, onFile, onUnreadSecret } = this.options;
    const isFile = "fromFile" in reference;
    const file = isFile ? resolvePath(reference.fromFile, this.folderOf(path), this.env) : "";
    const value = !isFile && Object.hasOwn(this.env, reference.fromEnv) ? this.env[reference.fromEnv] : undefined;
    // An untrusted spec gets the same answer whatever this machine has, so that its author learns nothing.
    const mayRead = this.mayReadFiles && confineTo === undefined;
    if (onUnreadSecret && !(mayRead && (isFile ? existsSync(file) : value?.trim()))) {
      if (isFile) onFile?.(file);
      onUnreadSecret(path, reference);
      return secretPlaceholder(path);
    }
    if (!mayRead) refuse("cannot come from a variable or a file here. Give the secret itself.");
    if (isFile) return this.readFile(reference.fromFile, secretInFile);
    if (value?.trim()) return withoutLineEnd(value);
    refuse(
      `comes from $${reference.fromEnv}, which is ${value === undefined ? "not set" : "empty"}. Export the secret in it.`,
    );
  }

  /** A secret's value, or each value of a mapping of secrets, with references followed. A bad one is reported. */
  private followAll({ freeForm }: Key, value: unknown, path: string): unknown {
    const follow = (given: unknown, at: string): unknown => {
      if (!isMapping(given)) return given;
      const schema = z.unknown().transform(() => this.follow(given, at));
      return this.read(schema, given, at) ?? secretPlaceholder(at);
    };
    if (!freeForm) return follow(value, path);
    if (!this.isAccepted && isReference(value)) {
      this.report(path, 'takes a reference for each name, not one for all. Write "NAME: { fromEnv: VARIABLE }".');
      return undefined;
    }
    return isMapping(value) ? mapValues(value, (item, name) => follow(item, pathTo(path, name.trim()))) : value;
  }

  private readKey(key: Key, given: unknown, path: string): unknown {
    const { schema, secret } = key;
    const value = secret ? this.followAll(key, given, path) : given;
    if (!schema) return value;
    if (value === undefined && !(schema instanceof z.ZodDefault)) return undefined;
    // Checked first, so that a mask is refused as such, and not as too short or damaged.
    if (secret && !this.isAccepted && isMask(value)) return void this.report(path, IS_MASK);
    return this.read(typeof schema === "function" ? schema(this) : schema, value, path);
  }

  /** The value of an environment variable that stands in for the key at `path`. An empty one counts as unset. */
  readVariable<K extends Key>(key: K, variable: string, path: string): Parsed<K> | undefined {
    const value = this.env[variable]?.trim();
    // A variable is the operator's, whoever wrote the spec.
    const before = [this.mayReadFiles, this.checkFile] as const;
    [this.mayReadFiles, this.checkFile] = [true, undefined];
    const result = value ? this.readKey(key, value, `${path} (from $${variable})`) : undefined;
    [this.mayReadFiles, this.checkFile] = before;
    return result as Parsed<K> | undefined;
  }

  /** Hands the text of the file that a key names to `parse`, and names the file in whatever that refuses. */
  readFile<T>(path: string, parse: (text: string) => T): T {
    if (!this.mayReadFiles) refuse("cannot be the path of a file here. Give what the file holds.");
    // What is not a path may be a secret put in the wrong place, so it must not reach a message.
    if (!/^\P{Cc}{1,1024}$/u.test(path) || /[\w+=]{64}/.test(path.split("/").at(-1) ?? "")) {
      refuse("is neither the path of a file nor what such a file holds. Give one of the two.");
    }
    const file = resolvePath(path.trim(), this.folderOf(this.reading), this.env);
    try {
      this.checkFile?.(file);
      return parse(readText(file));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      throw new InputError(error.problems.map(({ message }) => ({ path: file, message })));
    }
  }

  /**
   * Where the paths inside the file that `key` names start from, or without `file` those in its own value. Each must
   * pass `check` before it is looked at. Undefined where the spec may name no file.
   */
  surroundings(key: string, file?: string): { folder: string; check: (path: string) => void } | undefined {
    if (!this.mayReadFiles) return undefined;
    const start = this.folderOf(key);
    const folder = file === undefined ? start : dirname(resolvePath(file.trim(), start, this.env));
    return { folder, check: (path) => this.checkFile?.(path, true) };
  }

  /** Whether the spec may have this machine look at whatever it names. */
  get isTrusted(): boolean {
    return this.mayReadFiles && this.options.confineTo === undefined;
  }

  /** The file that the key at `path` names, for one that is too large to be read into the spec. */
  resolve(file: string, path: string): string {
    return resolvePath(file, this.folderOf(path), this.env);
  }

  /** The items of a list, each with its path. */
  items(value: unknown, path: string, max: number): [item: unknown, path: string][] {
    if (isAbsent(value)) return [];
    if (!Array.isArray(value)) this.report(path, 'must be a list. Start each item with "- ".');
    else if (value.length > max) this.report(path, `has ${value.length} items, over the limit of ${max}. Use fewer.`);
    else return Array.from(value, (item: unknown, index) => [item, `${path}[${index}]`]);
    return [];
  }

  section<S extends Keys>(keys: S, input: unknown, path: string): Section<S> {
    const known = Object.keys(keys);
    const isReadable = isAbsent(input) || isMapping(input);
    if (!isReadable) this.report(path || "tenant", `must be a mapping, with keys from: ${known.join(", ")}.`);
    const given = this.givenKeys(isMapping(input) ? input : {}, known, path);
    const entries = Object.entries(keys);
    const values = entries.map(([name, key]) => [name, this.readKey(key, given.get(name), pathTo(path, name))]);
    const report = (key: string, message: string): void => this.report(pathTo(path, key), message);
    const require = (key: string, advice: string): void => {
      if (isReadable && !given.has(key)) report(key, `is required. ${advice}`);
    };
    for (const [name, { required }] of entries) if (required) require(name, required);
    return { path, values: Object.fromEntries(values), has: (key) => given.has(key), report, require };
  }

  private givenKeys(input: Record<string, unknown>, known: string[], path: string): Map<string, unknown> {
    const given = new Map<string, unknown>();
    const spellings = new Map<string, string>();
    for (const [spelling, value] of Object.entries(input)) {
      const key = camelCase(spelling);
      if (value === undefined || (value === null && known.includes(key))) continue;
      if (!known.includes(key)) {
        this.report(pathTo(path, spelling), `is an unknown key. ${suggestion(key, known)}`);
      } else if (given.has(key)) {
        this.report(pathTo(path, key), `is given twice, as "${spellings.get(key)}" and "${spelling}". Keep one.`);
      } else {
        given.set(key, value);
        spellings.set(key, spelling);
      }
    }
    return given;
  }
}

/** YAML reads a mask without quotes as a list. */
function isMask(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 1 && value[0] === MASK.slice(1, -1);
  return typeof value === "string" && value.includes(MASK);
}

export function suggestion(key: string, known: string[]): string {
  const near = nearest(key, known);
  return near ? `Did you mean "${near}"?` : `Remove it, or use one of: ${known.join(", ")}.`;
}

/** The choice that `word` is a misspelling of, or a part of, if there is one. */
export function nearest(word: string, choices: readonly string[]): string | undefined {
  const bare = (text: string): string => text.toLowerCase().replace(/[^a-z0-9]/g, "");
  const [typed, candidates] = [bare(word.slice(0, 64)), choices.map(bare)];
  const best = closest(typed, candidates);
  if (typed.length > 1 && distance(typed, best) <= Math.ceil(best.length / 3)) return choices[candidates.indexOf(best)];
  return typed.length > 2 ? choices.find((choice) => bare(choice).includes(typed)) : undefined;
}
