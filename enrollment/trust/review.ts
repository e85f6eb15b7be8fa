import type { Environment } from "../../core/home";
import type { Organisation } from "../organisation/record";
import { stateFolder } from "../paths";
import { adminDigestOf, isAdminRemoved } from "../state/admins";
import { listNodes } from "../state/read";
import type { NodeRecord } from "../state/records";
import { isOnOldAuthority } from "./renewals";

export interface ReviewedNode extends NodeRecord {
  /** The admin who admitted it has been removed. */
  adminRemoved: boolean;
  /** It is a member, and has not yet said that it trusts the CA in use and no earlier one. */
  oldCa: boolean;
}

/** This machine's nodes, with what the removal of admins has left to look at. */
export function reviewNodes(env: Environment, organisation: Organisation): ReviewedNode[] {
  const folder = stateFolder(env, organisation);
  return listNodes(folder).map((node) => ({
    ...node,
    adminRemoved: isAdminRemoved({ adminDigest: adminDigestThen(node, organisation), ...node }, organisation.admins),
    oldCa: isOnOldAuthority(folder, node, organisation.caCertificate),
  }));
}

/** Release 0.1.0 stored only the admin's name, which another token may have been given since. */
export function adminDigestThen({ admin, enrolledAt }: NodeRecord, { revisions }: Organisation): string | undefined {
  const earlier = revisions.filter(({ record }) => record.at <= enrolledAt).flatMap(({ record }) => record.admins);
  const then = earlier.findLast(({ name }) => name === admin);
  return then && adminDigestOf(then);
}
