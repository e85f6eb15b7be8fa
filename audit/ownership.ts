import { firstRecord } from "./anchor";
import { type Chain, claimsOf } from "./chain";
import { AuditError, BRING_THE_KEY } from "./errors";
import { type Snapshot, sampleOf } from "./snapshot";

function keyWasChanged({ name }: Snapshot, chain: Chain, keyId: string): AuditError {
  const finding = `The audit log ${name} has gone on under a new key (${keyId}; this one is ${chain.keyId}).`;
  return new AuditError("wrong-key", `${finding} ${BRING_THE_KEY}`);
}

/**
 * Says why a log is not this chain's, if it is not. One signature that holds anywhere proves the key and the tenant,
 * and that is what tells an edited record from a wrong key.
 */
export async function ownershipError(chain: Chain, snapshot: Snapshot): Promise<AuditError | undefined> {
  if (chain.openCheckpoint(snapshot.checkpoint)) return undefined;
  const sample = await sampleOf(snapshot);
  const { keyId, tenant: checkpointTenant } = claimsOf(snapshot.checkpoint);
  if (sample.some((line) => chain.open(line))) {
    if (!keyId || chain.hasHadKey(keyId) || (await firstRecord(chain, snapshot.newestFirst()))) return undefined;
    return keyWasChanged(snapshot, chain, keyId);
  }

  const tenant = checkpointTenant ?? sample.map((line) => claimsOf(line).tenant).find(Boolean);
  if (tenant === undefined) return undefined;
  if (tenant !== chain.tenant) {
    return new AuditError(
      "wrong-tenant",
      `The audit log ${snapshot.name} belongs to tenant "${tenant}", not "${chain.tenant}". ` +
        "Give each tenant a log of its own: change or drop --audit-log or HIVEFORGE_AUDIT_LOG.",
    );
  }
  if (keyId === chain.keyId) return undefined;
  const finding = keyId
    ? `was made with another key (${keyId}; this one is ${chain.keyId})`
    : `has no checkpoint to name its key, and this key (${chain.keyId}) fits none of its records`;
  const earlier = `A copy from before that takes the old key, which is in audit.key.retired-${keyId ?? "ID"}.`;
  return new AuditError("wrong-key", `The audit log ${snapshot.name} ${finding}. ${BRING_THE_KEY} ${earlier}`);
}
