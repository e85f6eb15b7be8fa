import { isIPv6 } from "node:net";
import type { FirewallRule } from "../clouds/cloud";
import { DNS_PORT } from "../spec/delegation";
import { DB_PORT, publicPorts } from "../spec/ports";
import type { ServerSpec } from "../spec/types";

const ANYWHERE = ["0.0.0.0/0", "::/0"];

/**
 * The rules of the cloud's firewall. They open the same ports as ufw does on the server.
 * @param siblings The tenant's other servers, or undefined where they cannot be known yet and ufw alone narrows the rule.
 * @param answersDns The server opens DNS's port by itself, for as long as it orders the wildcard.
 */
export function firewallRules(
  server: ServerSpec,
  sshPorts: readonly number[],
  siblings: string[] | undefined,
  answersDns = false,
): FirewallRule[] {
  const only = (port: number): FirewallRule["ports"][number] => ({ from: port, to: port });
  const rules: FirewallRule[] = [{ name: "ssh", protocol: "tcp", ports: sshPorts.map(only), sources: ANYWHERE }];
  for (const protocol of ["tcp", "udp"] as const) {
    const ports = publicPorts(server).filter((range) => range.protocol === protocol);
    if (ports.length > 0) rules.push({ name: `public-${protocol}`, protocol, ports, sources: ANYWHERE });
    if (answersDns) rules.push({ name: `acme-dns-${protocol}`, protocol, ports: [only(DNS_PORT)], sources: ANYWHERE });
  }
  // The VPN's range arrives inside the tunnel, so the cloud's firewall never sees it.
  const dbSources = siblings?.map((address) => `${address}/${isIPv6(address) ? 128 : 32}`) ?? ANYWHERE;
  if (server.cloudInit.firewall === "db" && dbSources.length > 0) {
    rules.push({ name: "database", protocol: "tcp", ports: [only(DB_PORT)], sources: dbSources });
  }
  // Path MTU discovery needs it, and ufw lets it in too.
  return [...rules, { name: "icmp", protocol: "icmp", ports: [], sources: ANYWHERE }];
}
