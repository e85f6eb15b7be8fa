import { isDeepStrictEqual } from "node:util";
import { isMapping, pathTo } from "../../core/data";
import { MASK } from "../../core/secret";
import { MIN_RECOGNISABLE_LENGTH, secretsOf } from "../../spec/mask";
import { specForReader } from "../../spec/mask-by-name";
import type { TenantSpec } from "../../spec/types";

const LONGEST_VALUE = 100;
const MAX_CHANGES = 50;

/** A place in two specs: what each has there, and what may be shown of that. */
type Values = [before: unknown, after: unknown, shownBefore: unknown, shownAfter: unknown];

const child = (parent: unknown, key: string): unknown =>
  typeof parent === "object" && parent !== null && Object.hasOwn(parent, key) ? Reflect.get(parent, key) : undefined;

/** `pathTo` would cut a file's path off at its first slash. */
const shownPathTo: typeof pathTo = (parent, key) =>
  parent === "app.files" ? `${parent}[${JSON.stringify(key)}]` : pathTo(parent, key);

function differences(path: string, values: Values, join = pathTo): [path: string, before: unknown, after: unknown][] {
  const [before, after, ...shown] = values;
  if (isDeepStrictEqual(before, after)) return [];
  const isList = Array.isArray(before) && Array.isArray(after) && before.length === after.length;
  if (!isList && !(isMapping(before ?? {}) && isMapping(after ?? {}))) return [[path, ...shown]];
  return Object.keys({ ...(before as object), ...(after as object) }).flatMap((key) =>
    differences(isList ? `${path}[${key}]` : join(path, key), values.map((value) => child(value, key)) as Values, join),
  );
}

/** The paths of the keys that differ, such as `app.env.MODE`. */
export function changedKeys(before: TenantSpec, after: TenantSpec): string[] {
  return differences("", [before, after, undefined, undefined]).map(([path]) => path);
}

/** A line for each key that differs, such as `tier: "solo" -> "pro"`. It shows no secret and no long text. */
export function describeChanges(before: TenantSpec, after: TenantSpec): string[] {
  // A secret of one spec may be plain text in the other.
  const secrets = [before, after].flatMap(secretsOf).filter(({ length }) => length >= MIN_RECOGNISABLE_LENGTH);
  const hidden = [MASK, ...secrets].map((text) => JSON.stringify(text).slice(1, -1));
  const lines = differences("", [before, after, specForReader(before), specForReader(after)], shownPathTo).map(
    ([path, ...values]) => {
      const texts = values.map((value) => JSON.stringify(value) ?? "none");
      const isShown = texts.every(
        (text) => text.length <= LONGEST_VALUE && !hidden.some((each) => text.includes(each)),
      );
      if (isShown) return `${path}: ${texts.join(" -> ")}`;
      return `${path}: ${values[0] === undefined ? "added" : values[1] === undefined ? "removed" : "changed"}`;
    },
  );
  return lines.length > MAX_CHANGES
    ? [...lines.slice(0, MAX_CHANGES), `and ${lines.length - MAX_CHANGES} more`]
    : lines;
}
