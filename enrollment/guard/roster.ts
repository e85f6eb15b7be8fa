/** What a guard needs to know of the nodes. It holds no secret, only their digests. */
import { z } from "zod";
import { parseObject } from "../../core/data";
import type { Organisation } from "../organisation/record";
import { hashOf, isLive, listNodes, NODE_NAME, type NodeRecord } from "../state";
import { isAdminRemoved } from "../state/admins";

const rosterForm = z.object({
  version: z.literal(1),
  organisation: z.string(),
  /** Of the organisation's record. */
  revision: z.int(),
  nodes: z.array(
    z.object({
      id: z.string(),
      name: z.string().regex(NODE_NAME),
      secretHash: z.string().regex(/^[\da-f]{64}$/),
      /** For a pending node. */
      expiresAt: z.iso.datetime().optional(),
    }),
  ),
});

export type Roster = z.infer<typeof rosterForm>;

/**
 * The pending and confirmed nodes in the gateway's state, which may not have heard yet that an admin was removed.
 * @param ownId The id of this machine's own node. It counts as confirmed, since it holds the state.
 */
export function membersOf({ admins }: Organisation, folder: string, ownId: string): NodeRecord[] {
  return listNodes(folder).flatMap((node): NodeRecord[] => {
    if (node.id === ownId && node.status !== "revoked") return [{ ...node, status: "confirmed" }];
    return isLive(node) && !(node.status === "pending" && isAdminRemoved(node, admins)) ? [node] : [];
  });
}

export function rosterOf({ id, revision }: Organisation, members: readonly NodeRecord[]): Roster {
  const nodes = members.map(({ id, name, prebootSecretHash, status, expiresAt }) => ({
    id,
    name,
    secretHash: prebootSecretHash,
    ...(status === "pending" && { expiresAt }),
  }));
  return { version: 1, organisation: id, revision, nodes };
}

export function parseRoster(text: string, organisation: string): Roster | undefined {
  const roster = rosterForm.safeParse(parseObject(text)).data;
  return roster?.organisation === organisation ? roster : undefined;
}

/**
 * The name of the node whose `preboot_secret` an Authorization header bears.
 * It throws for a pending node whose time is up, since only a newer roster tells whether it confirmed or expired.
 */
export function bearerIn({ nodes }: Roster, authorization: string, now = Date.now()): string | undefined {
  const secret = /^Bearer ([\da-f]{64})$/.exec(authorization)?.[1];
  const hash = secret && hashOf(secret);
  const node = nodes.find(({ secretHash }) => secretHash === hash);
  if (!node?.expiresAt || Date.parse(node.expiresAt) > now) return node?.name;
  throw new Error(`no news has come of whether ${node.name} confirmed in time`);
}
