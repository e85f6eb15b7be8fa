import { isMapping, mapValues } from "../core/data";
import { MASK } from "../core/secret";
import { isSecretName } from "./compose/file-secrets";
import { maskSpec } from "./mask";
import type { TenantSpec } from "./types";
import { valuesIn } from "./walk";

const PASSWORD_IN_URL = /(:\/\/[^\s:/@]*:)[^\s/@]+(?=@)/g;
const SETTING = /(?<![\w.-])([\w.-]+)=/g;

/** From a setting with a secret's name on, the line is masked, since it is not known where the value ends. */
function maskLine(line: string): string {
  const secret = [...line.matchAll(SETTING)].find(([, name = ""]) => isSecretName(name));
  const kept = secret ? line.slice(0, secret.index + secret[0].length) + MASK : line;
  return kept.replace(PASSWORD_IN_URL, `$1${MASK}`);
}

function maskByName(value: unknown, name = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => maskByName(item));
  if (isMapping(value)) return mapValues(value, maskByName);
  if (typeof value !== "string" && typeof value !== "number") return value;
  if (isSecretName(name)) return MASK;
  return typeof value === "string" ? value.replace(/.+/g, maskLine) : value;
}

/**
 * A spec for someone who only reads. People write passwords into `env` and compose files as plain values. An editor
 * needs those to send the spec back, and a reader does not.
 */
export function specForReader(spec: TenantSpec): TenantSpec {
  const masked = maskSpec(spec);
  for (const { key, value, set } of valuesIn(masked)) if (key.freeForm) set(maskByName(value));
  return masked;
}
