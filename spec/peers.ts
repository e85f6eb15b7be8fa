import { repeats, withoutUndefined } from "../core/data";
import type { Reader } from "./reader";
import { PEER, VPN } from "./schema";
import type { VpnPeer } from "./types";
import { PEER_ADDRESSES, peerAddress } from "./vpn";

export function readVpn(input: unknown, reader: Reader): { peers: Partial<VpnPeer>[] } {
  const { values } = reader.section(VPN, input, "vpn");
  return withoutUndefined({ ...values, peers: readPeers(values.peers, reader) });
}

export function readPeers(input: unknown, reader: Reader): Partial<VpnPeer>[] {
  const peers = reader.items(input, "vpn.peers", PEER_ADDRESSES.length).map(([item, path]) => {
    const section = reader.section(PEER, item, path);
    const { name, publicKey } = section.values;
    const address = section.has("address") ? section.values.address : name && peerAddress(name);
    return { section, name, publicKey, address };
  });

  const sameName = new Map(repeats(peers, ({ name }) => name?.toLowerCase()));
  for (const [{ section }, first] of sameName) {
    section.report("name", `is also the name of ${first.section.path}. Give each peer its own.`);
  }
  for (const [{ section }, first] of repeats(peers, ({ publicKey }) => publicKey)) {
    section.report("publicKey", `is also the key of ${first.section.path}. Make each peer its own.`);
  }
  const free = PEER_ADDRESSES.filter((address) => peers.every((peer) => peer.address !== address));
  for (const [peer, first] of repeats(peers, ({ address }) => address)) {
    if (sameName.has(peer) && !peer.section.has("address")) continue;
    const advice = `Set address on the newer of the two to a free one, such as ${free.shift()}.`;
    peer.section.report("address", `${peer.address} is also the address of ${first.section.path}. ${advice}`);
  }
  return peers.map(({ section, address }) => withoutUndefined({ ...section.values, address }));
}
