/* A spare is the servers of one future tenant, in a stack of their own. See tenants/spares/. */
import type { Problem } from "../core/errors";
import type { TenantSpec } from "./types";

const PREFIX = "hiveforge-spare-";

/** In one pool. It keeps a mistyped count from ordering a fortune. */
export const MAX_SPARES = 100;

/** A spare's name is its stack's, its audit log's and its spec's slug. No tenant may have one. */
export const spareName = (id: string): string => `${PREFIX}${id}`;
export const isSpareName = (name: string): boolean => new RegExp(`^${PREFIX}[0-9a-f]{10}$`).test(name);
export const spareIdOf = (name: string): string => name.slice(PREFIX.length);

/** What a spare's accepted spec says of it. It is no secret. */
export interface StoredSpare {
  pool: string;
  /** A digest of all that a tenant's servers must share with it. */
  fit: string;
  /** In ISO 8601. */
  createdAt: string;
  /** The container images of each server, by its label. */
  images: Record<string, string[]>;
  /** At the prices that were listed when it was built. */
  monthlyCost: { totals: { amount: number; currency: string }[]; complete: boolean };
  /** The slug of the tenant that began to take it. From then on no other can, whatever becomes of that run. */
  takenBy?: string;
}

/** What the accepted spec of a tenant that took a spare says of it. */
export interface SpareOrigin {
  name: string;
  /** As they were pinned when the spare was built, by each server's `CLOUD ID`. */
  hostKeys: Record<string, string>;
}

/** Why no spare can be built for a spec. */
export function spareProblems({ enrollment, servers }: TenantSpec): Problem[] {
  if (enrollment === "required") {
    const message = "is required, so each server has to enroll at its first boot, and such a tenant takes no spare.";
    return [{ path: "enrollment", message: `${message} \`hiveforge bake\` shortens that boot.` }];
  }
  const message = "All of these exist already, and a spare is for servers that hiveforge creates.";
  return servers.some(({ ssh }) => !ssh) ? [] : [{ path: "servers", message }];
}
