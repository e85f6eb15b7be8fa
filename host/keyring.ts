import { createHmac } from "node:crypto";
import { mapValues } from "../core/data";
import { type KeyPair, keyPairFromSeed } from "../core/key-pair";
import { Secret } from "../core/secret";
import { secretsOf } from "../spec/mask";
import type { ServerSpec, TenantSpec } from "../spec/types";
import type { ServerPlan, TenantSecrets } from "./plan";

export type SecretValues = Record<keyof TenantSecrets, string>;

/** All of one tenant's secrets, given or generated. It is plain data, since Pulumi copies what passes through Outputs. */
export interface Keyring {
  secrets: SecretValues;
  /** What hiveforge logs in with. */
  sshKey: KeyPair;
  /** Keys the digests of secret files that previews show, so that they cannot be tried against guesses. */
  digestKey: string;
  /** Every value to keep out of logs. */
  values: string[];
  /** The public halves of the VPN keys that a rotation has replaced. */
  retiredVpnKeys: string[];
}

/** Whether the spec has its own value for a secret. */
export function isGiven(spec: TenantSpec, key: keyof SecretValues): boolean {
  return (key === "serverSecret" || key === "registryPassword") && spec[key] !== undefined;
}

export function keyringOf(
  spec: TenantSpec,
  generated: SecretValues,
  seedBase64: string,
  retiredVpnKeys: string[] = [],
): Keyring {
  const seed = Buffer.from(seedBase64, "base64");
  const sshKey = keyPairFromSeed(seed);
  return {
    secrets: {
      ...generated,
      serverSecret: spec.serverSecret ?? generated.serverSecret,
      registryPassword: spec.registryPassword ?? generated.registryPassword,
    },
    sshKey,
    digestKey: createHmac("sha256", seed).update("hiveforge digest v1").digest("hex"),
    values: [...secretsOf(spec), ...Object.values(generated), sshKey.privateKey],
    retiredVpnKeys,
  };
}

export function planOf(spec: TenantSpec, server: ServerSpec, keyring: Keyring, siblings: string[]): ServerPlan {
  const secrets = mapValues(keyring.secrets, (value) => new Secret(value)) as TenantSecrets;
  const { sshKey, retiredVpnKeys } = keyring;
  return { spec, server, tenantKey: sshKey.publicKey, secrets, retiredVpnKeys, siblings };
}
