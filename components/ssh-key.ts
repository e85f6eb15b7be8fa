import * as pulumi from "@pulumi/pulumi";
import { RandomBytes, RandomPassword } from "@pulumi/random";
import { type KeyPair, keyPairFromSeed, seedFromPassword } from "../core/key-pair";
import { declareDynamic } from "./dynamic/declare";
import { sshKeyName } from "./resource-names";

const PASSWORD_LENGTH = 64;

/** The seed of the tenant's SSH key. A `RandomPassword` holds it, since a `RandomBytes` shows its value as its id. */
export function declareSeed(tenant: string, parent: pulumi.Resource): pulumi.Output<string> {
  const args = { length: PASSWORD_LENGTH, special: false };
  return new RandomPassword(sshKeyName(tenant), args, { parent }).result.apply(seedFromPassword);
}

/**
 * The keys that are no longer the tenant's, but may be the only ones that a server accepts.
 * @param hasExposedKey Whether the stack is one of release 0.1.0, whose key came from a `RandomBytes`. Declaring that
 * resource is the only way for a program to read it.
 */
export function declareRetiredKeys(
  tenant: string,
  parent: pulumi.Resource,
  hasExposedKey: pulumi.Output<boolean | undefined>,
): pulumi.Output<KeyPair[]> {
  const { seeds } = declareDynamic("RetiredKeys", tenant, {}, { parent, additionalSecretOutputs: ["seeds"] });
  const exposed = hasExposedKey.apply((has) =>
    has ? [new RandomBytes(sshKeyName(tenant), { length: 32 }, { parent }).base64] : [],
  );
  return pulumi
    .all([seeds, pulumi.output(exposed)])
    .apply(([rotated = [], old]) => [...rotated, ...old].map((seed) => keyPairFromSeed(Buffer.from(seed, "base64"))));
}
