import type { Secret } from "../core/secret";
import type { ServerSpec, TenantSpec } from "../spec/types";

export type TenantSecrets = Record<"serverSecret" | "registryPassword" | "appSecretKey" | "adminPassword", Secret>;

/** All that one server's phases are made from. */
export interface ServerPlan {
  spec: TenantSpec;
  server: ServerSpec;
  /** The public half of the key that hiveforge logs in with. Absent when a phase is only shown. */
  tenantKey?: string;
  secrets: TenantSecrets;
  /** A server whose VPN has one of these public keys makes a new key. */
  retiredVpnKeys?: readonly string[];
  /** The IPv4 addresses of the tenant's other servers. Only the `db` firewall profile uses them. */
  siblings: string[];
  /** Has the phases keep the app stopped, and show the notice. */
  isSuspended?: boolean;
}
