import { ApiError } from "../data/api";
import type { Spec } from "./draft";

const isObject = (value: unknown): value is Spec => typeof value === "object" && !!value && !Array.isArray(value);

/** @throws ApiError that says where the text goes wrong. */
export function objectIn(text: string, what: string): Spec {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new ApiError(400, `${what} is not JSON. ${(error as Error).message}`);
  }
  if (isObject(value)) return value;
  throw new ApiError(400, `${what} must be a JSON object, in braces.`);
}

/** The JSON merge patch that makes `after` of `before`. */
export function patchBetween(before: Spec, after: Spec): Spec {
  const entries = Object.keys({ ...before, ...after }).flatMap((key): [string, unknown][] => {
    const [old, wanted] = [before[key] ?? null, after[key] ?? null];
    if (!isObject(old) || !isObject(wanted)) {
      return JSON.stringify(old) === JSON.stringify(wanted) ? [] : [[key, wanted]];
    }
    const inner = patchBetween(old, wanted);
    return Object.keys(inner).length > 0 ? [[key, inner]] : [];
  });
  return Object.fromEntries(entries);
}

/** As the service applies a merge patch. */
export function patched(target: unknown, patch: Spec): Spec {
  const old = isObject(target) ? target : {};
  const changes = Object.entries(patch).map(([key, value]) => [
    key,
    isObject(value) ? patched(old[key], value) : value,
  ]);
  const merged = Object.entries({ ...old, ...(Object.fromEntries(changes) as Spec) });
  return Object.fromEntries(merged.filter(([key]) => patch[key] !== null));
}

/** Each key that a patch sets or removes, such as `app.image`. */
export function pathsIn(patch: Spec): string[] {
  return Object.entries(patch).flatMap(([key, value]) =>
    isObject(value) ? pathsIn(value).map((path) => `${key}.${path}`) : key,
  );
}
