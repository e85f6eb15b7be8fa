import { isIPv4 } from "node:net";
import { isMapping } from "../../core/data";
import { sha256Hex } from "../../core/digest";
import { BRIDGE_NAME, bridgeNameOf, hasVariableName, networksOf, networksUsedBy } from "../../spec/compose-networks";
import { runs } from "../../spec/roles";
import { forwardsIpv6 } from "../docker";
import type { ServerPlan } from "../plan";
import type { Compose, Data } from "./compose";

export interface AppNetworks {
  compose: Compose;
  /** The bridges that the compose file names itself. */
  namedBridges: string[];
}

/** The container guard lets bridges with this prefix start connections to the VPN. */
const VPN_BRIDGE_PREFIX = "br-vpn-";

/** Gives the app's networks IPv6 where visitors come in by `openPorts`, and the VPN where the spec asks for it. */
export function appNetworks(compose: Compose, { spec, server }: Pick<ServerPlan, "spec" | "server">): AppNetworks {
  const visited = Object.values(compose.services).filter(takesIpv6Visitors).flatMap(networksUsedBy);
  const networks = networksOf(compose);
  const changed: Record<string, Data> = {};
  for (const [key, network] of networks) {
    // Compose v1 would label the network with a name that is not known here, so it could not be told from an old one.
    if (hasVariableName(network)) continue;
    const ipv6 = forwardsIpv6(server) && visited.includes(key) && network.enable_ipv6 === undefined;
    const vpn = spec.app.vpnAccess === true && runs(server.role, "vpn");
    if (!ipv6 && !vpn) continue;
    const digest = sha256Hex(key);
    const label = [...(ipv6 ? ["ipv6"] : []), ...(vpn ? ["vpn"] : [])].join("+");
    const bridge = { [BRIDGE_NAME]: VPN_BRIDGE_PREFIX + digest.slice(0, 8) };
    changed[key] = {
      ...network,
      ...(ipv6 && { enable_ipv6: true, ipam: withIpv6Subnet(network.ipam, digest) }),
      ...(vpn && { driver_opts: { ...(network.driver_opts as Data), ...bridge } }),
      labels: withLabel(network.labels, "forge.features", label),
    };
  }
  return {
    compose:
      Object.keys(changed).length > 0
        ? { ...compose, networks: { ...(compose.networks as Data), ...changed } }
        : compose,
    namedBridges: networks.flatMap(([, network]) => bridgeNameOf(network) ?? []),
  };
}

/** Whether the service publishes a port on more than an IPv4 address. */
function takesIpv6Visitors({ ports }: Data): boolean {
  const hostOf = (port: unknown): string => String(isMapping(port) ? port.host_ip : String(port).split(":")[0]);
  return Array.isArray(ports) && ports.some((port) => !isIPv4(hostOf(port).trim()));
}

/** Docker before version 27 picks no IPv6 subnet by itself. This one is a unique local /64, made from `digest`. */
function withIpv6Subnet(given: unknown, digest: string): Data {
  const ipam = isMapping(given) ? given : {};
  const config = Array.isArray(ipam.config) ? (ipam.config as unknown[]) : [];
  if (config.some((pool) => isMapping(pool) && String(pool.subnet).includes(":"))) return ipam;
  const prefix = `fd${digest.slice(0, 14)}`.replace(/.{4}/g, "$&:");
  return { ...ipam, config: [...config, { subnet: `${prefix}:/64` }] };
}

function withLabel(labels: unknown, name: string, value: string): unknown {
  return Array.isArray(labels)
    ? [...(labels as unknown[]), `${name}=${value}`]
    : { ...(labels as Data), [name]: value };
}
