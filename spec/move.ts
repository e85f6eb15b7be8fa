/* A move of some of a tenant's servers, as its stack keeps it. It holds no secret. */
import type { Defaulted } from "./defaults";
import type { ServerPlacement } from "./placement";
import type { TenantSpec } from "./types";

export interface ServerMove {
  label: string;
  from: ServerPlacement;
  to: ServerPlacement;
}

/**
 * Up to `switching` the stack has the old spec, and the move can be abandoned. From `committed` on it has the new one.
 * In `switching`, only the old server knows which app takes the writes.
 */
export type MoveStage = "building" | "switching" | "abandoning" | "committed" | "draining" | "deleting";

export interface Move {
  stage: MoveStage;
  /** In ISO 8601. */
  startedAt: string;
  servers: ServerMove[];
}

export interface ShownMove extends Move {
  /** The instances that are billed beside the tenant's own: the new ones until the commit, and then the old ones. */
  extraInstances: { cloud: string; id: string }[];
}

export interface StoredMove extends Move {
  /** The keys that the new spec leaves out. */
  defaulted: Defaulted;
  /** Where the backup goes, if a call has named that. An address holds no credentials. */
  repository?: string;
  /** The longest for which a resolver may keep an old address. From `committed` on. */
  ttlSeconds?: number;
  /** When the name servers were seen to give no old address, in ISO 8601. From `draining` on. */
  pointedAt?: string;
}

export const isCommitted = ({ stage }: Move): boolean => ["committed", "draining", "deleting"].includes(stage);

/** A server's label stays with the one that the spec describes. The other goes by one of these, which no spec can give. */
export const newLabel = (label: string): string => `${label}.new`;
export const oldLabel = (label: string): string => `${label}.old`;
export const isPassingLabel = (label: string): boolean => label.includes(".");

export function withPlacements(spec: TenantSpec, moves: readonly Pick<ServerMove, "label" | "to">[]): TenantSpec {
  const servers = spec.servers.map((server) => {
    const to = moves.find(({ label }) => label === server.label)?.to;
    return to ? { ...server, cloud: to.cloud, region: to.region, plan: to.plan, image: to.image } : server;
  });
  return { ...spec, servers } as TenantSpec;
}

export function describePlacement({ cloud, region, plan, image }: ServerPlacement): string {
  return `${cloud} ${region}, ${plan}, ${image}`;
}

/** What to tell whoever meets a move that is not over. */
export function unfinishedMove(slug: string, move: Move): string {
  const [finish, abandon] = ["finish", "abandon"].map((flag) => `\`hiveforge move ${slug} --${flag}\``);
  const way = isCommitted(move)
    ? `The new server has the tenant, so only ${finish} ends it.`
    : `Run ${finish} or ${abandon}.`;
  return move.stage === "abandoning"
    ? `A move of ${slug} is being abandoned, and its new server may still be billed. Run ${abandon}.`
    : `A move of ${slug} is not finished, and two servers may be billed for one. ${way}`;
}
