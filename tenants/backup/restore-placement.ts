/** Decides where each archive of a backup goes in a tenant whose servers may have changed since. */
import { sharedBy } from "../../components/dynamic/vpn-peers";
import { type Place, SERVICES_OF, type StoredPlace } from "../../host/backup/places";
import { type Role, type Service, runs } from "../../spec/roles";
import type { VpnPeer } from "../../spec/types";
import type { StoredPart, StoredServer } from "./manifest";
import type { OmittedPart } from "./types";

export interface Target {
  label: string;
  role: Role;
  places: Place[];
}

export interface Move {
  part: StoredPart;
  /** The labels of the server in the backup and of the server now. */
  from: string;
  to: string;
  place: StoredPlace;
}

/** The server that gets `source`'s data of a service: the one with the same label, or else one that has got none. */
function heirOf(source: StoredServer, service: Service, stored: StoredServer[], targets: Target[]): Target | undefined {
  const before = stored.filter(({ services }) => services.includes(service));
  const now = targets.filter(({ role }) => runs(role, service));
  if (!before.includes(source)) return undefined;
  const unmatched = <T extends { label: string }>(these: T[], those: { label: string }[]): T[] =>
    these.filter(({ label }) => !those.some((other) => other.label === label));
  return (
    now.find(({ label }) => label === source.label) ?? unmatched(now, before)[unmatched(before, now).indexOf(source)]
  );
}

/** A former role's data never takes the place of data that was in use when the backup was made. */
function formerHeirOf(
  source: StoredServer,
  service: Service,
  stored: StoredServer[],
  targets: Target[],
): Target | undefined {
  const taken = stored.flatMap((each) => heirOf(each, service, stored, targets) ?? []);
  const free = targets.filter(
    (target) => !taken.includes(target) && (taken.length === 0 || target.label === source.label),
  );
  const holders = stored
    .filter(({ parts }) => parts.some(({ kind, isFormer }) => isFormer && kind === service))
    .map((each) => ({ ...each, services: [service] }));
  const holder = holders.find(({ label }) => label === source.label);
  return holder && heirOf(holder, service, holders, free);
}

/** @param sameDomain Whether the backup's certificates are for this tenant's names. */
export function placeParts(
  stored: StoredServer[],
  targets: Target[],
  sameDomain: boolean,
): { moves: Move[]; leftOut: OmittedPart[] } {
  const moves: Move[] = [];
  const leftOut: OmittedPart[] = [];
  for (const source of stored) {
    for (const { name, reason } of source.leftOut) {
      leftOut.push({ server: source.label, name, reason: `the backup lacks it: ${reason}` });
    }
    for (const part of source.parts) {
      const { kind, name } = part;
      const omit = (reason: string): number => leftOut.push({ server: source.label, name, reason });
      const findHeir = part.isFormer ? formerHeirOf : heirOf;
      const heirs = new Set(SERVICES_OF[kind].flatMap((service) => findHeir(source, service, stored, targets) ?? []));
      const found = [...heirs].flatMap(({ label, places }) =>
        places
          .filter((place) => place.kind === kind && place.name === name)
          .map((place) => ({ part, from: source.label, to: label, place: { ...place, travelled: part.travelled } })),
      );
      if (!sameDomain && (kind === "certificates" || kind === "wildcard")) omit("it is for another domain");
      else if (heirs.size === 0 && part.isFormer) omit("it is from a former role, which its server does not have back");
      else if (heirs.size === 0) omit("no server is left for its service");
      else if (found.length === 0) omit(`${[...heirs].map(({ label }) => label).join(" or ")} does not use it`);
      else moves.push(...found);
    }
  }
  return { moves, leftOut };
}

/**
 * Which of a backup's peers join the tenant's. One is left out if it clashes with a present peer: it
 * cannot get another address, since its device has the old one.
 * @param server The label of the VPN's server, if there is one.
 */
export function placePeers(
  stored: readonly VpnPeer[],
  present: readonly VpnPeer[],
  server: string | undefined,
  revoked: readonly VpnPeer[] = [],
): { peers: VpnPeer[]; leftOut: OmittedPart[] } {
  const peers: VpnPeer[] = [];
  const leftOut: OmittedPart[] = [];
  for (const peer of stored) {
    const omit = (reason: string): number =>
      leftOut.push({ server: server ?? "", name: `VPN peer ${peer.name}`, reason });
    const other = present.find((each) => sharedBy(peer, each));
    if (server === undefined) omit("no server is left for its service");
    else if (revoked.includes(peer)) omit("it was removed after the backup");
    else if (!other) peers.push(peer);
    else if (other.publicKey !== peer.publicKey || other.address !== peer.address) {
      omit(`the peer ${other.name} has its ${sharedBy(peer, other)?.replace("publicKey", "key")}`);
    }
  }
  return { peers, leftOut };
}
