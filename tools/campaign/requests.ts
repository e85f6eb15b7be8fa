import type { Fault } from "../../lab";

export type RequestPattern = Required<Pick<Fault, "service" | "method" | "path">>;

const of =
  (service: Fault["service"]) =>
  (method: string, path: string): RequestPattern => ({ service, method, path });
const [linode, hetzner, cloudflare] = [of("linode"), of("hetzner"), of("cloudflare")];

/** The calls to the clouds at which a fault can trigger. */
export const REQUESTS = {
  "linode-check-token": linode("GET", "/profile"),
  "linode-list": linode("GET", "/linode/instances\\?"),
  "linode-create-firewall": linode("POST", "/firewalls$"),
  "linode-create-instance": linode("POST", "/linode/instances$"),
  "linode-read-instance": linode("GET", "/linode/instances/\\d+$"),
  "linode-set-rules": linode("PUT", "/rules$"),
  "linode-resize": linode("POST", "/resize$"),
  "linode-delete-instance": linode("DELETE", "/linode/instances/"),
  "linode-delete-firewall": linode("DELETE", "/firewalls/"),
  "hetzner-check-token": hetzner("GET", "/locations"),
  "hetzner-list": hetzner("GET", "/servers\\?"),
  "hetzner-create-key": hetzner("POST", "/ssh_keys$"),
  "hetzner-create-firewall": hetzner("POST", "/firewalls$"),
  "hetzner-create-instance": hetzner("POST", "/servers$"),
  "hetzner-read-instance": hetzner("GET", "/servers/\\d+$"),
  "hetzner-set-rules": hetzner("POST", "/set_rules$"),
  "hetzner-resize": hetzner("POST", "/change_type$"),
  "hetzner-delete-instance": hetzner("DELETE", "/servers/"),
  "hetzner-delete-firewall": hetzner("DELETE", "/firewalls/"),
  "hetzner-delete-key": hetzner("DELETE", "/ssh_keys/"),
  "cloudflare-list": cloudflare("GET", "/dns_records\\?"),
  "cloudflare-create-record": cloudflare("POST", "/dns_records$"),
  "cloudflare-change-record": cloudflare("PUT", "/dns_records/"),
  "cloudflare-delete-record": cloudflare("DELETE", "/dns_records/"),
} satisfies Record<string, RequestPattern>;

export type RequestName = keyof typeof REQUESTS;
