/* What a rollout of new secrets keeps of each tenant. These functions change what they are given. */
import { InputError } from "../../core/errors";
import type { TenantSpec } from "../../spec/types";
import type { RotatableSecret } from "../rotation/names";
import { planRotation, readSecrets } from "../rotation/plan";
import type { Rotation } from "../rotation/result";
import type { RolloutAction } from "./types";
import type { Member } from "./waves";

/** @throws InputError unless secrets are named for a rotation, and for nothing else. */
export function secretsFor(
  action: RolloutAction | undefined,
  secrets: readonly string[] | undefined,
): RotatableSecret[] | undefined {
  if (action === "rotate") return readSecrets(secrets, "secrets");
  if (secrets) throw InputError.at("secrets", 'goes only with the action "rotate". Set that, or remove this.');
  return undefined;
}

/** Notes what a tenant has to replace, before anything else skips it. Answers with the reason to skip it, if it has none. */
export function expectRotation(
  member: Member,
  spec: TenantSpec,
  secrets: readonly RotatableSecret[],
): string | undefined {
  const { rotated, kept } = planRotation(spec, secrets);
  member.oldSecrets = rotated;
  member.givenSecrets = kept.map(({ secret }) => secret);
  member.changes = rotated.length > 0 ? [`replaces ${rotated.join(", ")}`] : [];
  return rotated.length > 0 ? undefined : "It has no generated value of these.";
}

/** After a run that passed. One that failed may have left the old secrets in force on a server. */
export function noteRotation(member: Member, { kept, vpn }: Rotation): void {
  Object.assign(member, { oldSecrets: [], givenSecrets: kept.map(({ secret }) => secret), vpn });
}
