import { isDeepStrictEqual } from "node:util";
import { type Mapping, isMapping, mapStrings } from "../../core/data";
import { MASK } from "../../core/secret";
import { MIN_RECOGNISABLE_LENGTH, maskSpec, secretsOf } from "../../spec/mask";
import type { TenantSpec } from "../../spec/types";
import type { SpecChange } from "./views";

const MAX_SHOWN_LENGTH = 2000;

/** The real value decides whether there is a change, and the masked one is shown. */
interface Side {
  real: unknown;
  masked: unknown;
}

function sideOf(spec: TenantSpec): Side {
  const byLabel = (each: TenantSpec): Mapping => ({
    ...each,
    servers: Object.fromEntries(each.servers.map((server) => [server.label, server])),
  });
  return { real: byLabel(spec), masked: byLabel(maskSpec(spec)) };
}

function inside({ real, masked }: Side, key: string): Side {
  const at = (value: unknown): unknown => (isMapping(value) && Object.hasOwn(value, key) ? value[key] : undefined);
  return { real: at(real), masked: at(masked) };
}

/** Each key that differs. A secret that is replaced is listed, masked on both sides. */
export function specChanges(before: TenantSpec, after: TenantSpec): SpecChange[] {
  // A value may be a secret in only one of the two.
  const secrets = [...secretsOf(before), ...secretsOf(after)]
    .filter(({ length }) => length >= MIN_RECOGNISABLE_LENGTH)
    .sort((one, other) => other.length - one.length);
  const scrub = (text: string): string => secrets.reduce((rest, secret) => rest.replaceAll(secret, MASK), text);
  const shown = ({ masked }: Side): string | null => {
    if (masked === undefined) return null;
    const json = JSON.stringify(mapStrings(masked, scrub));
    return json.length > MAX_SHOWN_LENGTH ? `${json.slice(0, MAX_SHOWN_LENGTH)}…` : json;
  };
  const compare = (path: string, old: Side, now: Side): SpecChange[] => {
    if (isDeepStrictEqual(old.real, now.real)) return [];
    if (!isMapping(old.masked) || !isMapping(now.masked)) return [{ path, before: shown(old), after: shown(now) }];
    return Object.keys({ ...old.masked, ...now.masked }).flatMap((key) => {
      const inner = path === "servers" || /[./]/.test(key) ? `${path}[${key}]` : path ? `${path}.${key}` : key;
      return compare(inner, inside(old, key), inside(now, key));
    });
  };
  // As it would be stored, so that a key without a value is no change.
  const stored = (spec: TenantSpec): Side => sideOf(JSON.parse(JSON.stringify(spec)) as TenantSpec);
  return compare("", stored(before), stored(after));
}
