import { isMapping, pathTo } from "../core/data";
import { MAX_FILE_BYTES } from "../core/text";
import { checkCompose } from "./compose/check";
import { hasCompose } from "./compose/variables";
import { BRIDGE_NAME, bridgeNameOf, hasVariableName, networksOf } from "./compose-networks";
import { DNS_PORT, isDelegating, NAME_SERVER_LABEL } from "./delegation";
import { checkDomains } from "./domains";
import { MAX_NAME_LENGTH } from "./fields";
import { domainOf, holderOf, namesOf } from "./hostnames";
import { coversTcp, DB_PORT, formatPort, parsePort } from "./ports";
import type { Reader } from "./reader";
import { ROLES, runs, type Service, SERVICE_PORTS } from "./roles";
import { SERVER } from "./schema";
import { type ServerDraft, checkJumpHosts } from "./servers";
import type { AppSpec, ServerSpec, TenantSpec, TlsSpec } from "./types";
import { valuesIn } from "./walk";

/** Let's Encrypt issues no certificate for a name with more. */
const MAX_NAME_LABELS = 10;

/** A tenant as far as it could be read. A rule passes over whatever is missing, as that has been reported. */
export interface TenantDraft extends Partial<Pick<TenantSpec, "slug" | "baseDomain" | "sshPort">> {
  servers: ServerDraft[];
  app: Partial<AppSpec>;
  tls: Partial<TlsSpec>;
  vpn: { peers: unknown[] };
}

/** The rules that span the sections of a spec. */
export function checkTenant(tenant: TenantDraft, reader: Reader): void {
  if (hasCompose(tenant.app) && !reader.isAccepted) checkCompose(tenant.app, tenant, reader);
  checkSshPort(tenant, reader);
  checkJumpHosts(tenant.servers, tenant.sshPort, reader);
  checkServicesExist(tenant, reader);
  checkVpnAccess(tenant, reader);
  checkNames(tenant, reader);
  checkDelegation(tenant, reader);
  checkDomains(tenant, reader);
  checkMasks(tenant, reader);
  checkRepeatedNames(tenant, reader);
}

/** A value is written once for all services, but each name once for each. */
function checkRepeatedNames({ app: { env = {}, compose } }: TenantDraft, reader: Reader): void {
  const services = isMapping(compose?.services) ? Object.keys(compose.services).length : 1;
  const bytes = Object.keys(env).join("").length * services;
  if (bytes <= MAX_FILE_BYTES) return;
  const size = `goes to each of ${services} services, and its names then come to ${bytes} bytes, over the limit of 1 MB.`;
  reader.report("app.env", `${size} Move what only some services need into their environment in the compose file.`);
}

/** `maskSpec` masks secrets inside the free-form mappings too. */
function checkMasks({ servers, ...tenant }: TenantDraft, reader: Reader): void {
  const values = [...servers.flatMap((server) => valuesIn(server, SERVER, server.path)), ...valuesIn(tenant)];
  for (const { key, value, path } of values) if (key.freeForm) reader.reportMasks(value, path);
}

function checkSshPort({ sshPort, servers }: TenantDraft, reader: Reader): void {
  if (sshPort === undefined) return;
  const taken: number[] = Object.values(SERVICE_PORTS);
  if (servers.some(({ cloudInit }) => cloudInit.firewall === "db")) taken.push(DB_PORT);
  if (taken.includes(sshPort)) {
    reader.report(
      "sshPort",
      `${sshPort} is a port of our services (${taken.join(", ")}). Choose another, such as 2222.`,
    );
  }
  for (const { path, openPorts } of servers) {
    const clash = openPorts.map(parsePort).find((range) => coversTcp(range, sshPort));
    if (clash)
      reader.report("sshPort", `${sshPort} is in ${path}.openPorts (${formatPort(clash)}). Change one of the two.`);
  }
}

