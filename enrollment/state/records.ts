import { z } from "zod";
import { sha256Hex } from "../../core/digest";
import { InputError } from "../../core/errors";

/** One DNS label, since the name goes into the node's certificate. */
export const NODE_NAME = /^[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?$/;

const time = z.iso.datetime();

// Loose, so that what a later release added outlives a write by this one.
export const nodeRecord = z.looseObject({
  /** Of this enrollment. A name that enrolls again gets another. */
  id: z.string(),
  name: z.string(),
  status: z.enum(["pending", "confirmed", "expired", "revoked"]),
  proof: z.enum(["cloud-token", "admin-token"]),
  /** Who minted the cloud token, or whose token signed. */
  admin: z.string(),
  /** Of that admin's certificate. */
  adminDigest: z.string().optional(),
  /** The `id` of the cloud token that it used. */
  tokenId: z.string().optional(),
  /** What its cloud token was minted with, such as the tenant. */
  labels: z.record(z.string(), z.string()),
  /** What the node reported, or else where its request came from. */
  address: z.string(),
  sshPort: z.number(),
  /** `TYPE BASE64`. A preboot has none, so it may arrive only with the confirmation. */
  sshHostKey: z.string().optional(),
  /** PEM, for the node's Ed25519 key. */
  certificate: z.string(),
  wireguardKey: z.string(),
  tunnelAddress: z.string(),
  prebootSecretHash: z.string(),
  nonceHash: z.string(),
  enrolledAt: time,
  /** When it expires, unless it is confirmed by then. */
  expiresAt: time,
  confirmedAt: time.optional(),
  revokedAt: time.optional(),
  /** When a new CA replaced its certificate. */
  renewedAt: time.optional(),
});

export type NodeRecord = z.infer<typeof nodeRecord>;

/** What the maintainer is told. It may hear one twice, and knows it by its `id`. */
export const notice = z.looseObject({
  v: z.literal(1),
  id: z.string(),
  event: z.enum(["confirmed", "revoked"]),
  at: time,
  node: nodeRecord.pick({
    id: true,
    name: true,
    labels: true,
    address: true,
    sshPort: true,
    sshHostKey: true,
    certificate: true,
    wireguardKey: true,
    tunnelAddress: true,
  }),
});

export type Notice = z.infer<typeof notice>;

export function isLive({ status }: NodeRecord): boolean {
  return status === "pending" || status === "confirmed";
}

export function isOverdue(node: NodeRecord, now: number): boolean {
  return node.status === "pending" && Date.parse(node.expiresAt) <= now;
}

/** Every secret here is 256 random bits, so a plain digest hides it, and timing a look-up by digest tells nothing. */
export function hashOf(secret: string): string {
  return sha256Hex(secret);
}

export function checkNodeName(name: string): void {
  if (typeof name === "string" && NODE_NAME.test(name)) return;
  throw InputError.at("node", "Give a name of 1 to 63 lower-case letters, digits and inner hyphens.");
}
