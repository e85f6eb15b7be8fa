import type { Environment } from "../../core/home";
import type { Organisation } from "../../enrollment/organisation/record";
import { fingerprintOf } from "../../enrollment/token/certificates";
import { reviewNodes } from "../../enrollment/trust/review";
import { count } from "../output/text";
import { formatSeconds } from "../seconds";

export function summaryOf({ id, name, revision, caCertificate, admins, policy, storage }: Organisation): object {
  const named = admins.map((admin) => ({ name: admin.name, fingerprint: fingerprintOf(admin.certificate) }));
  return { id, name, revision, caCertificate, admins: named, policy, storage };
}

export function organisationRows({ id, name, revision, admins, policy, storage }: Organisation): string[][] {
  const window = `${formatSeconds(policy.windowSeconds)} at most${policy.serve === "token" ? ", while the token is in" : ""}`;
  const builds = `builds, with ${count(policy.buildCertificates.length, "certificate")}`;
  return [
    ["Organisation", `${name}, revision ${revision}`],
    ["Id", id],
    ...admins.map((admin) => ["Admin", `${admin.name} ${fingerprintOf(admin.certificate)}`]),
    ["Windows", window],
    ["Cloud tokens", `${formatSeconds(policy.cloudTokenSeconds)} at most`],
    ["Signing", policy.signing === "build" ? builds : "an admin, by `hiveforge enroll sign`"],
    ["Shards", `any ${storage.needed} of ${storage.stores.length}`],
    ...storage.stores.map((store) => ["Store", store]),
  ];
}

export interface NodesToReview {
  /** The members that a removed admin admitted. They stay members until they are revoked. */
  admittedByRemoved: { name: string; admin: string }[];
  /** The members that have not yet moved to the CA in use. */
  onOldCa: string[];
  /** The pending nodes that a change has just cancelled. */
  cancelled?: string[];
}

export function nodesToReview(env: Environment, organisation: Organisation): NodesToReview {
  const nodes = reviewNodes(env, organisation);
  const admitted = nodes.filter(({ status, adminRemoved }) => status === "confirmed" && adminRemoved);
  return {
    admittedByRemoved: admitted.map(({ name, admin }) => ({ name, admin })),
    onOldCa: nodes.filter(({ oldCa }) => oldCa).map(({ name }) => name),
  };
}

export function nodeRows({ cancelled = [], admittedByRemoved, onOldCa }: NodesToReview): string[][] {
  return [
    ...cancelled.map((name) => ["Cancelled", `${name}, which was pending`]),
    ...admittedByRemoved.map(({ name, admin }) => [
      "To review",
      `${name}, a member that the removed admin ${admin} admitted`,
    ]),
    ...(onOldCa.length > 0 ? [["On an old CA", onOldCa.join(", ")]] : []),
  ];
}
