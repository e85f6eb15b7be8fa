/** Which records a tenant needs. A name that its wildcard answers gets none, since a zone holds only so many. */
import type { ChallengeDelegation } from "../../spec/delegation";
import type { DnsRecord } from "../../spec/dns-record";
import type { RecordReply } from "./cloudflare";
import { isWithin } from "./name-servers";
import { isOnlyMark } from "./record-mark";

export const TTL_SECONDS = 60;

export type AddressType = Exclude<DnsRecord["type"], "NS">;

export interface PlannedRecord extends Pick<DnsRecord, "name" | "type"> {
  /** Only an NS record has one. Every other record points at the server. */
  target?: string;
  /** The wildcard that points at the same server, and so would answer this name. */
  coveredBy?: string;
}

export const isWildcard = (name: string): boolean => name.startsWith("*.");

/**
 * The records of one server, in the order in which they are made.
 * @param types Those of its addresses, the main one first.
 */
export function planRecords(
  names: readonly string[],
  types: readonly AddressType[],
  delegation: ChallengeDelegation | undefined,
): PlannedRecord[] {
  const wildcard = names.find(isWildcard);
  const addresses = names.flatMap((name) => {
    const coveredBy = wildcard === name || wildcard === `*.${name}` ? undefined : wildcard;
    return types.map((type) => ({ name, type, coveredBy }));
  });
  if (!wildcard || !delegation) return addresses;
  // The target has a record of its own, since the wildcard may be proxied, and the proxy carries no DNS.
  const { name, target } = delegation;
  return [...addresses, { name, type: "NS", target }, ...types.slice(0, 1).map((type) => ({ name: target, type }))];
}

const isAddress = ({ type }: RecordReply): boolean => type === "A" || type === "AAAA";

/** Whether it is hiveforge's, with nothing set on it in the console. */
function isAsMade(record: RecordReply): boolean {
  const { ttl, proxied, tags = [], settings, private_routing: isPrivate } = record;
  const isSet = proxied || isPrivate || tags.length > 0 || Object.values(settings ?? {}).some(Boolean);
  return isAddress(record) && ttl === TTL_SECONDS && !isSet && isOnlyMark(record.comment);
}

/**
 * Whether a record can be left to the wildcard.
 * @param live What the zone holds under the tenant's domain.
 */
export function isLeftToWildcard({ name, coveredBy }: PlannedRecord, live: readonly RecordReply[]): boolean {
  if (!coveredBy) return false;
  const addressesAt = (owner: string): RecordReply[] => live.filter((each) => each.name === owner && isAddress(each));
  const wildcard = addressesAt(coveredBy);
  // The proxy carries no WireGuard, and limits the size of a registry's uploads.
  if (wildcard.some(({ proxied }) => proxied)) return false;
  // Any record at a name, or below it, stops a wildcard from answering that name.
  const within = live.filter((record) => isWithin(record.name, name));
  if (!within.every((record) => record.name === name && isAsMade(record))) return false;
  // A wildcard that was deleted or pointed elsewhere in the console takes over no name until it has been repaired.
  const isIntact = addressesAt(coveredBy.slice(2)).every((apex) =>
    wildcard.some(({ content }) => content === apex.content),
  );
  return isIntact || within.length === 0;
}

/** The records that the zone lacks. */
export function recordsToAdd(planned: readonly PlannedRecord[], live: readonly RecordReply[]): PlannedRecord[] {
  const isThere = ({ name, type }: PlannedRecord): boolean =>
    live.some((record) => record.name === name && record.type === type);
  return planned.filter((record) => !isThere(record) && !isLeftToWildcard(record, live));
}
