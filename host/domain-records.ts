/** What the operator's side knows of customers' domains. host/domains/ is the program that serves them. */
import { domainOf, holderOf } from "../spec/hostnames";
import type { ServerSpec, TenantSpec } from "../spec/types";

/** It has a folder for each domain, with the site that the Caddyfile imports. Only the server's timer writes them. */
export const DOMAIN_SITES = "/etc/caddy/domains";
/** The server answers below it, over HTTP and for that domain's name, with what it last found. */
export const DOMAIN_STATUS_PATH = "/.well-known/hiveforge-domain";

/** @param facts Of the server's phases. One that release 0.6.0 set up has no id until its next `up`. */
export function statusPathIn({ domainStatusId: id }: Record<string, string>): string {
  return id ? `${DOMAIN_STATUS_PATH}/${encodeURIComponent(id)}` : DOMAIN_STATUS_PATH;
}

/** A record for the customer to make. */
export interface DomainRecord {
  name: string;
  type: "CNAME" | "A" | "AAAA";
  content: string;
}

export interface DomainRecords {
  /** In punycode. */
  name: string;
  /** A CNAME to `SLUG.BASE`, or at a zone's apex the server's addresses. */
  records: DomainRecord[];
}

/** The domains at which this server answers. */
export function domainsOn(spec: TenantSpec, server: ServerSpec): string[] {
  return holderOf(spec, "app")?.label === server.label ? (spec.domains ?? []) : [];
}

/**
 * @param addresses Of the app's server.
 * @param facts Of that server's phases. It reports each name that DNS shows to be a zone's apex, such as example.co.uk.
 */
export function domainRecordsOf(
  tenant: Pick<TenantSpec, "slug" | "baseDomain" | "domains">,
  addresses: readonly string[],
  facts: Record<string, string> = {},
): DomainRecords[] {
  return (tenant.domains ?? []).map((name) => ({
    name,
    records:
      name.split(".").length === 2 || facts[`apex:${name}`]
        ? addresses.map((content) => ({ name, type: content.includes(":") ? "AAAA" : "A", content }))
        : [{ name, type: "CNAME", content: domainOf(tenant) }],
  }));
}
