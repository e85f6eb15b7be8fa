import { isMapping, mapValues } from "../core/data";
import { MASK } from "../core/secret";
import type { TenantSpec } from "./types";

/** A shorter secret, such as `1` or `true`, turns up in other text by chance. */
export const MIN_RECOGNISABLE_LENGTH = 8;

/** Every secret value in a spec, once each. An empty one hides nothing, and is left out. */
export function secretsOf(spec: TenantSpec): string[] {
  const secrets = new Set<string>();
  mapSecrets(spec, (secret) => {
    if (secret) secrets.add(secret);
    return secret;
  });
  return [...secrets];
}

/** A copy to print. A secret that the user repeats in `env`, the compose file or an overlay is masked there too. */
export function maskSpec(spec: TenantSpec): TenantSpec {
  const secrets = secretsOf(spec)
    .filter((secret) => secret.length >= MIN_RECOGNISABLE_LENGTH)
    .sort((a, b) => b.length - a.length);
  const scrub = (value: unknown): unknown => {
    if (typeof value === "string") return secrets.reduce((text, secret) => text.replaceAll(secret, MASK), value);
    if (Array.isArray(value)) return value.map(scrub);
    return isMapping(value) ? mapValues(value, scrub) : value;
  };
  const masked = mapSecrets(spec, () => MASK);
  const ownData = [masked.app.env, masked.app.compose, ...masked.servers.map(({ cloudInit }) => cloudInit.overlay)];
  for (const data of ownData) if (data) Object.assign(data, scrub(data));
  return masked;
}

/** The one list of where a spec keeps secrets. */
function mapSecrets(spec: TenantSpec, change: (secret: string) => string): TenantSpec {
  const copy = structuredClone(spec);
  const changeAt = <Key extends string>(holder: Partial<Record<Key, string>>, ...keys: Key[]): void => {
    for (const key of keys) {
      const secret = holder[key];
      if (secret !== undefined) holder[key] = change(secret);
    }
  };
  changeAt(copy, "serverSecret", "registryPassword");
  changeAt(copy.tls, "cloudflareToken");
  copy.app.secretEnv = mapValues(copy.app.secretEnv, change);
  for (const { ssh } of copy.servers) if (ssh) changeAt(ssh, "privateKey", "password");
  return copy;
}
