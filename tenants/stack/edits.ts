/** The generated secrets in an exported stack. */
import { randomInt } from "node:crypto";
import { type GeneratedSecret, PASSWORD_TYPE, secretName } from "../../components/resource-names";
import { isMapping } from "../../core/data";
import type { SecretValues } from "../../host/keyring";
import { type StoredResource, type TenantState, nameOf } from "./state";

const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/** As long as the stack's first one. The value in use may be shorter: a restore can bring one that a spec gave. */
export function newPassword(state: TenantState, name: string): string {
  const length = state.find(PASSWORD_TYPE, name)?.inputs?.length;
  if (typeof length !== "number") throw new Error(`The stack has no secret named ${name}.`);
  return Array.from({ length }, () => ALPHABET[randomInt(ALPHABET.length)]).join("");
}

export function newSecret(state: TenantState, secret: GeneratedSecret): string {
  return newPassword(state, secretName(`${state.name}`, secret));
}

/** Only what is inside the output's wrapper changes, so that the engine encrypts it again. */
export function putSecret(resource: StoredResource | undefined, output: string, value: unknown): void {
  const wrapper = resource?.outputs?.[output];
  if (!isMapping(wrapper) || !("plaintext" in wrapper)) {
    throw new Error(`The stack has no secret "${output}" in ${resource ? nameOf(resource.urn) : "any resource"}.`);
  }
  wrapper.plaintext = JSON.stringify(value);
}

/** In place, so that the stack is never without a value and nothing that depends on one has to be rewired. */
export function putSecrets(resources: StoredResource[], tenant: string, values: Partial<SecretValues>): void {
  for (const [secret, value] of Object.entries(values)) {
    const name = secretName(tenant, secret as GeneratedSecret);
    const holder = resources.find(({ type, urn }) => type === PASSWORD_TYPE && nameOf(urn) === name);
    if (!holder) throw new Error(`The stack has no secret named ${name}.`);
    putSecret(holder, "result", value);
  }
}
