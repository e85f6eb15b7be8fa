import { InputError, unlessThrows } from "./errors";

export type Mapping = Record<string, unknown>;

export const MAX_DEPTH = 64;

export function isMapping(value: unknown): value is Mapping {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** The object that a text holds as JSON, or undefined if it holds anything else. */
export function parseObject(json: string): Mapping | undefined {
  const value: unknown = unlessThrows(() => JSON.parse(json));
  return isMapping(value) ? value : undefined;
}

export function isAbsent(value: unknown): value is null | undefined {
  return value === undefined || value === null;
}

/** `base_domain` and `baseDomain` are one key. */
export function camelCase(key: string): string {
  return key.trim().replace(/(?<=[a-z])_([a-z])/g, (_, letter: string) => letter.toUpperCase());
}

/** The path of a key, cut where it stops looking like one: a slip such as `password=...` puts a secret in a key. */
export function pathTo(parent: string, key: string): string {
  const start = /^[\p{L}\p{N}_.-]{0,64}/u.exec(key)?.[0] ?? "";
  const shown = start === key && key !== "" ? key : `${start}...`;
  return parent ? `${parent}.${shown}` : shown;
}

/** Rejects the value being read. The caller that knows the key's path adds it to the error. */
export function refuse(message: string): never {
  throw InputError.at("", message);
}

export function mapValues<Key extends string, From, To>(
  mapping: Record<Key, From>,
  change: (value: From, key: string) => To,
): Record<Key, To> {
  const entries = Object.entries<From>(mapping).map(([key, value]) => [key, change(value, key)]);
  return Object.fromEntries(entries) as Record<Key, To>;
}

export function withoutUndefined<T extends object>(value: T): T {
  return Object.fromEntries(Object.entries(value).filter(([, item]) => item !== undefined)) as T;
}

/** Every string in plain data, with its path. */
export function textsIn(value: unknown, path: string): [path: string, text: string][] {
  if (typeof value === "string") return [[path, value]];
  if (Array.isArray(value)) return value.flatMap((item, index) => textsIn(item, `${path}[${index}]`));
  return isMapping(value) ? Object.entries(value).flatMap(([key, item]) => textsIn(item, pathTo(path, key))) : [];
}

/** A copy of plain data with each string in it replaced. */
export function mapStrings(value: unknown, replace: (text: string) => unknown): unknown {
  if (typeof value === "string") return replace(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, replace));
  return isMapping(value) ? mapValues(value, (item) => mapStrings(item, replace)) : value;
}

/** Writes each character that `pattern` matches as an escape of JSON's. */
export function escapeInJson(json: string, pattern: RegExp): string {
  return json.replace(pattern, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** A copy that shares nothing with `value` and that JSON carries unchanged. */
export function plainCopy(value: unknown, depth = 0): unknown {
  if (depth > MAX_DEPTH) refuse(`is nested more than ${MAX_DEPTH} deep, or holds itself. Flatten it.`);
  if (Array.isArray(value)) return Array.from(value, (item) => plainCopy(item, depth + 1));
  if (isMapping(value)) return mapValues(withoutUndefined(value), (item) => plainCopy(item, depth + 1));
  if (isAbsent(value)) return null;
  if (typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return value;
  return refuse("holds a value that is not plain data. Use only text, numbers, true, false, lists and mappings.");
}

/** Each item whose key an earlier item has too, with the first that has it. Items without a key are passed over. */
export function repeats<T>(items: readonly T[], keyOf: (item: T) => string | undefined): [repeat: T, first: T][] {
  const firsts = new Map<string, T>();
  return items.flatMap((item): [T, T][] => {
    const key = keyOf(item);
    if (key === undefined) return [];
    const first = firsts.get(key);
    if (first !== undefined) return [[item, first]];
    firsts.set(key, item);
    return [];
  });
}
