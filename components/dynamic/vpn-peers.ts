import { isDeepStrictEqual } from "node:util";
import { type Problem, refuseAny } from "../../core/errors";
import { holderOf } from "../../spec/hostnames";
import type { TenantSpec, VpnPeer } from "../../spec/types";
import type { Handler } from "./handler";

export interface PeersInputs {
  /** The peers that the spec lists itself. */
  listed: VpnPeer[];
}

/**
 * Keeps the peers of `hiveforge vpn add` and the public keys that `rotate` has retired, which those write into its outputs.
 * No run ever changes it, so they outlast a spec that does not list them, and a preview knows them.
 */
export const peers: Handler<PeersInputs, { added: VpnPeer[]; retired?: string[] }> = {
  // Not among `objections`, which see no outputs.
  isStale({ added }, { listed }) {
    refuseAny(clashesWithAdded(listed, added));
    return false;
  },
  derive: async (_inputs, stored) => ({ added: stored?.added ?? [], retired: stored?.retired ?? [] }),
};

/** The first of the things that no two peers may share which these two do. */
export function sharedBy(one: VpnPeer, other: VpnPeer): keyof VpnPeer | undefined {
  if (one.name.toLowerCase() === other.name.toLowerCase()) return "name";
  return (["publicKey", "address"] as const).find((key) => one[key] === other[key]);
}

/** The added peers that are not listed too, with their keys in a spec's order, since specs are compared as text. */
function unlisted(listed: readonly VpnPeer[], added: readonly VpnPeer[]): VpnPeer[] {
  return added
    .map(({ name, publicKey, address }) => ({ name, publicKey, address }))
    .filter((peer) => !listed.some((each) => isDeepStrictEqual(each, peer)));
}

/** Where a peer of the spec's would cut an added one off. */
export function clashesWithAdded(listed: readonly VpnPeer[], added: readonly VpnPeer[]): Problem[] {
  const others = unlisted(listed, added);
  return listed.flatMap((peer, index) =>
    others.flatMap((other) => {
      const key = sharedBy(peer, other);
      const fix = "Change it, or first take that peer out with `hiveforge vpn remove`.";
      const message = `is taken by the peer ${other.name}, which \`hiveforge vpn add\` made. ${fix}`;
      return key ? [{ path: `vpn.peers[${index}].${key}`, message }] : [];
    }),
  );
}

/** @param added Pulumi's mocks give none. */
export function withAddedPeers(spec: TenantSpec, added: readonly VpnPeer[] = []): TenantSpec {
  const listed = spec.vpn.peers;
  return holderOf(spec, "vpn") ? { ...spec, vpn: { peers: [...listed, ...unlisted(listed, added)] } } : spec;
}
