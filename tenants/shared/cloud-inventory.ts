import { CLOUDS, clientOf, cloudsOf, createdServers } from "../../clouds";
import { CLOUDFLARE_TOKEN, CloudflareApi } from "../../clouds/dns/cloudflare";
import type { Owned } from "../../clouds/owned";
import { type Problem, messageOf, throwIfAborted } from "../../core/errors";
import type { Environment } from "../../core/home";
import type { CloudName, TenantSpec } from "../../spec/types";
import type { TenantState, Tracked } from "../stack/state";
import type { Leftover } from "../types";

export type Service = CloudName | "cloudflare";

/** The APIs that a spec needs, and those in which the stack still has something. */
export function servicesInUse(spec: TenantSpec | undefined, state: TenantState): Service[] {
  const wanted: Service[] = spec
    ? [...(spec.dns === "cloudflare" ? ["cloudflare" as const] : []), ...cloudsOf(spec)]
    : [];
  return [...new Set([...wanted, ...[...state.incoming, ...state.tracked].map(({ cloud }) => cloud as Service)])];
}

export function missingTokens(services: readonly Service[], env: Environment): Problem[] {
  return services.flatMap((service) => {
    if (service === "cloudflare") {
      const message = "Set it to a Cloudflare token with Zone:Read and DNS:Edit on the zone, or use `dns: manual`.";
      return env[CLOUDFLARE_TOKEN] ? [] : [{ path: CLOUDFLARE_TOKEN, message }];
    }
    const cloud = CLOUDS[service];
    const message = `Set it to a ${cloud.title} token that can create servers and firewalls. --lab and --dry-run need none.`;
    return clientOf(cloud, env) ? [] : [{ path: cloud.tokenVariables[0], message }];
  });
}

export interface Inventory {
  /** DNS records first, since a name must not outlive its address. */
  owned: Owned[];
  /** What carries the tenant's mark under a name that is not ours, such as a clone. It is never deleted. */
  copies: Owned[];
  /** The services that could not be asked. */
  silent: { service: Service; reason: string }[];
}

/** What the clouds' own listings show as this tenant's. */
export async function takeInventory(state: TenantState, env: Environment, signal?: AbortSignal): Promise<Inventory> {
  const { spec, tenantId } = state;
  const inventory: Inventory = { owned: [], copies: [], silent: [] };
  if (!spec || !tenantId) return inventory;
  const list = async (service: Service): Promise<Owned[] | undefined> => {
    if (service === "cloudflare") return CloudflareApi.from(env, signal)?.owned(spec, tenantId);
    const client = clientOf(CLOUDS[service], env, signal);
    return client && CLOUDS[service].owned(client, tenantId);
  };
  const listings = servicesInUse(spec, state).map(async (service) => {
    const listed = await list(service).catch((error: unknown) => messageOf(error));
    if (Array.isArray(listed)) return listed;
    inventory.silent.push({ service, reason: listed ?? "no token is set" });
    return [];
  });
  const marked = (await Promise.all(listings)).flat();
  throwIfAborted(signal);
  const labels = [...createdServers(spec), ...state.incoming].flatMap((server) =>
    CLOUDS[server.cloud].labels(spec, server),
  );
  inventory.copies = without(marked, state.tracked).filter(
    ({ kind, label }) => kind !== "record" && !labels.includes(label),
  );
  inventory.owned = without(marked, inventory.copies);
  return inventory;
}

/** The items of `all` that are not among `others`. */
export function without<Item extends Leftover>(all: readonly Item[], others: readonly Leftover[]): Item[] {
  return all.filter(
    (item) => !others.some(({ cloud, kind, id }) => cloud === item.cloud && kind === item.kind && id === item.id),
  );
}

/** What the stack lists and its cloud no longer does. */
export function vanishedFrom(state: TenantState, { owned, silent }: Inventory): Tracked[] {
  return without(state.tracked, owned).filter(({ cloud }) => !silent.some(({ service }) => service === cloud));
}

export function asLeftover({ cloud, kind, id, label }: Leftover): Leftover {
  return { cloud, kind, id, label };
}
