/** The names and types by which stacks know a tenant's resources. A change here replaces them. */
import { cloudLabel } from "../spec/slug";
import type { CloudServerSpec } from "../spec/types";

export const TENANT_TYPE = "hiveforge:index:Tenant";
export const COMMAND_TYPE = "command:remote:Command";
export const RECORD_TYPE = "cloudflare:index/dnsRecord:DnsRecord";
export const PASSWORD_TYPE = "random:index/randomPassword:RandomPassword";
export const ID_TYPE = "random:index/randomId:RandomId";
/** Only in a stack of release 0.1.0, until its key has been replaced. */
export const EXPOSED_SEED_TYPE = "random:index/randomBytes:RandomBytes";

/** The resources of hiveforge's dynamic provider. `Charter` is the accepted spec, and `Contact` a server that existed before. */
export type DynamicKind =
  | "Peers"
  | "RetiredKeys"
  | "Charter"
  | "Installation"
  | "Contact"
  | "JumpHost"
  | "Membership"
  | "SshPorts"
  | "AuditEntry"
  | "Healthy";
export const dynamicType = (kind: DynamicKind): string => `pulumi-nodejs:dynamic/hiveforge:${kind}`;

/** The component's name in the program that hiveforge ships. */
export const DEFAULT_TENANT_NAME = "tenant";

export const GENERATED = {
  serverSecret: "server-secret",
  registryPassword: "registry-password",
  appSecretKey: "app-secret-key",
  adminPassword: "admin-password",
} as const;
export type GeneratedSecret = keyof typeof GENERATED;

export const secretName = (tenant: string, secret: GeneratedSecret): string => `${tenant}-${GENERATED[secret]}`;
export const sshKeyName = (tenant: string): string => `${tenant}-ssh-key`;
export const serverName = (tenant: string, label: string): string => `${tenant}-${label}`;

/** A server's name in the enrollment organisation. It has the cloud in it, since two servers exist during a move. */
export const nodeName = (slug: string, { label, cloud }: CloudServerSpec, tenantId: string): string =>
  `${cloudLabel([slug, label, cloud], 54)}-${tenantId.slice(0, 8)}`;

export const phaseName = (tenant: string, label: string, phase: string): string => `${tenant}-${label}-${phase}`;

/** Named after the name that it serves, not the server, so that a name moves between servers in place. */
export function recordName(tenant: string, domain: string, name: string, type: string): string {
  const prefix = name === domain ? "@" : name.slice(0, -domain.length - 1);
  return `${tenant}-${prefix}-${type}`;
}
