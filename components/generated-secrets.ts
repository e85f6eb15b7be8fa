import * as pulumi from "@pulumi/pulumi";
import { RandomPassword } from "@pulumi/random";
import type { SecretValues } from "../host/keyring";
import type { TenantSpec } from "../spec/types";
import { type GeneratedSecret, secretName } from "./resource-names";

/**
 * Made once, and even where the spec gives its own: taking a mistaken `serverSecret` out again brings back every team's
 * flags. The registry's password is made anew instead, since the spec may have replaced one that had leaked.
 */
export function declareSecrets(
  tenant: string,
  spec: Pick<TenantSpec, "registryPassword">,
  options: pulumi.CustomResourceOptions,
): pulumi.Output<SecretValues> {
  const password = (secret: GeneratedSecret, length: number, keepers?: Record<string, string>): pulumi.Output<string> =>
    new RandomPassword(secretName(tenant, secret), { length, special: false, keepers }, options).result;
  return pulumi.output({
    serverSecret: password("serverSecret", 48),
    registryPassword: password("registryPassword", 32, spec.registryPassword ? { given: "true" } : undefined),
    appSecretKey: password("appSecretKey", 48),
    adminPassword: password("adminPassword", 24),
  });
}
