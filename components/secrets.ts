import * as pulumi from "@pulumi/pulumi";
import { RandomPassword } from "@pulumi/random";
import type { SecretValues } from "../remote/keyring";
import { type GeneratedSecret, secretName } from "./names";

/**
 * Made once. All of them are made even where the spec gives its own, so that taking that out again brings back the
 * same generated value.
 */
export function declareSecrets(tenant: string, options: pulumi.CustomResourceOptions): pulumi.Output<SecretValues> {
  const password = (secret: GeneratedSecret, length: number): pulumi.Output<string> =>
    new RandomPassword(secretName(tenant, secret), { length, special: false }, options).result;
  return pulumi.output({
    serverSecret: password("serverSecret", 48),
    registryPassword: password("registryPassword", 32),
    appSecretKey: password("appSecretKey", 48),
    adminPassword: password("adminPassword", 24),
  });
}
