import { isMapping, pathTo } from "../core/data";
import type { Problem } from "../core/errors";

/** By a key's path, the base file that its value comes from. Undefined marks a value inside it that a flag has set. */
export type Origins = ReadonlyMap<string, string | undefined>;

/** The base file that has this key, or a key above it. */
export function originOf(origins: Origins | undefined, path: string): string | undefined {
  const ends = [...path.matchAll(/[.[]|$/g)].map(({ index }) => path.slice(0, index));
  const nearest = ends.findLast((each) => origins?.has(each));
  return nearest === undefined ? undefined : origins?.get(nearest);
}

export function namingFile(message: string, file: string | undefined): string {
  return file ? `${message} (This key is in ${file}.)` : message;
}

export function withOrigins(problems: readonly Problem[], origins: Origins | undefined): Problem[] {
  return problems.map(({ path, message }) => ({ path, message: namingFile(message, originOf(origins, path)) }));
}

/** The origins that still hold once `before` has been edited into `after`. */
export function originsAfterEdit(origins: Origins, before: unknown, after: unknown): Origins {
  const edited = (old: unknown, now: unknown, path: string): string[] => {
    if (old === now) return [];
    if (Array.isArray(old) && Array.isArray(now)) {
      return now.flatMap((item, index) => edited(old[index], item, `${path}[${index}]`));
    }
    if (!isMapping(old) || !isMapping(now)) return [path];
    return Object.keys(now).flatMap((key) => edited(old[key], now[key], pathTo(path, key)));
  };
  return new Map([...origins, ...edited(before, after, "").map((path) => [path, undefined] as const)]);
}
