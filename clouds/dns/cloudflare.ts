import type { Problem } from "../../core/errors";
import type { Environment } from "../../core/home";
import { retry } from "../../core/retry";
import { delegationOf } from "../../spec/delegation";
import { domainOf, namesOf } from "../../spec/hostnames";
import type { TenantSpec } from "../../spec/types";
import { ApiClient, ApiError, isRefusedToken, mayHaveWorked, unlessMissing } from "../http";
import type { Owned } from "../owned";
import { isWithin } from "./name-servers";
import { ownerComment, ownerOf } from "./record-mark";
import { type Zone, bestZone, noZoneMessage, zonesAround } from "./zones";

interface Page<Item> {
  result: Item[];
  result_info?: { total_pages?: number };
}

export interface ZoneReply extends Zone {
  name_servers?: string[];
  vanity_name_servers?: string[] | null;
}

export interface RecordReply {
  id: string;
  name: string;
  type: string;
  content: string;
  ttl: number;
  proxied?: boolean;
  comment?: string | null;
  tags?: string[];
  settings?: { ipv4_only?: boolean; ipv6_only?: boolean };
  private_routing?: boolean;
}

export const CLOUDFLARE_TOKEN = "CLOUDFLARE_API_TOKEN";
const ADDRESS_TYPES = ["A", "AAAA", "CNAME", "NS"];

/** A token may see more zones than it may edit, and can have made nothing in those. */
function noneIfForbidden(error: unknown): RecordReply[] {
  if (error instanceof ApiError && error.status === 403) return [];
  throw error;
}

/** What hiveforge asks Cloudflare itself, apart from the records that Pulumi manages. */
export class CloudflareApi {
  private readonly client: ApiClient;

  constructor(token: string, env: Environment, signal?: AbortSignal) {
    this.client = new ApiClient(
      "Cloudflare",
      env.CLOUDFLARE_BASE_URL || "https://api.cloudflare.com/client/v4",
      token,
      signal,
    );
  }

  static from(env: Environment, signal?: AbortSignal): CloudflareApi | undefined {
    const token = env[CLOUDFLARE_TOKEN];
    return token ? new CloudflareApi(token, env, signal) : undefined;
  }

  /** Whether this token, known to the user as `setting`, reaches the zone. */
  async checkZone(baseDomain: string, setting: string): Promise<Problem[]> {
    try {
      return (await this.zoneOf(baseDomain)) ? [] : [{ path: "baseDomain", message: noZoneMessage(baseDomain) }];
    } catch (error) {
      // A token of the wrong shape is a 400.
      if (!isRefusedToken(error) && !(error instanceof ApiError && error.status === 400)) throw error;
      return [{ path: setting, message: "Cloudflare refused this token. Make one with Zone:Read and DNS:Edit." }];
    }
  }

  /**
   * Cloudflare accepts a second address for a name and splits the traffic, so no error would catch a clash.
   * @param tracked The ids of the records in the tenant's stack, which are its own whatever their comments say.
   */
  async clashes(spec: TenantSpec, tenantId: string | undefined, tracked: readonly string[] = []): Promise<Problem[]> {
    const names = new Set([domainOf(spec), ...spec.servers.flatMap((server) => namesOf(spec, server))]);
    const delegation = delegationOf(spec);
    if (delegation) names.add(delegation.name).add(delegation.target);
    const zone = await this.zoneOf(spec.baseDomain);
    const records = zone ? await this.recordsUnder(zone.id, spec) : [];
    const isOwn = (record: RecordReply): boolean =>
      tracked.includes(record.id) || (tenantId !== undefined && ownerOf(record).tenantId === tenantId);
    const reclaim =
      tenantId && tracked.length === 0
        ? ` If hiveforge made it for this tenant, put "${ownerComment(tenantId, "")}" back in its comment.`
        : "";
    return records
      .filter((record) => names.has(record.name) && ADDRESS_TYPES.includes(record.type) && !isOwn(record))
      .map(({ name, type, content }) => ({
        path: "slug",
        message: `The ${type} record ${name} (${content}) is not this tenant's, and was left as it is. Set another \`slug\`, or delete the record if it is stale.${reclaim}`,
      }));
  }

