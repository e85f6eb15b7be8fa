/* Apart from defaults.ts, so that the dynamic provider need not load the parser. */
import { PLACEMENT_KEYS, type PlacementKey } from "./clouds";

/** By a server's label, the keys that its spec leaves out. */
export type Defaulted = Record<string, PlacementKey[]>;

/** A server of a spec or of a placement. */
export type Placed = { label: string; cloud?: string } & Partial<Record<PlacementKey, string>>;

export function defaultedKeys(defaulted: Defaulted, label: string): PlacementKey[] {
  return PLACEMENT_KEYS.filter((key) => Object.hasOwn(defaulted, label) && defaulted[label]?.includes(key));
}

export function sameServer(server: Placed, others: readonly Placed[]): Placed | undefined {
  return others.find(({ label, cloud }) => label === server.label && cloud === server.cloud);
}

/** The spec or placement, with what the `existing` servers have in the place of today's defaults. */
export function keepDefaults<Tenant extends { servers: Placed[] }>(
  tenant: Tenant,
  defaulted: Defaulted,
  existing: readonly Placed[],
): Tenant {
  const servers = tenant.servers.map((server) => {
    const old = sameServer(server, existing);
    const kept = defaultedKeys(defaulted, server.label).map((key) => [key, old?.[key] ?? server[key]]);
    return { ...server, ...Object.fromEntries(kept) };
  });
  return { ...tenant, servers };
}
