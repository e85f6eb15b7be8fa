/** Goes through the keys of spec/schema.ts, for code that treats all keys of one kind alike. */
import { z } from "zod";
import { isMapping, type Mapping, pathTo, refuse } from "../core/data";
import type { Key, Keys } from "./key";
import { TENANT } from "./schema";

/** Every key, with a path such as `servers[].ssh.port`. */
export function allKeys(keys: Keys = TENANT, parent = ""): { path: string; key: Key }[] {
  return Object.entries(keys).flatMap(([name, key]) => {
    const path = parent + name;
    return [{ path, key }, ...allKeys(key.keys ?? key.items ?? {}, key.items ? `${path}[].` : `${path}.`)];
  });
}

export interface KeyValue {
  key: Key;
  /** Such as `servers[0].ssh.port`. */
  path: string;
  value: unknown;
  set(value: unknown): void;
}

/** The values that a parsed spec has, a mapping's own before those further in. */
export function valuesIn(data: unknown, keys: Keys = TENANT, parent = ""): KeyValue[] {
  const mapping: Mapping = isMapping(data) ? data : {};
  const own = Object.entries(keys)
    .filter(([name]) => mapping[name] !== undefined)
    .map(([name, key]): KeyValue => {
      return { key, path: pathTo(parent, name), value: mapping[name], set: (value) => (mapping[name] = value) };
    });
  const inner = own.flatMap(({ key: { keys, items }, path, value }) => {
    if (items) return (value as unknown[]).flatMap((item, index) => valuesIn(item, items, `${path}[${index}]`));
    return keys ? valuesIn(value, keys, path) : [];
  });
  return [...own, ...inner];
}

/** A key's schema, for looking at. It reads no file. */
export function schemaOf({ schema = z.unknown() }: Key): z.ZodType {
  return typeof schema === "function" ? schema({ readFile: () => refuse("names a file.") }) : schema;
}

/** The JSON Schema of a key that is neither a mapping of keys nor a list of them. */
export function jsonSchemaOf(key: Key): z.core.JSONSchema.BaseSchema {
  const { $schema, ...rules } = z.toJSONSchema(schemaOf(key), { unrepresentable: "any" });
  const { $schema: _, ...written } = z.toJSONSchema(key.input ?? z.string());
  return rules.type ? rules : { ...written, ...rules };
}
