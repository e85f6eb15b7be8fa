import { isMapping } from "../../core/data";

export type CloudConfig = Record<string, unknown>;

/** Merges as data: lists are appended, maps are merged key by key, and otherwise the later value wins. */
export function merge(...configs: CloudConfig[]): CloudConfig {
  const merged = new Map<string, unknown>();
  for (const [key, value] of configs.flatMap((config) => Object.entries(config))) {
    const earlier = merged.get(key);
    if (Array.isArray(earlier) && Array.isArray(value)) merged.set(key, [...earlier, ...value]);
    else merged.set(key, isMapping(earlier) && isMapping(value) ? merge(earlier, value) : value);
  }
  return Object.fromEntries(merged);
}
