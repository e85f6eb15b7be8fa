import { createHash } from "node:crypto";
import { refuse } from "../core/data";
import { text } from "./fields";
import { VPN_RANGE } from "./ports";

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

export const peerAddressField = text.transform((value) => {
  const address = value.replace(/\/32$/, "");
  if (PEER_ADDRESSES.includes(address)) return address;
  return refuse(`must be an address from ${PEER_ADDRESSES[0]} to ${PEER_ADDRESSES.at(-1)}.`);
});
