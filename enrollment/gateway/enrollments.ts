import { generateKeyPairSync, randomUUID } from "node:crypto";
import { findNode, listNodes } from "../state/read";
import { type NodeRecord, hashOf, isLive } from "../state/records";
import { readSigner } from "../state/signer";
import type { Draft, NodeStore } from "../state/store";
import { type Contact, addPending, confirm, expireOverdue } from "../state/transitions";
import type { Issuer } from "./issuer";
import {
  type ConfirmRequest,
  type EnrollRequest,
  RequestRefusedError,
  formatMessage,
  parseConfirm,
  parseEnroll,
} from "./message";
import { type Grant, type Proofs, newSecret } from "./proofs";
import { type Tunnel, freeAddress, wireguardKeyPair } from "./tunnel";

export interface EnrollmentParts {
  store: NodeStore;
  proofs: Proofs;
  issuer: Issuer;
  tunnel: Tunnel;
  pendingSeconds: number;
}

interface Issued {
  node: NodeRecord;
  answer: string;
}

const base64 = (text: string): string => Buffer.from(text).toString("base64");

/** Takes nodes from a proof to `pending`, and from there to `confirmed`. */
export class Enrollments {
  /** Replies, kept to send again if one is lost. The state on disk has only digests of their secrets. */
  readonly #issued = new WeakMap<Grant, Promise<Issued>>();

  constructor(private readonly parts: EnrollmentParts) {}

  async enroll(text: string, source: string): Promise<string> {
    const { proofs, store, tunnel } = this.parts;
    const request = parseEnroll(text);
    const grant = proofs.claim(request, text);
    const issuing = this.#issued.get(grant) ?? this.#issue(grant, request, source);
    this.#issued.set(grant, issuing);
    const { node, answer } = await issuing.catch((error: unknown) => {
      // The node may try again after a passing failure, such as a full disk.
      if (!(error instanceof RequestRefusedError)) this.#issued.delete(grant);
      throw error;
    });
    const current = findNode(store.folder, node.name);
    if (current?.id !== node.id || current.status !== "pending")
      throw new RequestRefusedError(`${node.name} is no longer pending`);
    await tunnel.sync();
    return answer;
  }

  /** `peer` is the request's source inside the tunnel, where WireGuard lets each peer use its own address alone. */
  async confirm(text: string, peer: string): Promise<string> {
    const request = parseConfirm(text);
    const { store } = this.parts;
    const obstacle = await store.change((draft) => {
      this.#requireAuthority();
      return confirm(draft, peer, request.nonce, contactIn(request));
    });
    if (obstacle) throw new RequestRefusedError(obstacle);
    const node = listNodes(store.folder).find((node) => isLive(node) && node.tunnelAddress === peer);
    return formatMessage({ status: "confirmed", renewed: node?.renewedAt });
  }

  /**
   * Fails if the CA has been replaced. It runs under the state's lock, so it sees an admin's removal before the window
   * does. The error is not a refusal (403), because another admin's pending node can confirm in the next window.
   */
  #requireAuthority(): void {
    const { store, issuer } = this.parts;
    if (readSigner(store.folder)?.authority !== issuer.authority) throw new Error("this window's CA has been replaced");
  }

  async #issue(grant: Grant, request: EnrollRequest, source: string): Promise<Issued> {
    const { issuer, store, tunnel, pendingSeconds } = this.parts;
    const identity = request["public-key"] ? { publicKey: request["public-key"] } : identityKeyPair();
    const wireguard = request["wireguard-key"] ? { publicKey: request["wireguard-key"] } : wireguardKeyPair();
    const certificate = await issuer.forNode(grant.name, Buffer.from(identity.publicKey, "base64"));
    const [prebootSecret, nonce] = [newSecret(), newSecret()];
    const { name, proof, admin, adminDigest, tokenId, labels } = grant;
    const { address = source, sshPort = 22, sshHostKey } = contactIn(request);

    const node = await store.change((draft) => {
      this.#requireAuthority();
      if (grant.withdrawn) throw new RequestRefusedError(`withdrawn ${proof} for ${name}`);
      if (predatesRevocation(draft, grant)) throw new RequestRefusedError(`the proof for ${name} is out of date`);
      expireOverdue(draft);
      const record: NodeRecord = {
        ...{ id: randomUUID(), name, status: "pending", proof, admin, adminDigest, tokenId, labels },
        ...{ address, sshPort, sshHostKey, certificate, wireguardKey: wireguard.publicKey },
        tunnelAddress: freeAddress(tunnel.prefix, draft.nodes.filter(isLive)),
        prebootSecretHash: hashOf(prebootSecret),
        nonceHash: hashOf(nonce),
        enrolledAt: new Date(draft.now).toISOString(),
        expiresAt: new Date(draft.now + pendingSeconds * 1000).toISOString(),
      };
      const obstacle = addPending(draft, record);
      if (obstacle) throw new RequestRefusedError(`${name}: ${obstacle}`);
      return record;
    });

    const answer = formatMessage({
      id: node.id,
      name,
      "preboot-secret": prebootSecret,
      nonce,
      enrolled: Date.parse(node.enrolledAt),
      expires: node.expiresAt,
      certificate: base64(certificate + issuer.chain),
      ca: base64(issuer.authority),
      "private-key": "privateKey" in identity ? base64(identity.privateKey) : undefined,
      "wireguard-private-key": "privateKey" in wireguard ? wireguard.privateKey : undefined,
      "tunnel-address": node.tunnelAddress,
      ...tunnel.directions,
    });
    return { node, answer };
  }
}

/** A revocation, by whichever process, also ends every proof for that name from before it. */
function predatesRevocation({ nodes }: Draft, { name, issuedAt }: Grant): boolean {
  return nodes.some((node) => node.name === name && node.revokedAt && Date.parse(node.revokedAt) > issuedAt);
}

function contactIn(request: EnrollRequest | ConfirmRequest): Contact {
  return { address: request.address, sshPort: request["ssh-port"], sshHostKey: request["ssh-host-key"] };
}

function identityKeyPair(): { publicKey: string; privateKey: string } {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519", {
    publicKeyEncoding: { type: "spki", format: "der" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  return { publicKey: publicKey.toString("base64"), privateKey };
}
