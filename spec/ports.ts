import { InputError } from "../core/errors";
import { type Role, runs, SERVICE_PORTS, servesHttps } from "./roles";

export interface PortRange {
  from: number;
  to: number;
  protocol: "tcp" | "udp";
}

export const MAX_PORT = 65535;

/** The port that the `db` firewall profile opens to the VPN and to the tenant's other servers. */
export const DB_PORT = 5432;

export const VPN_RANGE = "10.13.13.0/24";

/** Reads `1337`, `30000-30100` or `30000:30100`, each with an optional `/tcp` (the default) or `/udp`. */
export function parsePort(text: string): PortRange {
  const match = /^(\d+)(?:\s*[-:–]\s*(\d+))?(?:\s*\/\s*(tcp|udp))?$/.exec(text.trim().toLowerCase());
  if (!match) throw InputError.at("", "must be a port or a range, such as 1337, 53/udp or 30000-30100/tcp.");
  const [from, to] = [Number(match[1]), Number(match[2] ?? match[1])];
  if (from > to) throw InputError.at("", `the range runs backwards. Write ${to}-${from}.`);
  if (from < 1 || to > MAX_PORT) throw InputError.at("", `ports run from 1 to ${MAX_PORT}. Choose within those.`);
  return { from, to, protocol: match[3] === "udp" ? "udp" : "tcp" };
}

export function formatPort({ from, to, protocol }: PortRange): string {
  return `${from === to ? from : `${from}-${to}`}/${protocol}`;
}

export function coversTcp({ from, to, protocol }: PortRange, port: number): boolean {
  return protocol === "tcp" && from <= port && port <= to;
}

/** The same ports in the fewest ranges: TCP before UDP, then from the lowest. */
export function mergePorts(ranges: readonly PortRange[]): PortRange[] {
  const merged: PortRange[] = [];
  for (const range of ranges.toSorted(
    (a, b) => Number(a.protocol === "udp") - Number(b.protocol === "udp") || a.from - b.from,
  )) {
    const last = merged.at(-1);
    if (last?.protocol === range.protocol && range.from <= last.to + 1) last.to = Math.max(last.to, range.to);
    else merged.push({ ...range });
  }
  return merged;
}

/** What a server opens to the whole internet besides SSH: its role's ports, its profile's and its `openPorts`. */
export function publicPorts(server: { role: Role; openPorts: string[]; cloudInit: { firewall: string } }): PortRange[] {
  const ports = [...server.openPorts];
  if (servesHttps(server.role) || server.cloudInit.firewall === "web") {
    ports.push(`${SERVICE_PORTS.http}/tcp`, `${SERVICE_PORTS.https}/tcp`);
  }
  if (runs(server.role, "vpn")) ports.push(`${SERVICE_PORTS.vpn}/udp`);
  return mergePorts(ports.map(parsePort));
}
