/** A server's defaults are fixed when it is created, so a release with other defaults changes no server. */
import type { PlacementKey } from "./clouds";
import { mergeBases } from "./extends";
import { type Defaulted, type Placed, defaultedKeys, sameServer } from "./kept-defaults";
import type { Origins } from "./origins";
import { type ParseOptions, parseSpec } from "./parse";
import type { TenantSpec } from "./types";

export { type Defaulted, type Placed, defaultedKeys, keepDefaults } from "./kept-defaults";

/** A checked spec that still knows which of its values nobody asked for. */
export interface SpecRequest {
  spec: TenantSpec;
  defaulted: Defaulted;
  /** Only for a spec that extends a file. */
  origins?: Origins;
  /** What the parser found on the disk and left out, if anything. */
  warnings?: string[];
}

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

/** The spec as input again. It leaves out each default that `keepDefaults` would take from `stored` unchanged. */
export function withoutDefaults({ spec, defaulted }: SpecRequest, stored: readonly Placed[]): TenantSpec {
  const servers = spec.servers.map((server: Placed) => {
    const old = sameServer(server, stored) ?? server;
    const left: string[] = defaultedKeys(defaulted, server.label).filter((key) => old[key] === server[key]);
    return Object.fromEntries(Object.entries(server).filter(([key]) => !left.includes(key)));
  });
  return { ...spec, servers } as unknown as TenantSpec;
}
