import { isMapping, mapStrings, mapValues, textsIn } from "../core/data";
import { MASK } from "../core/secret";
import { secretsInFiles } from "./compose/file-secrets";
import { hasCompose } from "./compose/variables";
import type { AppSpec, TenantSpec } from "./types";
import { valuesIn } from "./walk";

/** A shorter secret, such as `1` or `true`, turns up in other text by chance. */
export const MIN_RECOGNISABLE_LENGTH = 8;

/** Every secret value in a spec, once each. An empty one hides nothing, and is left out. */
export function secretsOf(spec: TenantSpec): string[] {
  const values = valuesIn(spec).flatMap(({ key, value }) => (key.secret ? textsIn(value, "") : []));
  const inFiles = hasCompose(spec.app) ? secretsInFiles(spec.app) : [];
  return [...new Set([...values.map(([, secret]) => secret), ...inFiles].filter(Boolean))];
}

/** A copy to print. A secret that the user repeats in `env`, the compose file or an overlay is masked there too. */
export function maskSpec(spec: TenantSpec): TenantSpec {
  const secrets = secretsOf(spec)
    .filter((secret) => secret.length >= MIN_RECOGNISABLE_LENGTH)
    .sort((a, b) => b.length - a.length);
  const scrub = (value: string): string => secrets.reduce((text, secret) => text.replaceAll(secret, MASK), value);
  const masked = structuredClone(spec);
  for (const { key, value, set } of valuesIn(masked)) {
    if (key.secret) set(isMapping(value) ? mapValues(value, () => MASK) : MASK);
    else if (key.freeForm) set(mapStrings(value, scrub));
  }
  if (masked.app.files) masked.app.files = mapStrings(masked.app.files, () => MASK) as AppSpec["files"];
  return masked;
}
