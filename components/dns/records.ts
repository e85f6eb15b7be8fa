import * as cloudflare from "@pulumi/cloudflare";
import * as pulumi from "@pulumi/pulumi";
import { CLOUDFLARE_TOKEN, CloudflareApi, type RecordReply } from "../../clouds/dns/cloudflare";
import type { DnsRecord } from "../../clouds/dns/name-servers";
import { manualRecordsNotice } from "../../clouds/dns/parking";
import { ownerComment, ownerOf, withMark } from "../../clouds/dns/record-mark";
import { bestZone, noZoneMessage, zonesAround } from "../../clouds/dns/zones";
import { valueOf } from "../../engine/output-value";
import { underMocks } from "../../engine/sdk-internals";
import { domainOf, hostOf, namesOf } from "../../spec/hostnames";
import { runs } from "../../spec/roles";
import { RECORD_TYPE, recordName } from "../resource-names";
import type { DeclaredServer } from "../servers";
import { type TenantContext, isRealUpdate, refuse } from "../tenant-context";
import { RecordParking } from "./record-parking";
import { ignoringSettingsIf, settingsOf } from "./record-settings";

export interface TenantZone {
  id: string;
  /** What is under the tenant's domain now. */
  records: RecordReply[];
  parking: RecordParking;
}

type ZoneContext = Pick<TenantContext, "publicSpec" | "options" | "run">;

async function zoneIdOf({ publicSpec, options, run }: ZoneContext): Promise<string> {
  if (run?.zone) return run.zone;
  const zones = await zonesAround(
    publicSpec.baseDomain,
    async (name) => (await cloudflare.getZones({ name }, { parent: options.parent })).results,
  );
  return bestZone(zones)?.id ?? refuse(`baseDomain: ${noZoneMessage(publicSpec.baseDomain)}`);
}

/** With the token and the address that the records' provider uses. */
async function apiOfStack({ options }: ZoneContext): Promise<CloudflareApi | undefined> {
  const provider = options.parent.getProvider(RECORD_TYPE) as cloudflare.Provider | undefined;
  const config = pulumi.runtime.allConfig();
  const [token, url] = provider
    ? await Promise.all([valueOf(provider.apiToken), valueOf(provider.baseUrl)])
    : [config["cloudflare:apiToken"], config["cloudflare:baseUrl"]];
  return CloudflareApi.from({
    [CLOUDFLARE_TOKEN]: token ?? process.env[CLOUDFLARE_TOKEN],
    CLOUDFLARE_BASE_URL: url ?? process.env.CLOUDFLARE_BASE_URL,
  });
}

/** The zone that holds the base domain, or undefined with `dns: manual`. Whether it will do is checked with the spec. */
export async function findZone(context: ZoneContext): Promise<TenantZone | undefined> {
  if (context.publicSpec.dns === "manual") return undefined;
  const id = await zoneIdOf(context);
  const { publicSpec } = context;
  const api = underMocks() ? undefined : await apiOfStack(context);
  const records = (await api?.recordsUnder(id, publicSpec).catch(refuse)) ?? [];
  const names = publicSpec.servers.flatMap((server) => namesOf(publicSpec, server));
  const own = records.filter((record) => ownerOf(record).tenantId || names.includes(record.name));
  return { id, records, parking: new RecordParking(isRealUpdate() ? api : undefined, id, own) };
}

/** Takes the tenant's names off the addresses of a server that is being replaced. */
export async function parkRecords(zone: Promise<TenantZone | undefined>, addresses: string[]): Promise<void> {
  const found = await zone;
  await (found ? found.parking.park(addresses) : pulumi.log.warn(manualRecordsNotice(addresses)));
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
    if (found) await (await zone)?.parking.claim(found);
    isUpToDate =
      found?.content === known.content &&
      found.comment === known.comment &&
      Boolean(found.proxied) === known.settings.proxied;
    return known.content;
  });
  const { id } = new cloudflare.DnsRecord(
    recordName(context.name, domainOf(context.publicSpec), name, type),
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
  return pulumi.output({ wanted, proxied: settings.proxied, id }).apply(async (known): Promise<DnsRecord> => {
    const found = await live;
    if (found?.id === known.id) await (await zone)?.parking.restore(found, known.wanted.content).catch(refuse);
    return known.proxied ? { ...known.wanted, proxied: true } : known.wanted;
  });
}

/** The records that point at a machine. The Output resolves once those that hiveforge manages have been made. */
export function declareRecords(
  context: TenantContext,
  zone: Promise<TenantZone | undefined>,
  { server, addresses }: DeclaredServer,
): pulumi.Output<DnsRecord[]> {
  const { publicSpec } = context;
  const wanted = namesOf(publicSpec, server).flatMap((name) => addresses.map((address) => ({ name, ...address })));
  if (publicSpec.dns === "manual") return pulumi.output(wanted);
  const vpnName = runs(server.role, "vpn") ? hostOf(publicSpec, server, "vpn") : undefined;
  return pulumi.all(wanted.map((record) => declareRecord(context, zone, record, record.name === vpnName)));
}
