import * as cloudflare from "@pulumi/cloudflare";
import * as pulumi from "@pulumi/pulumi";
import { CLOUDFLARE_TOKEN, CloudflareApi, type RecordReply } from "../remote/cloudflare";
import type { DnsRecord } from "../remote/dns";
import { ownerComment, ownerOf, withMark } from "../remote/record-mark";
import { bestZone, noZoneMessage, zonesAround } from "../remote/zones";
import { domainOf, hostOf, namesOf } from "../spec/hostnames";
import { runs } from "../spec/roles";
import { type TenantContext, refuse, underMocks } from "./context";
import { ZONE_VARIABLE, isManagedRun } from "./dynamic/handler";
import type { Machine } from "./machines";
import { recordName } from "./names";
import { ignoringSettingsIf, settingsOf } from "./record-settings";

export interface TenantZone {
  id: string;
  /** What is under the tenant's domain now. */
  records: RecordReply[];
}

type ZoneContext = Pick<TenantContext, "shape" | "options">;

async function zoneIdOf({ shape, options }: ZoneContext): Promise<string> {
  if (isManagedRun() && process.env[ZONE_VARIABLE]) return process.env[ZONE_VARIABLE];
  const zones = await zonesAround(
    shape.baseDomain,
    async (name) => (await cloudflare.getZones({ name }, { parent: options.parent })).results,
  );
  return bestZone(zones)?.id ?? refuse(`baseDomain: ${noZoneMessage(shape.baseDomain)}`);
}

/** With the token and the address that Cloudflare's default provider uses. */
function apiOfStack(): CloudflareApi | undefined {
  const config = pulumi.runtime.allConfig();
  return CloudflareApi.from({
    [CLOUDFLARE_TOKEN]: config["cloudflare:apiToken"] ?? process.env[CLOUDFLARE_TOKEN],
    CLOUDFLARE_BASE_URL: config["cloudflare:baseUrl"] ?? process.env.CLOUDFLARE_BASE_URL,
  });
}

/** The zone that holds the base domain, or undefined with `dns: manual`. The charter decides whether it will do. */
export async function findZone(context: ZoneContext): Promise<TenantZone | undefined> {
  if (context.shape.dns === "manual") return undefined;
  const id = await zoneIdOf(context);
  const api = underMocks() ? undefined : apiOfStack();
  return { id, records: (await api?.recordsUnder(id, context.shape).catch(refuse)) ?? [] };
}

function declareRecord(
  context: TenantContext,
  zone: Promise<TenantZone | undefined>,
  wanted: Omit<DnsRecord, "content" | "proxied"> & { content: pulumi.Input<string> },
  isVpn: boolean,
): pulumi.Output<DnsRecord> {
  const { name, type } = wanted;
  const live = zone.then((found) => {
    const alike = found?.records.filter((record) => record.name === name && record.type === type) ?? [];
    return alike.find((record) => ownerOf(record).tenantId) ?? alike[0];
  });
  const settings = pulumi.output(live.then((found) => settingsOf(found, isVpn)));
  const comment = pulumi
    .all([context.id, context.installation, live.then((found) => found?.comment ?? "")])
    .apply(([id, installation, text]) => withMark(text, ownerComment(id, installation)));
  let isUpToDate = false;
  const content = pulumi.output({ content: wanted.content, comment, settings }).apply(async (known) => {
    const found = await live;
    isUpToDate =
      found?.content === known.content &&
      found.comment === known.comment &&
      Boolean(found.proxied) === known.settings.proxied;
    return known.content;
  });
  const { id } = new cloudflare.DnsRecord(
    recordName(context.name, domainOf(context.shape), name, type),
    {
      name,
      type,
      content,
      comment,
      zoneId: zone.then((found) => `${found?.id}`),
      ttl: settings.ttl,
      proxied: settings.proxied,
      tags: settings.apply((known) => known.tags),
      settings: settings.apply((known) => known.settings),
      privateRouting: settings.apply((known) => known.privateRouting),
    },
    { ...context.options, transforms: underMocks() ? [] : [ignoringSettingsIf(() => isUpToDate)] },
  );
  return pulumi
    .output({ wanted, proxied: settings.proxied, id })
    .apply((known): DnsRecord => (known.proxied ? { ...known.wanted, proxied: true } : known.wanted));
}

/** The records that point at a machine. The Output resolves once those that hiveforge manages have been made. */
export function declareRecords(
  context: TenantContext,
  zone: Promise<TenantZone | undefined>,
  { server, addresses }: Machine,
): pulumi.Output<DnsRecord[]> {
  const { shape } = context;
  const wanted = namesOf(shape, server).flatMap((name) => addresses.map((address) => ({ name, ...address })));
  if (shape.dns === "manual") return pulumi.output(wanted);
  const vpnName = runs(server.role, "vpn") ? hostOf(shape, server, "vpn") : undefined;
  return pulumi.all(wanted.map((record) => declareRecord(context, zone, record, record.name === vpnName)));
}
