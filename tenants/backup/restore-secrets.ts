import { GENERATED, type GeneratedSecret } from "../../components/resource-names";
import { type SecretValues, isGiven } from "../../host/keyring";
import type { TenantSpec } from "../../spec/types";
import { type Revocations, SECRETS } from "./revocations";

export interface SecretsPlan {
  /** What goes into the stack. */
  adopted: Partial<SecretValues>;
  /** The secrets in which the tenant goes on differing from the backup. */
  withheld: GeneratedSecret[];
  warnings: string[];
}

const FLAGS = " Teams' flags are not those of the backup.";

/**
 * Decides which of a backup's secrets a tenant gets. One that the spec overrides is not stored either: it would come
 * into use on the day that the key is taken out of the spec, however long ago it had leaked.
 */
export function planSecrets(
  spec: TenantSpec,
  present: SecretValues,
  stored: SecretValues,
  revocations: Pick<Revocations, "isSameTenant" | "secrets">,
): SecretsPlan {
  const plan: SecretsPlan = { adopted: {}, withheld: [], warnings: [] };
  for (const key of SECRETS) {
    const isRevoked = revocations.secrets.includes(key);
    if (!isGiven(spec, key) && !isRevoked && !revocations.isSameTenant) plan.adopted[key] = stored[key];
    else if (present[key] !== stored[key]) {
      const flags = key === "serverSecret" ? FLAGS : "";
      plan.withheld.push(key);
      plan.warnings.push(
        isRevoked
          ? `The backup's ${GENERATED[key]} was replaced after it was taken, so ${spec.slug} keeps the one that it has.${flags}`
          : `The spec's own ${key} overrides the one in the backup.${flags} To use the backup's, take ${key} out of the spec, run \`hiveforge up\`, and restore again.`,
      );
    }
  }
  return plan;
}
