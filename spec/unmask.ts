/** Lets a spec that was shown with its secrets masked be edited and sent back. */
import { isDeepStrictEqual } from "node:util";
import { camelCase, isMapping, pathTo, textsIn } from "../core/data";
import type { Problem } from "../core/errors";
import { MASK } from "../core/secret";
import { MIN_RECOGNISABLE_LENGTH, maskSpec, secretsOf } from "./mask";
import type { TenantSpec } from "./types";

/** What one place of a spec holds, and what was shown for it. */
interface Place {
  stored: unknown;
  shown: unknown;
}

/** Below these, keys are the user's own and have one spelling. */
const OWN_KEYS = /^app\.(env|secretEnv|compose)\b/;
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
  const walk = (value: unknown, place: Place, path: string): unknown => {
    if (place === NOWHERE) return value;
    if (typeof value === "string") return unmaskText(value, place, secrets);
    if (Array.isArray(value)) return placesOf(value, place).map((each, index) => walk(value[index], each, path));
    if (!isMapping(value)) return value;
    const entries = Object.entries(value).map(([spelling, item]) => {
      const key = OWN_KEYS.test(path) ? spelling : camelCase(spelling);
      return [spelling, walk(item, inside(place, key), pathTo(path, key))];
    });
    return Object.fromEntries(entries);
  };
  return walk(input, { stored: spec, shown: maskSpec(spec) }, "");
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
  const { env, compose } = maskSpec(after).app;
  const message = `holds ${MASK} for a secret that this spec changes or drops. Give the whole value.`;
  return textsIn({ env, compose }, "app")
    .filter(([, text]) => gone.some((secret) => secret.length >= MIN_RECOGNISABLE_LENGTH && text.includes(secret)))
    .map(([path]) => ({ path, message }));
}
