// Every address is from a range set aside for documentation, and exists only inside the lab's namespaces.

/** The router, the home of the lab's services, and where the product's connections come from. */
export const HUB = "192.0.2.1";
export const RESOLVER = "192.0.2.2";
/** The CAs' own, which remembers no miss. */
export const CA_RESOLVER = "192.0.2.3";
export const AUTHORITATIVE = "192.0.2.53";
export const PEER = "203.0.113.7";

const GUEST_PREFIX = "198.51.100";
export const GUEST_RANGE = `${GUEST_PREFIX}.0/24`;
export const GUEST_ADDRESSES = Array.from({ length: 240 }, (_, index) => `${GUEST_PREFIX}.${index + 10}`);

export const GUEST_RANGE_V6 = "2001:db8:100::/48";

/** A machine has the first address of a /64 of its own, as at Hetzner: 198.51.100.10 goes with 2001:db8:100:10::1. */
export function ipv6Of(ipv4: string): string {
  return `2001:db8:${ipv4.split(".").slice(2).join(":")}::1`;
}

export const APT_PORT = 3142;

export const NAME_SERVER = "ns1.lab.test";
export const ACME_HOST = "acme.lab.test";
export const FALLBACK_ACME_HOST = "fallback-acme.lab.test";
export const CLOUDFLARE_HOST = "api.cloudflare.com";
export const DOCKER_HUB_HOST = "registry-1.docker.io";
export const REGISTRY_HOSTS = [DOCKER_HUB_HOST, "ghcr.io"];
