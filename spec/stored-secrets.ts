import { isDeepStrictEqual } from "node:util";
import { isMapping, type Mapping, mapValues } from "../core/data";
import type { Keys } from "./key";
import { isPlaceholder } from "./placeholders";
import { TENANT } from "./schema";
import type { TenantSpec } from "./types";

/** A server is known by its label, and any other item by all that is not secret in it. */
function identityOf(item: Mapping, keys: Keys): unknown {
  return item.label ?? Object.entries(item).filter(([name]) => !keys[name]?.secret);
}

function fill(mapping: Mapping, stored: unknown, keys: Keys): Mapping {
  const at = (parent: unknown, name: string): unknown =>
    isMapping(parent) && Object.hasOwn(parent, name) ? parent[name] : undefined;
  const secret = (value: unknown, old: unknown): unknown =>
    isMapping(value)
      ? mapValues(value, (item, name) => secret(item, at(old, name)))
      : isPlaceholder(value)
        ? (old ?? value)
        : value;

  return mapValues(mapping, (value, name) => {
    const [{ secret: isSecret, keys: inner, items } = {}, old] = [keys[name], at(stored, name)];
    if (isSecret) return secret(value, old);
    if (inner) return fill(value as Mapping, old, inner);
    if (!items) return value;
    return (value as Mapping[]).map((item) => {
      const isSame = (other: Mapping): boolean => isDeepStrictEqual(identityOf(other, items), identityOf(item, items));
      return fill(item, (old as Mapping[] | undefined)?.find(isSame), items);
    });
  });
}

/** For a preview: each secret that was not read takes the value that the tenant has at the same key, if it has one. */
export function withStoredSecrets(spec: TenantSpec, stored: TenantSpec | undefined): TenantSpec {
  return fill({ ...spec }, stored, TENANT) as unknown as TenantSpec;
}
