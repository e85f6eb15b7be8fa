import { InputError } from "../../core/errors";
import { type NamedAdmin, isAdminRemoved } from "./admins";
import { type NodeRecord, type Notice, hashOf, isLive, isOverdue } from "./records";
import { type Draft, type StateOptions, NodeStore } from "./store";

/** What a node says of how to reach it. */
export type Contact = Partial<Pick<NodeRecord, "address" | "sshPort" | "sshHostKey">>;

export function expireOverdue(draft: Draft): void {
  for (const node of draft.nodes.filter((node) => isOverdue(node, draft.now))) {
    node.status = "expired";
    draft.record("expired", { node: node.name, node_id: node.id });
  }
}

/** Adds a pending node, in the place of any of that name that is not confirmed. Returns why not, if it cannot. */
export function addPending(draft: Draft, node: NodeRecord): string | undefined {
  const others = draft.nodes.filter(({ name }) => name !== node.name);
  const before = draft.nodes.find(({ name }) => name === node.name);
  if (before?.status === "confirmed") return "a confirmed node has that name";
  // WireGuard knows a peer by its key, so a second holder would take the first one's tunnel away.
  if (others.some((other) => isLive(other) && other.wireguardKey === node.wireguardKey)) {
    return "another node has that WireGuard key";
  }
  draft.nodes = [...others, node];
  draft.record("enrolled", {
    node: node.name,
    node_id: node.id,
    replaces: before?.id,
    proof: node.proof,
    admin: node.admin,
    token_id: node.tokenId,
    address: node.address,
    tunnel_address: node.tunnelAddress,
    wireguard_key: node.wireguardKey,
    ssh_host_key: node.sshHostKey,
  });
  return undefined;
}

/** Confirms the node that `peer`, an address in the tunnel, was issued to. Returns why not, if it cannot. */
export function confirm(draft: Draft, peer: string, nonce: string, contact: Contact): string | undefined {
  expireOverdue(draft);
  const node = draft.nodes.find((node) => isLive(node) && node.tunnelAddress === peer);
  if (!node) return "no node has that peer";
  if (node.nonceHash !== hashOf(nonce)) return "not that peer's nonce";
  // A repeat changes nothing: what has been pinned stays pinned.
  if (node.status === "confirmed") return undefined;
  node.status = "confirmed";
  node.confirmedAt = new Date(draft.now).toISOString();
  node.address = contact.address ?? node.address;
  node.sshPort = contact.sshPort ?? node.sshPort;
  node.sshHostKey = contact.sshHostKey ?? node.sshHostKey;
  announce(draft, "confirmed", node);
  return undefined;
}

export function revoke(draft: Draft, name: string, reason?: "admin-removed"): NodeRecord {
  const node = draft.nodes.find((node) => node.name === name);
  if (!node) throw InputError.at("node", `No node is named ${JSON.stringify(name)}. See "hiveforge enroll list".`);
  if (node.status === "revoked") return node;
  node.status = "revoked";
  node.revokedAt = new Date(draft.now).toISOString();
  announce(draft, "revoked", node, reason);
  return node;
}

/** Revokes the pending nodes of whoever is no longer among `admins`. */
export function cancelPending(draft: Draft, admins: readonly NamedAdmin[]): void {
  expireOverdue(draft);
  for (const node of draft.nodes) {
    if (node.status === "pending" && isAdminRemoved(node, admins)) revoke(draft, node.name, "admin-removed");
  }
}

/** @param certificates From a new CA, by the nodes' ids. */
export function renew(draft: Draft, certificates: ReadonlyMap<string, string>): void {
  for (const node of draft.nodes.filter(({ status }) => status !== "revoked")) {
    const certificate = certificates.get(node.id);
    if (!certificate) continue;
    node.certificate = certificate;
    node.renewedAt = new Date(draft.now).toISOString();
    draft.record("renewed", { node: node.name, node_id: node.id });
  }
}

/** Cuts a node off, with or without a window. A gateway that is running refuses it at once and drops its peer. */
export function revokeNode(options: StateOptions, name: string): Promise<NodeRecord> {
  return new NodeStore(options).change((draft) => revoke(draft, name));
}

function announce(draft: Draft, event: Notice["event"], node: NodeRecord, reason?: string): void {
  const { id, name, labels, address, sshPort, sshHostKey, certificate, wireguardKey, tunnelAddress } = node;
  draft.record(event, { node: name, node_id: id, address, ssh_port: sshPort, ssh_host_key: sshHostKey, reason });
  draft.notices.push({
    v: 1,
    id: `${id}:${event}`,
    event,
    at: new Date(draft.now).toISOString(),
    node: { id, name, labels, address, sshPort, sshHostKey, certificate, wireguardKey, tunnelAddress },
  });
}
