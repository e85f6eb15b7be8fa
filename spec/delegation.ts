/** Without a token, the app's server proves the wildcard by answering for `_acme-challenge.SLUG.BASE` itself. */
import { domainOf, holderOf } from "./hostnames";
import type { ServerSpec, TenantSpec, TlsSpec } from "./types";

export const DNS_PORT = 53;
/** The name server has a name of its own: the app's may be proxied, and an NS record must not rely on a wildcard. */
export const NAME_SERVER_LABEL = "acme-ns";

export interface ChallengeDelegation {
  /** The name of the NS record. */
  name: string;
  /** Its content: a name that needs an address record of its own, never proxied. */
  target: string;
  /** The label of the server that answers. */
  server: string;
}

type Tenant = Pick<TenantSpec, "slug" | "baseDomain"> & {
  servers: readonly Pick<ServerSpec, "label" | "role">[];
  tls: Partial<TlsSpec>;
};

export function isDelegating({ wildcard, cloudflareToken }: Partial<TlsSpec>): boolean {
  return wildcard === true && cloudflareToken === undefined;
}

export function delegationOf(spec: Tenant): ChallengeDelegation | undefined {
  const server = isDelegating(spec.tls) ? holderOf(spec, "app")?.label : undefined;
  if (server === undefined) return undefined;
  return { name: `_acme-challenge.${domainOf(spec)}`, target: `${NAME_SERVER_LABEL}.${domainOf(spec)}`, server };
}
