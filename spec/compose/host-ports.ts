/** The ports of the server that a compose file takes. */
import { type Mapping, pathTo } from "../../core/data";
import { DNS_PORT } from "../delegation";
import { formatPort, type PortRange, publicPorts } from "../ports";
import { type Role, runs, SERVICE_PORTS } from "../roles";
import type { ServerSpec } from "../types";
import { hasProfile, replicasOf } from "./consistency";
import { mappingOf, pathOf, type Place, type Report, valueAt } from "./places";
import { covers, type ServicePort } from "./published-ports";
import { otherPorts, type Web } from "./web";

export interface Hosts {
  sshPort?: number;
  /** Those that run the app. */
  servers: readonly { role?: Role }[];
  answersDns: boolean;
}

const placeOf = ({ service, index }: ServicePort): Place => ["services", service, "ports", index];

function takenPorts({ sshPort, servers, answersDns }: Hosts): [port: number, protocol: string, why: string][] {
  const has = (service: "vpn" | "registry"): boolean => servers.some(({ role }) => role && runs(role, service));
  const caddy = "is Caddy's, which passes the site on to the service in app.service";
  const dns = "is where the server proves tls.wildcard, unless it has tls.cloudflareToken";
  const all: [number | undefined | false, string, string][] = [
    [SERVICE_PORTS.http, "tcp", caddy],
    [SERVICE_PORTS.https, "tcp", caddy],
    [SERVICE_PORTS.caddyAdmin, "tcp", "is Caddy's"],
    [SERVICE_PORTS.app, "tcp", "is where hiveforge publishes app.port of app.service"],
    [sshPort, "tcp", "is the tenant's sshPort"],
    [has("registry") && SERVICE_PORTS.registry, "tcp", "is the registry's on this server"],
    [has("vpn") && SERVICE_PORTS.vpn, "udp", "is the VPN's on this server"],
    [answersDns && DNS_PORT, "udp", dns],
    [answersDns && DNS_PORT, "tcp", dns],
  ];
  return all.flatMap(([port, protocol, why]) => (port ? [[port, protocol, why]] : []));
}

function clash(a: ServicePort, b: ServicePort): boolean {
  const isEverywhere = ({ address = "0.0.0.0" }: ServicePort): boolean => address === "0.0.0.0";
  const isIpv6 = ({ address = "" }: ServicePort): boolean => address.includes(":");
  const sameAddress = a.address === b.address || ((isEverywhere(a) || isEverywhere(b)) && !isIpv6(a) && !isIpv6(b));
  // Compose drops an entry that a service repeats.
  const isRepeat = a.service === b.service && a.target.from === b.target.from && a.address === b.address;
  if (!a.host || !b.host || isRepeat || a.protocol !== b.protocol || !sameAddress) return false;
  return a.host.from <= b.host.to && b.host.from <= a.host.to;
}

/** Given a range for one port, Docker picks a free port in it. */
const isFixed = ({ host, target }: ServicePort): boolean =>
  host !== undefined && host.to - host.from === target.to - target.from;

export function checkHostPorts(compose: Mapping, web: Web | undefined, hosts: Hosts, report: Report): void {
  const serviceOf = (name: string): Mapping => mappingOf(valueAt(compose, ["services", name]));
  const taken = takenPorts(hosts);
  const running: ServicePort[] = [];
  for (const port of otherPorts(compose, web)) {
    const service = serviceOf(port.service);
    const [number, , why] =
      taken.find(([each, protocol]) => protocol === port.protocol && covers(port.host, each)) ?? [];
    if (number !== undefined) {
      // Until the web service is known, an entry that may turn out to be the site's is let be.
      const mayBeSite = [SERVICE_PORTS.http, SERVICE_PORTS.https, SERVICE_PORTS.app].some((each) => each === number);
      if (web || !mayBeSite) report(placeOf(port), `host port ${number} ${why}. Publish another, or remove this.`);
    } else if (isFixed(port) && !hasProfile(service) && replicasOf(service) !== 0) {
      const other = running.find((each) => clash(each, port));
      if (other)
        report(placeOf(port), `takes a host port that ${pathTo("", other.service)} publishes too. Change one.`);
      else if (replicasOf(service) > 1)
        report(placeOf(port), "is one host port for several containers. Remove it, or run one.");
      running.push(port);
    }
  }
}

/** A warning for each published port that no visitor can reach. */
export function closedPorts(compose: Mapping, web: Web | undefined, servers: readonly ServerSpec[]): string[] {
  const isLocal = ({ address = "" }: ServicePort): boolean => /^(127\.|::1$|10\.13\.13\.)/.test(address);
  return otherPorts(compose, web).flatMap((port) => {
    const { host, protocol } = port;
    if (isLocal(port)) return [];
    const path = pathOf(placeOf(port));
    if (!host)
      return `${path}: Docker picks the host port, and the firewall keeps it closed. If visitors need it, choose one and add it to openPorts.`;
    const isOpen = (server: ServerSpec): boolean =>
      publicPorts(server).some(
        (open) => open.protocol === protocol && covers(open, host.from) && covers(open, host.to),
      );
    const closed = servers.filter((server) => !isOpen(server)).map(({ label }) => label);
    if (closed.length === 0) return [];
    return `${path}: the firewall keeps ${formatPort({ ...host, protocol } as PortRange)} closed. If visitors need it, add it to openPorts of ${closed.join(" and ")}. Other services reach it without.`;
  });
}
