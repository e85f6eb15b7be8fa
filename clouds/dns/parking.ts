/**
 * A cloud gives a deleted server's address to its next customer, who could then get certificates for any name that still
 * points there. So such a record is parked first: it points at an address that is reserved and leads nowhere. Unlike a
 * deleted record, it keeps what an operator has set on it, and resolvers do not cache it as missing.
 */
import { isIPv6 } from "node:net";

const PARKED = { ipv4: "192.0.2.0", ipv6: "100::" };

export const parkedFor = (address: string): string => (isIPv6(address) ? PARKED.ipv6 : PARKED.ipv4);

export const isParked = (address: string): boolean => address === parkedFor(address);

/** With `dns: manual`, hiveforge cannot change the records. */
export function manualRecordsNotice(released: readonly string[]): string {
  return `Change or delete the DNS records that point at ${released.join(" or ")} now: the cloud gives those addresses to its next customer.`;
}