  /** A tenant's records. They may be in a zone that is no longer active, or that another has superseded. */
  async owned(spec: TenantSpec, tenantId: string): Promise<Owned[]> {
    const zones = await this.zonesOf(spec.baseDomain);
    const listings = zones.map(async (zone) => {
      const listing = this.recordsUnder(zone.id, spec);
      return (await (zone === bestZone(zones) ? listing : listing.catch(noneIfForbidden)))
        .filter((record) => ownerOf(record).tenantId === tenantId)
        .map((record) => this.asOwned(zone.id, record));
    });
    return (await Promise.all(listings)).flat();
  }

  /** An installation's records, in every zone whose records the token may read. */
  async tagged(installation: string): Promise<Owned[]> {
    const found: Owned[] = [];
    for (const zone of await this.list<{ id: string }>("/zones?per_page=50")) {
      const path = `/zones/${zone.id}/dns_records?comment.contains=${installation}&per_page=100`;
      const records = await this.list<RecordReply>(path).catch(noneIfForbidden);
      const ours = records.filter((record) => ownerOf(record).installation === installation);
      found.push(...ours.map((record) => this.asOwned(zone.id, record)));
    }
    return found;
  }

  private asOwned(zone: string, record: RecordReply): Owned {
    return {
      cloud: "cloudflare",
      kind: "record",
      id: record.id,
      label: `${record.type} ${record.name}`,
      tenantId: ownerOf(record).tenantId,
      record: { content: record.content, point: (address) => this.point(zone, record.id, address) },
      remove: () => this.client.delete(`/zones/${zone}/dns_records/${record.id}`),
    };
  }

  /** Changes a record's address and nothing else of it. */
  point(zoneId: string, id: string, address: string): Promise<void> {
    return this.client.patch(`/zones/${zoneId}/dns_records/${id}`, { content: address });
  }

  /** Changes several records in one transaction. */
  async patchAll(zoneId: string, patches: readonly (Partial<RecordReply> & { id: string })[]): Promise<void> {
    const send = (): Promise<unknown> => this.client.post(`/zones/${zoneId}/dns_records/batch`, { patches });
    await retry(send, { attempts: 4, delayMs: 500, retryIf: mayHaveWorked });
  }

  /** It takes the permission DNS:Read. Undefined if that is not told, or if the quota is the account's and not the zone's. */
  async usage(zoneId: string): Promise<{ used: number; quota: number } | undefined> {
    const reply = await this.client
      .get<{ result: { record_usage: number; record_quota: number | null } }>(`/zones/${zoneId}/dns_records/usage`)
      .catch((error: unknown) => (isRefusedToken(error) ? undefined : unlessMissing(error)));
    const { record_usage: used = 0, record_quota: quota } = reply?.body.result ?? {};
    return typeof quota === "number" ? { used, quota } : undefined;
  }

  async recordsUnder(zoneId: string, spec: Pick<TenantSpec, "slug" | "baseDomain">): Promise<RecordReply[]> {
    const domain = domainOf(spec);
    const records = await this.list<RecordReply>(`/zones/${zoneId}/dns_records?name.endswith=${domain}&per_page=100`);
    return records.filter(({ name }) => isWithin(name, domain));
  }

  /** The NS records that hand a part of the zone to other servers. */
  async delegations({ id, name }: Zone): Promise<RecordReply[]> {
    const records = await this.list<RecordReply>(`/zones/${id}/dns_records?type=NS&per_page=100`);
    return records.filter((record) => record.name !== name);
  }

  async zoneOf(baseDomain: string): Promise<ZoneReply | undefined> {
    return bestZone(await this.zonesOf(baseDomain));
  }

  private readonly zones = new Map<string, ZoneReply[]>();

  private async zonesOf(baseDomain: string): Promise<ZoneReply[]> {
    const named = (name: string): Promise<ZoneReply[]> => this.list(`/zones?name=${name}`);
    const zones = this.zones.get(baseDomain) ?? (await zonesAround(baseDomain, named));
    this.zones.set(baseDomain, zones);
    return zones;
  }

  private list<Item>(path: string): Promise<Item[]> {
    return this.client.list(path, (page: Page<Item>) => [page.result, page.result_info?.total_pages ?? 1]);
  }
}
