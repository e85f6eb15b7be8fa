import { possibleZones } from "./name-servers";

/** A Cloudflare zone, as far as its API and its plugin describe it alike. */
export interface Zone {
  id: string;
  name: string;
  status: string;
  type?: string;
}

export function noZoneMessage(baseDomain: string): string {
  return `Cloudflare has no zone for ${baseDomain} that this token can read. Add the zone, or give the token Zone:Read and DNS:Edit on it.`;
}

/** Whether the world's resolvers get the records that are written to this zone. */
export function isServed({ status, type = "full" }: Zone): boolean {
  return status === "active" && type === "full";
}

/** Every zone that may hold a base domain, the nearest first. Several accounts can each have a zone of one name. */
export async function zonesAround<Found extends Zone>(
  baseDomain: string,
  named: (name: string) => Promise<Found[]>,
): Promise<Found[]> {
  return (await Promise.all(possibleZones(baseDomain).map(named))).flat();
}

/** The zone that is served. Failing that, one that once was, since a tenant's records may still be in it. */
export function bestZone<Found extends Zone>(zones: readonly Found[]): Found | undefined {
  return zones.find(isServed) ?? zones.find(({ status }) => status === "moved") ?? zones[0];
}
