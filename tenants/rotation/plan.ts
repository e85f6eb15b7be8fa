/* Which of a tenant's secrets a rotation replaces. */
import { GENERATED, type GeneratedSecret } from "../../components/resource-names";
import { InputError } from "../../core/errors";
import { isCtfd } from "../../host/app/definition";
import { isGiven } from "../../host/keyring";
import { holderOf } from "../../spec/hostnames";
import type { TenantSpec } from "../../spec/types";
import { ROTATABLE, type RotatableSecret, SECRET_CHOICES } from "./names";
import type { RotationPlan } from "./result";

/** Takes names, lists with commas and `all`. @param path The flag or key that a refusal names. */
export function readSecrets(given: string | readonly string[] | undefined, path: string): RotatableSecret[] {
  const names = [given ?? []].flat().flatMap((each) => `${each}`.toLowerCase().match(/[^\s,]+/g) ?? []);
  const unknown = names.find((name) => !SECRET_CHOICES.some((choice) => choice === name));
  if (names.length === 0 || unknown) {
    const which = unknown ? ` "${unknown.slice(0, 40)}" is none of them.` : "";
    throw InputError.at(path, `must be one of: ${SECRET_CHOICES.join(", ")}.${which}`);
  }
  return ROTATABLE.filter((secret) => names.includes(secret) || names.includes("all"));
}

export const generatedAs = (secret: RotatableSecret): GeneratedSecret | undefined =>
  (Object.keys(GENERATED) as GeneratedSecret[]).find((key) => GENERATED[key] === secret);

function whyUnused(spec: TenantSpec, secret: RotatableSecret): string | undefined {
  if (secret === "ssh-key") return undefined;
  const service = secret === "vpn-key" ? "vpn" : secret === "registry-password" ? "registry" : "app";
  if (!holderOf(spec, service)) return `${spec.slug} runs no ${service}, so nothing uses this value.`;
  if (secret === "admin-password" && !isCtfd(spec.app)) {
    return `${spec.slug} runs an app of its own, whose admin hiveforge does not set. Change the password in that app.`;
  }
  return undefined;
}

/** Why a new value would change nothing, if it would. */
export function whyNotRotatable(spec: TenantSpec, secret: RotatableSecret): string | undefined {
  const key = generatedAs(secret);
  if (key && isGiven(spec, key)) return `The spec gives this value. Edit \`${key}\` there, and run \`hiveforge up\`.`;
  return whyUnused(spec, secret);
}

/** It passes over what the tenant does not use. */
export function planRotation(spec: TenantSpec, secrets: readonly RotatableSecret[]): RotationPlan {
  const plan: RotationPlan = { rotated: [], kept: [] };
  for (const secret of secrets.filter((each) => !whyUnused(spec, each))) {
    const reason = whyNotRotatable(spec, secret);
    if (reason) plan.kept.push({ secret, reason });
    else plan.rotated.push(secret);
  }
  return plan;
}

/** @throws InputError if none of the secrets can be replaced. */
export function requireRotatable(spec: TenantSpec, secrets: readonly RotatableSecret[]): RotationPlan {
  const plan = planRotation(spec, secrets);
  if (plan.rotated.length > 0) return plan;
  throw new InputError(secrets.map((path) => ({ path, message: `${whyNotRotatable(spec, path)}` })));
}
