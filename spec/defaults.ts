/** A server's defaults are fixed when it is created, so a release with other defaults changes no server. */
import { PLACEMENT_KEYS, type PlacementKey } from "./clouds";
import { mergeBases } from "./extends";
import type { Origins } from "./origins";
import { type ParseOptions, parseSpec } from "./parse";
import type { TenantSpec } from "./types";

/** By a server's label, the keys that its spec leaves out. */
export type Defaulted = Record<string, PlacementKey[]>;

/** A checked spec that still knows which of its values nobody asked for. */
export interface SpecRequest {
  spec: TenantSpec;
  defaulted: Defaulted;
  /** Only for a spec that extends a file. */
  origins?: Origins;
  /** What the parser found on the disk and left out, if anything. */
  warnings?: string[];
}

/** A server of a spec or of a placement. */
export type Placed = { label: string; cloud?: string } & Partial<Record<PlacementKey, string>>;

export function parseRequest(given: unknown, options: ParseOptions = {}): SpecRequest {
  const { input, origins } = mergeBases(given, options);
  const defaulted = new Map<string, PlacementKey[]>();
  const warnings: string[] = [];
  const spec = parseSpec(input, {
    ...options,
    origins,
    onWarning: (warning) => warnings.push(warning),
    onDefaults: (label, keys) => defaulted.set(label, keys),
  });
  return {
    spec,
    defaulted: Object.fromEntries(defaulted),
    ...(origins.size > 0 && { origins }),
    ...(warnings.length > 0 && { warnings }),
  };
}

export function defaultedKeys(defaulted: Defaulted, label: string): PlacementKey[] {
  return PLACEMENT_KEYS.filter((key) => Object.hasOwn(defaulted, label) && defaulted[label]?.includes(key));
}

function sameServer(server: Placed, others: readonly Placed[]): Placed | undefined {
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

/** The spec as input again. It leaves out each default that `keepDefaults` would take from `stored` unchanged. */
export function withoutDefaults({ spec, defaulted }: SpecRequest, stored: readonly Placed[]): TenantSpec {
  const servers = spec.servers.map((server: Placed) => {
    const old = sameServer(server, stored) ?? server;
    const left: string[] = defaultedKeys(defaulted, server.label).filter((key) => old[key] === server[key]);
    return Object.fromEntries(Object.entries(server).filter(([key]) => !left.includes(key)));
  });
  return { ...spec, servers } as unknown as TenantSpec;
}
