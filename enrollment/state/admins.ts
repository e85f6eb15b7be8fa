import { type NodeRecord, hashOf } from "./records";

export interface NamedAdmin {
  name: string;
  /** PEM. */
  certificate: string;
}

export const adminDigestOf = ({ certificate }: NamedAdmin): string => hashOf(certificate);

/** Whether whoever admitted the node is no longer among `admins`, even if another token now has that name. */
export function isAdminRemoved(
  { admin, adminDigest }: Pick<NodeRecord, "admin" | "adminDigest">,
  admins: readonly NamedAdmin[],
): boolean {
  const current = admins.find(({ name }) => name === admin);
  return !current || (adminDigest !== undefined && adminDigest !== adminDigestOf(current));
}
