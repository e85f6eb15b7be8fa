import { withoutUndefined } from "../core/data";
import type { KeyPair } from "../core/key-pair";
import type { ServerSpec, TenantSpec } from "../spec/types";
import type { Jump, Login } from "./client";

export const OPS_USER = "ops";

export interface SshTarget {
  host: string;
  /** Where sshd may be listening, the wanted port first. */
  ports: readonly number[];
  /** Where a node's sshd listened when it enrolled. */
  nodePort?: number;
  hostKey?: string;
  jump?: Jump;
  tenantPrivateKey: string;
  /** The tenant's earlier keys, while a server may not have the new one yet. */
  retiredKeys?: readonly KeyPair[];
}

export interface JumpAddress {
  host: string;
  port: number;
  hostKey?: string;
}

/** What a stack has pinned of a jump host. */
export type PinnedJump = JumpAddress & { pinnedKey: string };

/** The host key that a jump host must show, unless this is the first contact. Another port does not end a pin. */
export function jumpHostKey(wanted: JumpAddress, stored: PinnedJump | undefined): string | undefined {
  return wanted.hostKey ?? (stored?.host === wanted.host ? stored.pinnedKey : undefined);
}

/**
 * The way through the jump host that a stack has pinned for a server.
 * @param specs The newest first. After a failed edit, the pin may still be that of an older one.
 */
export function pinnedJump(
  label: string,
  specs: readonly (TenantSpec | undefined)[],
  stored: PinnedJump | undefined,
): Jump | undefined {
  for (const server of specs.flatMap((spec) => spec?.servers.find((each) => each.label === label) ?? [])) {
    const jump = jumpOf(server);
    if (!jump || !stored) return undefined;
    if (jump.host === stored.host) return { ...jump, hostKey: stored.pinnedKey };
  }
  return undefined;
}

/** How to log in to a server's jump host, if it has one. What the spec leaves out there is as for the server. */
export function jumpOf({ ssh }: ServerSpec): Omit<Jump, "hostKey"> | undefined {
  if (!ssh?.jump) return undefined;
  const { host, port, user = ssh.user } = ssh.jump;
  const { privateKey, agentKey } = ssh.jump.privateKey || ssh.jump.agentKey ? ssh.jump : ssh;
  return withoutUndefined({ host, port, user, privateKey, agentKey });
}

/** The login that works once the hardening phase has run. */
export function opsLogin({ host, hostKey, tenantPrivateKey, jump }: SshTarget, port: number): Login {
  return { host, port, user: OPS_USER, privateKey: tenantPrivateKey, hostKey, ...(jump && { jump }) };
}

/** Every login that may work before hardening has run, the best first. */
export function possibleLogins(server: ServerSpec, where: SshTarget): Login[] {
  const otherKeys = where.retiredKeys?.map(({ privateKey }) => privateKey) ?? [];
  const ours = where.ports.map((port) => ({ ...opsLogin(where, port), ...(otherKeys.length > 0 && { otherKeys }) }));
  if (!server.ssh) return ours;
  const { user, privateKey, agentKey, password, port: firstPort = where.nodePort ?? 22 } = server.ssh;
  if ((privateKey ?? agentKey ?? password) === undefined) return ours;
  const ownersPorts = [...new Set([firstPort, ...where.ports])];
  const { host, hostKey, jump } = where;
  const owners = withoutUndefined({ host, user, privateKey, agentKey, password, hostKey, jump });
  return [...ours, ...ownersPorts.map((port) => ({ ...owners, port }))];
}
