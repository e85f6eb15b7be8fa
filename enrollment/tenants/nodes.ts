/* Enrolled machines as the servers of a tenant. */
import { existsSync } from "node:fs";
import { isIPv6 } from "node:net";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { loadOrganisation } from "../organisation/file";
import { organisationFile, stateFolder } from "../paths";
import { type NodeRecord, findNode } from "../state";

/** A node, as far as a tenant pins it. */
export interface NodeIdentity {
  host: string;
  nodePort: number;
  hostKey: string;
}

export interface NodeRequest {
  label: string;
  node: string;
  /** In place of the record's address. */
  host?: string;
}

/** Undefined also on a machine that has no organisation. */
export function recordOf(env: Environment, name: string): NodeRecord | undefined {
  return existsSync(organisationFile(env)) ? findNode(stateFolder(env, loadOrganisation(env)), name) : undefined;
}

function whyUnfit({ name, status, labels, sshHostKey }: NodeRecord): string | undefined {
  const again = `Enroll it again, with a token from \`hiveforge enroll token ${name}\``;
  if (status === "pending")
    return `${name} is still pending. Run the agent's \`confirm\` on it while a window is open.`;
  if (status === "expired") return `${name} was never confirmed, and its enrollment has expired. ${again}.`;
  if (status === "revoked") return `${name} is revoked. ${again}, or take it out of the spec.`;
  if (labels.tenant) return `${name} was created for the tenant ${labels.tenant}, and goes with it. Name another node.`;
  if (sshHostKey?.startsWith("ssh-ed25519 ")) return undefined;
  return `${name} reported no ed25519 host key. Make one there with \`ssh-keygen -A\`, revoke the node and enroll it again.`;
}

/**
 * Where a confirmed node is, by its record.
 * @param pinned What the tenant already has of this node. It serves on a machine that keeps no record of it.
 */
export async function identityOfNode(
  env: Environment,
  request: NodeRequest,
  pinned?: NodeIdentity,
): Promise<NodeIdentity> {
  const refuse = (message: string): never => {
    throw InputError.at(`servers[${request.label}].node`, message);
  };
  const record = recordOf(env, request.node);
  if (!record) {
    if (pinned) return { ...pinned, host: request.host ?? pinned.host };
    return refuse(
      `no node is named ${request.node} on this machine. Run this where it enrolled; \`hiveforge enroll list\` ` +
        `shows the nodes there, and \`hiveforge enroll token ${request.node}\` lets a new one in.`,
    );
  }
  const reason = whyUnfit(record);
  if (reason) refuse(reason);
  // The type of a DNS record is part of its resource's name, which the spec alone decides.
  if (!request.host && isIPv6(record.address)) {
    refuse(`${record.name} enrolled from ${record.address}. Give that address, or its IPv4 one, as ssh.host.`);
  }
  return { host: request.host ?? record.address, nodePort: record.sshPort, hostKey: `${record.sshHostKey}` };
}