function checkServicesExist({ servers, app, vpn }: TenantDraft, reader: Reader): void {
  const need = (service: Service, path: string): void => {
    // A server whose role could not be read may be the one.
    if (servers.length === 0 || servers.some(({ role }) => !role || runs(role, service))) return;
    const roles = ROLES.filter((role) => runs(role, service)).join(" or ");
    reader.report(path, `needs a server that runs the ${service}. Add one with the role ${roles}, or remove this.`);
  };
  if (vpn.peers.length > 0) need("vpn", "vpn.peers");
  if (app.compose || app.image || Object.keys({ ...app.env, ...app.secretEnv }).length > 0) need("app", "app");
}

function checkVpnAccess({ servers, app: { vpnAccess, compose } }: TenantDraft, reader: Reader): void {
  if (!vpnAccess) return;
  if (servers.length > 0 && !servers.some(({ role }) => !role || (runs(role, "app") && runs(role, "vpn")))) {
    reader.report("app.vpnAccess", "needs the app and the VPN on one server. Use the role all-in-one, or remove this.");
  }
  if (!isMapping(compose?.services)) return;
  const networks = networksOf(compose);
  if (networks.length === 0) {
    const advice = "Put a service on one that is neither external nor internal, or remove this.";
    reader.report(
      "app.vpnAccess",
      `opens the VPN to the compose file's own bridge networks, and it has none. ${advice}`,
    );
  }
  for (const [key, network] of networks) {
    const path = pathTo("app.compose.networks", key);
    if (bridgeNameOf(network)) reader.report(path, `sets ${BRIDGE_NAME}, which app.vpnAccess sets too. Remove one.`);
    if (hasVariableName(network))
      reader.report(`${path}.name`, "can have no variable with app.vpnAccess. Write it out.");
  }
}

function checkDelegation({ servers, tls }: TenantDraft, reader: Reader): void {
  if (!isDelegating(tls)) return;
  const why = "tls.wildcard without a token";
  for (const { path, label } of servers) {
    if (label === NAME_SERVER_LABEL) reader.report(`${path}.label`, `is a DNS name that ${why} takes. Choose another.`);
  }
  const holder = servers.find(({ role }) => role && runs(role, "app"));
  const clash = holder?.openPorts.map(parsePort).find(({ from, to }) => from <= DNS_PORT && DNS_PORT <= to);
  if (!holder || !clash) return;
  const advice = "Leave that port out, or set tls.cloudflareToken.";
  reader.report(`${holder.path}.openPorts`, `has ${formatPort(clash)}, but ${why} takes port ${DNS_PORT}. ${advice}`);
}

function checkNames({ slug, baseDomain, servers, tls }: TenantDraft, reader: Reader): void {
  // The names depend on nothing of a server but its role and label.
  const known = servers.filter(({ role, label }) => role && label) as (ServerDraft & ServerSpec)[];
  const tenant = { slug: slug ?? "x", baseDomain: baseDomain ?? "", servers: known };

  for (const service of ["vpn", "registry"] as const) {
    const holder = holderOf(tenant, service);
    for (const { path } of known.filter(({ label }) => label === service && holder && holder.label !== label)) {
      const clash = `"${service}" is the DNS name of the tenant's ${service}, which is on the server "${holder?.label}"`;
      reader.report(`${path}.label`, `${clash}. Give this server another label.`);
    }
  }

  if (baseDomain === undefined) return;
  const names = [domainOf(tenant), ...known.flatMap((server) => namesOf(tenant, server))];
  if (tls.wildcard) names.push(`_acme-challenge.${domainOf(tenant)}`);
  const long = names.find((name) => name.length > MAX_NAME_LENGTH);
  const deep = names.find((name) => name.split(".").length > MAX_NAME_LABELS);
  if (long) {
    reader.report(
      "baseDomain",
      `makes ${long} longer than DNS's ${MAX_NAME_LENGTH} characters. Shorten it, or the slug.`,
    );
  }
  if (deep) {
    const limit = `a certificate allows ${MAX_NAME_LABELS}`;
    reader.report("baseDomain", `gives ${deep} too many labels, as ${limit}. Use a domain with fewer dots.`);
  }
}
