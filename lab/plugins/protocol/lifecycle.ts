/** The rules that every resource follows for checks, diffs, previews and secrets. */
import { isDeepStrictEqual } from "node:util";
import { mapValues } from "../../../core/data";
import { changesBetween, type Change } from "./diff";
import type { ResourceType } from "./types";
import { holdsSecret, isObject, plain, secret, UNKNOWN, withoutNulls, type Props } from "./values";

export interface Failure {
  property: string;
  reason: string;
}

export function failuresOf(type: ResourceType, inputs: Props): Failure[] {
  const given = plain(inputs);
  const isUnknown = (path: PropertyKey[]): boolean =>
    path.reduce<unknown>((value, part) => (isObject(value) ? value[String(part)] : value), given) === UNKNOWN;
  return (type.inputs.safeParse(given).error?.issues ?? [])
    .filter(({ path }) => !isUnknown(path))
    .map(({ code, path, message }) => ({
      property: String(path[0] ?? ""),
      reason:
        (path.length > 1 ? `${path.join(".")}: ` : "") +
        message +
        (code === "unrecognized_keys" ? " (not an input, or not one that the lab's stand-in has)" : ""),
    }));
}

export function markSecrets(type: ResourceType, props: Props): Props {
  return mapValues(withoutNulls(props), (value, key) => (type.secrets?.includes(key) ? secret(value) : value));
}

export function diffOf(type: ResourceType, olds: Props, news: Props): Change[] {
  const complete = (props: Props): Props => ({ ...type.implied, ...withoutNulls(props) });
  const changes = changesBetween(complete(olds), complete(news));
  if (type.secrecyIsChange) return changes;
  const changed = changesBetween(complete(plain(olds)), complete(plain(news))).map(({ key }) => key);
  return changes.filter(({ key }) => changed.includes(key));
}

/** The inputs as they are in the cloud, as far as the state knows, and as an update would leave them. */
export function plannedChange(
  type: ResourceType,
  { state, oldInputs, inputs, ignored }: { state: Props; oldInputs: Props; inputs: Props; ignored: string[] },
): [olds: Props, news: Props] {
  const [olds, news] = [{ ...oldInputs }, { ...inputs }];
  // Parsed, so that an id given as text matches the number that the cloud reports.
  const asked = type.inputs.safeParse(plain(inputs)).data ?? {};
  for (const key of type.readBack ?? []) {
    olds[key] = isDeepStrictEqual(asked[key], state[key]) ? inputs[key] : state[key];
    if (ignored.includes(key) || (news[key] === undefined && type.computed.includes(key))) news[key] = state[key];
  }
  return [olds, news];
}

/** Lays fresh values over known ones. Whatever was secret stays so. */
function overlay(known: Props, fresh: Props): Props {
  const before = plain(known);
  const kept = mapValues(fresh, (value, key) => {
    if (isDeepStrictEqual(value, before[key])) return known[key];
    return value !== undefined && value !== null && holdsSecret(known[key]) ? secret(value) : value;
  });
  return withoutNulls({ ...known, ...kept });
}

/** A resource's state is its inputs and, over them, what the provider found out. */
export function stateOf(type: ResourceType, inputs: Props, outputs: Props): Props {
  return markSecrets(type, overlay({ ...type.implied, ...inputs }, outputs));
}

export function unknowns(keys: string[]): Props {
  return Object.fromEntries(keys.map((key) => [key, UNKNOWN]));
}

/** The state without the old inputs, so that an input which was dropped does not linger in it. */
export function outputsIn(state: Props, oldInputs: Props): Props {
  return Object.fromEntries(Object.entries(state).filter(([key]) => !(key in oldInputs)));
}

/** Brings what has drifted into the inputs, so that the next update puts it right. */
export function refreshedInputs(type: ResourceType, inputs: Props, outputs: Props): Props {
  // Parsed, so that an id given as text matches the number that the cloud reports.
  const asked = type.inputs.safeParse(plain(inputs)).data ?? plain(inputs);
  const drifted = Object.entries(outputs).filter(([key, now]) => key in inputs && !isDeepStrictEqual(now, asked[key]));
  return overlay(inputs, Object.fromEntries(drifted));
}
