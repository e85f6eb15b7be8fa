import * as cloudflare from "@pulumi/cloudflare";
import * as pulumi from "@pulumi/pulumi";
import { CLOUDFLARE_TOKEN, CloudflareApi, type RecordReply } from "../../clouds/dns/cloudflare";
import { manualRecordsNotice } from "../../clouds/dns/parking";
import { ownerOf } from "../../clouds/dns/record-mark";
import { bestZone, noZoneMessage, zonesAround } from "../../clouds/dns/zones";
import { valueOf } from "../../engine/output-value";
import { underMocks } from "../../engine/sdk-internals";
import { domainOf, namesOf } from "../../spec/hostnames";
import { RECORD_TYPE } from "../resource-names";
import { type TenantContext, isRealUpdate, refuse } from "../tenant-context";
import { RecordParking } from "./record-parking";
import { RecordRetirement } from "./record-retirement";

export interface TenantZone {
  id: string;
  /** What is under the tenant's domain now. */
  records: RecordReply[];
  /** False if the provider logs in by other means than a token. The zone's records are then not known. */
  isListed: boolean;
  parking: RecordParking;
  retirement: RecordRetirement;
  /** Each resolves once a name that the wildcard answers now has a record of its own. */
  leavingWildcard: Promise<unknown>[];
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
  const writer = isRealUpdate() ? api : undefined;
  return {
    id,
    records,
    isListed: api !== undefined || underMocks(),
    parking: new RecordParking(writer, id, own),
    retirement: new RecordRetirement(writer, id, domainOf(publicSpec), records),
    leavingWildcard: [],
  };
}

/** Takes the tenant's names off the addresses of a server that is being replaced. */
export async function parkRecords(zone: Promise<TenantZone | undefined>, addresses: string[]): Promise<void> {
  const found = await zone;
  await (found ? found.parking.park(addresses) : pulumi.log.warn(manualRecordsNotice(addresses)));
}
