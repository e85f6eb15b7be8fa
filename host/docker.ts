import { servesHttps } from "../spec/roles";
import type { ServerSpec } from "../spec/types";

export const DOCKER_SETTINGS_PATH = "/etc/docker/daemon.json";

/**
 * The settings under which Docker forwards IPv6 by NAT, as it does IPv4. Before version 27 that counts as experimental.
 * The range is that of Docker's default network: unique local addresses, which never leave the server.
 */
export const DOCKER_IPV6 = { experimental: true, ip6tables: true, ipv6: true, "fixed-cidr-v6": "fd8b:41c7:9e52::/64" };

/** Without `openPorts` no visitor reaches a container directly, so Docker and IPv6 forwarding are left as they are. */
export function forwardsIpv6({ role, openPorts }: ServerSpec): boolean {
  return servesHttps(role) && openPorts.length > 0;
}
