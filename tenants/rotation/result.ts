/* What a rotation answers. The page imports this too. */
import type { RotatableSecret } from "./names";

export interface RotationPlan {
  /** Those that are replaced. */
  rotated: RotatableSecret[];
  /** Those that stay in use as they are, since the spec gives them. */
  kept: { secret: RotatableSecret; reason: string }[];
}

export interface NewVpnKey {
  server: string;
  publicKey: string;
  /** The names of the peers, each of which must be given `publicKey`. */
  peers: string[];
}

export interface Rotation extends RotationPlan {
  /** Of each server that has a new VPN key by now. */
  vpn: NewVpnKey[];
}

export function peerInstruction({ server, publicKey, peers }: NewVpnKey): string {
  if (peers.length === 0) return `The VPN on ${server} has the new key ${publicKey}, and no peer to tell.`;
  return `To reach the VPN on ${server}, set PublicKey = ${publicKey} under [Peer] on ${peers.join(", ")}.`;
}

/** Why a rotation failed, and how far it had got. */
export function failureOfRotation({ rotated, vpn }: Rotation, error: string): string {
  const state =
    rotated.length > 0
      ? "The new secrets are stored, but the old ones may work until a run has passed."
      : "An earlier rotation could not be finished, so nothing more was replaced.";
  return [error, state, ...vpn.map(peerInstruction)].join(" ");
}
