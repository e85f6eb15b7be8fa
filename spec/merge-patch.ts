import { type Mapping, isMapping } from "../core/data";

/** Applies a JSON merge patch (RFC 7396): mappings are merged, `null` removes a key, and all else replaces it. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isMapping(patch)) return patch;
  const merged = new Map(Object.entries(isMapping(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged) as Mapping;
}
