import { DB_PORT, formatPort, publicPorts, VPN_RANGE } from "../spec/ports";
import type { ServerSpec, TenantSpec } from "../spec/types";

/** What ufw allows besides SSH, each rule in the words that `ufw show added` prints after `ufw allow`. */
export function firewallRules(server: ServerSpec): string[] {
  const open = publicPorts(server).map((range) => formatPort(range).replace("-", ":"));
  return [...new Set([...open, ...databaseRules(server, [VPN_RANGE])])];
}

/** The servers whose addresses a server's firewall names: all others, if it has the `db` profile. */
export function siblingsOf({ servers }: Pick<TenantSpec, "servers">, server: ServerSpec): ServerSpec[] {
  return server.cloudInit.firewall === "db" ? servers.filter((other) => other !== server) : [];
}

/** The rules that let `sources` reach the database, on a server with the `db` profile. */
export function databaseRules(server: ServerSpec, sources: readonly string[]): string[] {
  if (server.cloudInit.firewall !== "db") return [];
  return [...new Set(sources)].sort().map((source) => `from ${source} to any port ${DB_PORT} proto tcp`);
}
