import * as cloudflare from "@pulumi/cloudflare";
import * as pulumi from "@pulumi/pulumi";
import type { RecordReply } from "../../clouds/dns/cloudflare";
import { ownerComment, ownerOf, withMark } from "../../clouds/dns/record-mark";
import { type PlannedRecord, isLeftToWildcard, isWildcard, planRecords } from "../../clouds/dns/record-plan";
import { valueOf } from "../../engine/output-value";
import { underMocks } from "../../engine/sdk-internals";
import { delegationOf } from "../../spec/delegation";
import type { DnsRecord } from "../../spec/dns-record";
import { domainOf, hostOf, namesOf } from "../../spec/hostnames";
import { runs } from "../../spec/roles";
import { recordName } from "../resource-names";
import type { DeclaredServer } from "../servers";
import { type TenantContext, refuse } from "../tenant-context";
import { ignoringSettingsIf, settingsOf } from "./record-settings";
import type { TenantZone } from "./zone";

interface WantedRecord extends PlannedRecord {
  content: pulumi.Input<string>;
  /** It is never proxied. */
  isDirect: boolean;
}

/** A name that must be served, and whether the wildcard does that in the place of a record. */
export type ServedRecord = DnsRecord & { isCovered?: true };

interface DeclaredRecord {
  resource: pulumi.Resource;
  served: pulumi.Output<DnsRecord>;
}

function liveRecord({ records }: TenantZone, { name, type }: PlannedRecord): RecordReply | undefined {
  const alike = records.filter((record) => record.name === name && record.type === type);
  return alike.find((record) => ownerOf(record).tenantId) ?? alike[0];
}

/** @param after A record that is made before this one, and deleted after it. */
function declareRecord(
  context: TenantContext,
  zone: TenantZone,
  wanted: WantedRecord,
  after: DeclaredRecord | undefined,
): DeclaredRecord {
  const { name, type } = wanted;
  const live = liveRecord(zone, wanted);
  const settings = settingsOf(live, wanted.isDirect);
  const comment = pulumi
    .all([context.id, context.installation])
    .apply(([id, installation]) => withMark(live?.comment ?? "", ownerComment(id, installation)));
  let isUpToDate = false;
  const content = pulumi.output({ content: wanted.content, comment }).apply(async (known) => {
    if (!live) await valueOf(after?.served);
    // An address comes from the engine, so by now every server has declared its records.
    if (live && isWildcard(name) && live.content !== known.content) await Promise.all(zone.leavingWildcard);
    if (live) await zone.parking.claim(live);
    isUpToDate =
      live?.content === known.content && live.comment === known.comment && Boolean(live.proxied) === settings.proxied;
    return known.content;
  });
  const accepted = pulumi.output(context.options.dependsOn ?? []) as pulumi.Output<pulumi.Resource[]>;
  const resource = new cloudflare.DnsRecord(
    recordName(context.name, domainOf(context.publicSpec), name, type),
    { name, type, content, comment, zoneId: zone.id, ...settings },
    {
      ...context.options,
      dependsOn: accepted.apply((resources) => [resources, after?.resource ?? []].flat()),
      transforms: underMocks() ? [] : [ignoringSettingsIf(() => isUpToDate)],
    },
  );
  const served = pulumi.all([wanted.content, resource.id]).apply(async ([known, id]): Promise<DnsRecord> => {
    const record = { name, type, content: known };
    if (live?.id === id) await zone.parking.restore(live, known).catch(refuse);
    await zone.retirement.restore(id, record).catch(refuse);
    return settings.proxied ? { ...record, proxied: true } : record;
  });
  return { resource, served };
}

function covered({ name, type, content }: WantedRecord): pulumi.Output<ServedRecord> {
  return pulumi.output(content).apply((known) => ({ name, type, content: known, isCovered: true as const }));
}

/** The tenant's records that are in the way of its wildcard, or of a TXT record that proves the wildcard's name. */
function givenUp(zone: TenantZone, wanted: readonly WantedRecord[], left: readonly WantedRecord[]): RecordReply[] {
  const wildcard = wanted.find(({ name }) => isWildcard(name));
  const challenge = wanted.some(({ type }) => type === "NS")
    ? undefined
    : wildcard?.name.replace("*", "_acme-challenge");
  return zone.records.filter((record) =>
    record.type === "NS"
      ? record.name === challenge && ownerOf(record).tenantId
      : left.some(({ name }) => name === record.name),
  );
}

function declareInZone(
  context: TenantContext,
  zone: TenantZone,
  wanted: WantedRecord[],
): pulumi.Output<ServedRecord[]> {
  const left = wanted.filter((record) => zone.isListed && isLeftToWildcard(record, zone.records));
  const hasWildcard = zone.records.some(({ name }) => isWildcard(name));
  const declared = new Map<string, DeclaredRecord>();
  const records = wanted.map((record) => {
    if (left.includes(record)) return covered(record);
    const { name, target } = record;
    // A name's first record hides it from the wildcard, so that is the one with its main address. A name server's
    // address comes after the NS record, so that waiting for the one is waiting for both.
    const made = declareRecord(context, zone, record, declared.get(name));
    declared.set(target ?? name, made);
    if (hasWildcard && !isWildcard(name) && !liveRecord(zone, record)) zone.leavingWildcard.push(valueOf(made.served));
    return made.served;
  });
  return pulumi.all(records).apply(async (served) => {
    await zone.retirement.retire(givenUp(zone, wanted, left)).catch(refuse);
    return served;
  });
}

/** The names that point at a machine. The Output resolves once the records that hiveforge manages have been made. */
export function declareRecords(
  context: TenantContext,
  zone: Promise<TenantZone | undefined>,
  { server, addresses }: DeclaredServer,
): pulumi.Output<ServedRecord[]> {
  const { publicSpec } = context;
  const delegation = delegationOf(publicSpec);
  const direct = [runs(server.role, "vpn") && hostOf(publicSpec, server, "vpn"), delegation?.target];
  const types = addresses.map(({ type }) => type);
  const wanted = planRecords(namesOf(publicSpec, server), types, delegation).map((record) => ({
    ...record,
    content: record.target ?? (addresses.find(({ type }) => type === record.type) ?? addresses[0]).content,
    isDirect: direct.includes(record.name),
  }));
  const byHand = ({ name, type, content }: WantedRecord): pulumi.Output<DnsRecord> =>
    pulumi.output({ name, type, content });
  // Which records there are depends on what the zone holds. Unlike an Output, that is known in a preview too.
  const declaring = zone.then((found) =>
    found
      ? declareInZone(context, found, wanted)
      : pulumi.all(wanted.map((record) => (record.coveredBy ? covered(record) : byHand(record)))),
  );
  return pulumi.output(declaring);
}

/** Those that are records of their own. */
export function madeRecords(served: readonly ServedRecord[]): DnsRecord[] {
  return served.filter(({ isCovered }) => !isCovered);
}
