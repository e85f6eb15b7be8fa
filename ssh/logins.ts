import type { KeyPair } from "../core/key-pair";
import type { ServerSpec } from "../spec/types";
import type { Login } from "./client";

export const OPS_USER = "ops";

export interface SshTarget {
  host: string;
  /** Where sshd may be listening, the wanted port first. */
  ports: readonly number[];
  /** Where a node's sshd listened when it enrolled. */
  nodePort?: number;
  hostKey?: string;
  tenantPrivateKey: string;
  /** The tenant's earlier keys, while a server may not have the new one yet. */
  retiredKeys?: readonly KeyPair[];
}

/** The login that works once the hardening phase has run. */
export function opsLogin({ host, hostKey, tenantPrivateKey }: SshTarget, port: number): Login {
  return { host, port, user: OPS_USER, privateKey: tenantPrivateKey, hostKey };
}

/** Every login that may work before hardening has run, the best first. */
export function possibleLogins(server: ServerSpec, where: SshTarget): Login[] {
  const otherKeys = where.retiredKeys?.map(({ privateKey }) => privateKey) ?? [];
  const ours = where.ports.map((port) => ({ ...opsLogin(where, port), ...(otherKeys.length > 0 && { otherKeys }) }));
  if (!server.ssh) return ours;
  const { user, privateKey, password, port: firstPort = where.nodePort ?? 22 } = server.ssh;
  if (privateKey === undefined && password === undefined) return ours;
  const ownersPorts = [...new Set([firstPort, ...where.ports])];
  const { host, hostKey } = where;
  return [...ours, ...ownersPorts.map((port) => ({ host, port, user, privateKey, password, hostKey }))];
}
