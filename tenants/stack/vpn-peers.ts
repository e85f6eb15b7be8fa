import { sharedBy } from "../../components/dynamic/vpn-peers";
import { dynamicType } from "../../components/resource-names";
import { InputError } from "../../core/errors";
import { readPeers } from "../../spec/peers";
import { Reader } from "../../spec/reader";
import type { TenantSpec, VpnPeer } from "../../spec/types";
import { PEER_ADDRESSES } from "../../spec/vpn";
import type { TenantState } from "./state";

export interface ListedPeer extends VpnPeer {
  /** A peer from the `spec` goes when the spec drops it, and one that was `added` only when it is removed. */
  source: "spec" | "added";
}

export function addedPeers(state: TenantState): VpnPeer[] {
  return state.dynamic("Peers")?.added ?? [];
}

/** The stored spec as it was given, before the added peers were merged into it. */
export function givenSpec(spec: TenantSpec, state: TenantState): TenantSpec {
  const listed = state.find(dynamicType("Peers"), `${state.name}`)?.inputs?.listed as VpnPeer[] | undefined;
  return {
    ...spec,
    vpn: { peers: spec.vpn.peers.filter(({ name }) => listed?.some((peer) => peer.name === name) ?? true) },
  };
}

export function peersOf(spec: TenantSpec, state: TenantState): ListedPeer[] {
  const given = givenSpec(spec, state).vpn.peers;
  const added = addedPeers(state).filter(({ name }) => !given.some((peer) => peer.name === name));
  return [
    ...given.map((peer) => ({ ...peer, source: "spec" as const })),
    ...added.map(({ name, publicKey, address }) => ({ name, publicKey, address, source: "added" as const })),
  ];
}

/** Holds a peer to the spec's rules, and gives it the address that its name does. */
export function readPeer(name: string, publicKey: string): VpnPeer {
  const reader = new Reader(process.cwd(), {});
  const [peer] = readPeers([{ name, publicKey }], reader);
  if (reader.problems.length === 0) return peer as VpnPeer;
  throw new InputError(
    reader.problems.map(({ path, message }) => ({ path: path.endsWith(".name") ? "name" : "--public-key", message })),
  );
}

/** The peer as it can join the others: at a free address, if its own is taken. */
export function placeAmong(peer: VpnPeer, others: readonly VpnPeer[]): VpnPeer {
  for (const other of others) {
    const key = sharedBy(peer, other);
    if (key === "name") throw InputError.at("name", `There is a peer ${other.name}. Remove it, or use another name.`);
    if (key === "publicKey") throw InputError.at("--public-key", `is the key of ${other.name}. Give each its own.`);
  }
  const address = [peer.address, ...PEER_ADDRESSES].find((each) => others.every((other) => other.address !== each));
  if (address) return { ...peer, address };
  throw InputError.at("name", `The VPN is full: it has room for ${PEER_ADDRESSES.length} peers. Remove one first.`);
}
