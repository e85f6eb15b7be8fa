import type { Problem } from "../spec/errors";
import type { Environment } from "../spec/home";
import { domainOf, namesOf } from "../spec/hostnames";
import type { TenantSpec } from "../spec/types";
import { possibleZones } from "./dns";
import { ApiClient, ApiError, isRefusedToken } from "./http";
import type { Owned } from "./owned";

interface Page<Item> {
  result: Item[];
  result_info?: { total_pages?: number };
}

interface RecordReply {
  id: string;
  name: string;
  type: string;
  content: string;
  comment?: string | null;
}

export const CLOUDFLARE_TOKEN = "CLOUDFLARE_API_TOKEN";
const ADDRESS_TYPES = ["A", "AAAA", "CNAME", "NS"];

/** Tags need a paid plan, so a record's comment says whose it is. */
export function ownerComment(tenantId: string, installation: string): string {
  return `hiveforge tenant ${tenantId}${installation ? ` of installation ${installation}` : ""}`;
}

function ownerOf({ comment }: RecordReply): { tenantId?: string; installation?: string } {
  const [, tenantId, installation] = /^hiveforge tenant (\w+)(?: of installation (\w+))?$/.exec(comment ?? "") ?? [];
  return { tenantId, installation };
}

export function noZoneMessage(baseDomain: string): string {
  return `Cloudflare has no zone for ${baseDomain} that this token can read. Add the zone, or give the token Zone:Read and DNS:Edit on it.`;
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

  /** Cloudflare accepts a second address for a name and splits the traffic, so no error would catch a clash. */
  async clashes(spec: TenantSpec, tenantId: string | undefined): Promise<Problem[]> {
    const names = new Set([domainOf(spec), ...spec.servers.flatMap((server) => namesOf(spec, server))]);
    return (await this.recordsUnder(spec))
      .filter(({ name, type }) => names.has(name) && ADDRESS_TYPES.includes(type))
      .filter((record) => tenantId === undefined || ownerOf(record).tenantId !== tenantId)
      .map(({ name, type, content }) => ({
        path: "slug",
        message: `The ${type} record ${name} (${content}) is not this tenant's, and was left as it is. Set another \`slug\`, or delete the record if it is stale.`,
      }));
  }

  async owned(spec: TenantSpec, tenantId: string): Promise<Owned[]> {
    const zone = await this.zoneOf(spec.baseDomain);
    return (await this.recordsUnder(spec))
      .filter((record) => ownerOf(record).tenantId === tenantId)
      .map((record) => this.asOwned(`${zone}`, record));
  }

  /** An installation's records, in every zone whose records the token may read. */
  async tagged(installation: string): Promise<Owned[]> {
    const found: Owned[] = [];
    for (const zone of await this.list<{ id: string }>("/zones?per_page=50")) {
      const path = `/zones/${zone.id}/dns_records?comment.endswith=${installation}&per_page=100`;
      // A token may see more zones than it may edit, and can have made nothing in those.
      const records = await this.list<RecordReply>(path).catch((error: unknown) =>
        error instanceof ApiError && error.status === 403 ? [] : Promise.reject(error),
      );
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
      remove: () => this.client.delete(`/zones/${zone}/dns_records/${record.id}`),
    };
  }

  private async recordsUnder(spec: TenantSpec): Promise<RecordReply[]> {
    const zone = await this.zoneOf(spec.baseDomain);
    return zone ? this.list(`/zones/${zone}/dns_records?name.endswith=${domainOf(spec)}&per_page=100`) : [];
  }

  private readonly zones = new Map<string, string>();

  async zoneOf(baseDomain: string): Promise<string | undefined> {
    for (const name of possibleZones(baseDomain)) {
      if (this.zones.has(baseDomain)) break;
      const [zone] = await this.list<{ id: string }>(`/zones?name=${name}`);
      if (zone) this.zones.set(baseDomain, zone.id);
    }
    return this.zones.get(baseDomain);
  }

  private list<Item>(path: string): Promise<Item[]> {
    return this.client.list(path, (page: Page<Item>) => [page.result, page.result_info?.total_pages ?? 1]);
  }
}
