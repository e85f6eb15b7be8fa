/** Lets a spec that was shown with its secrets masked be edited and sent back. */
import { isDeepStrictEqual } from "node:util";
import { camelCase, isMapping, textsIn } from "../core/data";
import type { Problem } from "../core/errors";
import { MASK } from "../core/secret";
import type { Keys } from "./key";
import { MIN_RECOGNISABLE_LENGTH, maskSpec, secretsOf } from "./mask";
import { TENANT } from "./schema";
import type { TenantSpec } from "./types";
import { valuesIn } from "./walk";

/** What one place of a spec holds, and what was shown for it. */
interface Place {
  stored: unknown;
  shown: unknown;
}

const NOWHERE: Place = { stored: undefined, shown: undefined };

function inside({ stored, shown }: Place, key: string | number): Place {
  const has = typeof stored === "object" && stored !== null && Object.hasOwn(stored, key);
  return has ? { stored: Reflect.get(stored, key), shown: Reflect.get(shown as object, key) } : NOWHERE;
}

function unmaskText(text: string, { stored, shown }: Place, secrets: readonly string[]): string {
  if (typeof stored !== "string" || typeof shown !== "string" || !text.includes(MASK)) return text;
  if (text === shown) return stored;
  // The text around a mask may be edited, as long as every mask there stood for the same secret.
  const secret = secrets.find((each) => shown.split(MASK).join(each) === stored);
  return secret !== undefined && shown.includes(MASK) ? text.split(MASK).join(secret) : text;
}

/** A list's items have no names, so an item is known by being as it was shown. */
function placesOf(items: unknown[], list: Place): Place[] {
  const places = Array.isArray(list.stored) ? list.stored.map((_, index) => inside(list, index)) : [];
  const firstEdit = items.findIndex((item, index) => !isDeepStrictEqual(item, places[index]?.shown));
  return items.map((item, index) => {
    if (firstEdit === -1 || index < firstEdit) return places[index] ?? NOWHERE;
    if (!textsIn(item, "").some(([, text]) => text.includes(MASK))) return NOWHERE;
    const [first = NOWHERE, ...alike] = places.filter(({ shown }) => isDeepStrictEqual(item, shown));
    return alike.every(({ stored }) => isDeepStrictEqual(stored, first.stored)) ? first : NOWHERE;
  });
}

/** `input` with each mask replaced by what `spec` has at that place. Any other mask stays, for `parseSpec` to refuse. */
export function unmask(input: unknown, spec: TenantSpec): unknown {
  const secrets = secretsOf(spec);
  // `keys` is undefined inside a free-form mapping, where a name has one spelling.
  const walk = (value: unknown, place: Place, keys?: Keys): unknown => {
    if (place === NOWHERE) return value;
    if (typeof value === "string") return unmaskText(value, place, secrets);
    if (Array.isArray(value)) return placesOf(value, place).map((each, index) => walk(value[index], each, keys));
    if (!isMapping(value)) return value;
    const entries = Object.entries(value).map(([spelling, item]) => {
      const name = keys ? camelCase(spelling) : spelling;
      return [spelling, walk(item, inside(place, name), keys?.[name]?.keys ?? keys?.[name]?.items)];
    });
    return Object.fromEntries(entries);
  };
  return walk(input, { stored: spec, shown: maskSpec(spec) }, TENANT);
}

/**
 * A secret that is repeated in `env` or the compose file is masked there only while it is one of the spec's secrets.
 * So an edit that changes or drops it must not keep the repeat, which would then be shown.
 */
export function exposedSecrets(input: unknown, before: TenantSpec, after: TenantSpec): Problem[] {
  const kept = new Set(secretsOf(after));
  const sent = textsIn(input, "");
  const gone = secretsOf(before).filter(
    (secret) => !kept.has(secret) && !sent.some(([, text]) => text.includes(secret)),
  );
  const message = `holds ${MASK} for a secret that this spec changes or drops. Give the whole value.`;
  return valuesIn(maskSpec(after))
    .flatMap(({ key, path, value }) => (key.freeForm ? textsIn(value, path) : []))
    .filter(([, text]) => gone.some((secret) => secret.length >= MIN_RECOGNISABLE_LENGTH && text.includes(secret)))
    .map(([path]) => ({ path, message }));
}
