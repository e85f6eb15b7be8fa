import { mapValues } from "../../../core/data";

/** Property values as the engine sends them: JSON, with markers for secrets and for values not known yet. */

export type Props = Record<string, unknown>;

const SIGNATURE_KEY = "4dabf18193072939515e22adb298388d";
const SECRET_SIGNATURE = "1b47061264138c4ac30d75fd1eb44270";

export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function isObject(value: unknown): value is Props {
  return typeof value === "object" && value !== null;
}

export function isSecret(value: unknown): value is { value: unknown } {
  return isObject(value) && value[SIGNATURE_KEY] === SECRET_SIGNATURE;
}

export function secret(value: unknown): unknown {
  return isSecret(value) ? value : { [SIGNATURE_KEY]: SECRET_SIGNATURE, value };
}

export function holdsSecret(value: unknown): boolean {
  return isSecret(value) || (isObject(value) && Object.values(value).some(holdsSecret));
}

export function holdsUnknown(value: unknown): boolean {
  return value === UNKNOWN || (isObject(value) && Object.values(value).some(holdsUnknown));
}

export function withoutNulls(props: Props): Props {
  return Object.fromEntries(Object.entries(props).filter(([, value]) => value !== undefined && value !== null));
}

function reveal(value: unknown): unknown {
  if (isSecret(value)) return reveal(value.value);
  if (Array.isArray(value)) return value.map(reveal);
  return isObject(value) ? plain(value) : value;
}

/** Unwraps every secret and drops absent keys, at any depth. */
export function plain(props: Props): Props {
  return withoutNulls(mapValues(props, reveal));
}
