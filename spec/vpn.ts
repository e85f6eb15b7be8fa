import { createHash } from "node:crypto";
import { refuse, repeats } from "../core/data";
import { matching, nested, text } from "./fields";
import { VPN_RANGE } from "./ports";
import type { Reader } from "./reader";
import type { VpnPeer } from "./types";

const NETWORK = VPN_RANGE.replace(/0\/24$/, "");

/** The server is .1, and .255 is the broadcast address. */
const FIRST_HOST = 2;
const HOSTS = 253;

/** Every address that a peer may have. */
export const PEER_ADDRESSES: readonly string[] = Array.from({ length: HOSTS }, (_, n) => NETWORK + (FIRST_HOST + n));

/** The address of a peer that gives none. It depends on the name alone, so no other peer can move it. */
export function peerAddress(name: string): string {
  return NETWORK + (FIRST_HOST + (createHash("sha256").update(name.toLowerCase()).digest().readUInt32BE() % HOSTS));
}

export const VPN = { peers: nested };

export const PEER = {
  name: matching(
    text,
    /^[A-Za-z0-9][\w.@-]{0,62}$/,
    'up to 63 letters, digits, "_", ".", "@" or "-", such as laptop-1',
  ),
  publicKey: matching(
    text,
    /^[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$/,
    'a WireGuard public key, as "wg pubkey" prints it: 44 characters that end in "="',
  ),
  address: text.transform((value) => {
    const address = value.replace(/\/32$/, "");
    if (PEER_ADDRESSES.includes(address)) return address;
    return refuse(`must be an address from ${PEER_ADDRESSES[0]} to ${PEER_ADDRESSES.at(-1)}.`);
  }),
};

export function readPeers(vpn: unknown, reader: Reader): Partial<VpnPeer>[] {
  const { peers: input } = reader.section(VPN, vpn, "vpn").values;
  const peers = reader.items(input, "vpn.peers", HOSTS).map(([item, path]) => {
    const section = reader.section(PEER, item, path);
    section.require("name", "Name the device or its owner.");
    section.require("publicKey", 'Give what "wg pubkey" prints, or let hiveforge vpn add make the peer.');
    const { name, publicKey } = section.values;
    const address = section.has("address") ? section.values.address : name && peerAddress(name);
    return { section, name, publicKey, address };
  });

  const namesakes = new Map(repeats(peers, ({ name }) => name?.toLowerCase()));
  for (const [{ section }, first] of namesakes) {
    section.report("name", `is also the name of ${first.section.path}. Give each peer its own.`);
  }
  for (const [{ section }, first] of repeats(peers, ({ publicKey }) => publicKey)) {
    section.report("publicKey", `is also the key of ${first.section.path}. Make each peer its own.`);
  }
  const free = PEER_ADDRESSES.filter((address) => peers.every((peer) => peer.address !== address));
  for (const [peer, first] of repeats(peers, ({ address }) => address)) {
    if (namesakes.has(peer) && !peer.section.has("address")) continue;
    const advice = `Set address on the newer of the two to a free one, such as ${free.shift()}.`;
    peer.section.report("address", `${peer.address} is also the address of ${first.section.path}. ${advice}`);
  }
  return peers.map(({ name, publicKey, address }) => ({ name, publicKey, address }));
}
