import { domainOf, holderOf, hostOf } from "../spec/hostnames";
import { runs, SERVICE_PORTS } from "../spec/roles";
import type { ServerSpec, TenantSpec } from "../spec/types";
import { MANAGED, PATHS } from "./paths";

/** The bits of a client's address by which its wrong registry logins are counted. One IPv6 client has a whole /64. */
export const CLIENT_PREFIX = { ipv4: 32, ipv6: 64 } as const;

/**
 * `?` yields to the app's own header. Each has its own line, since in one block Caddy sets all or none.
 * HSTS leaves subdomains out, because challenges under the wildcard's name may speak plain HTTP.
 */
const DEFAULT_HEADERS = [
  "header ?Strict-Transport-Security max-age=31536000",
  "header ?X-Content-Type-Options nosniff",
];

/** What fail2ban reads, without any text that the client chose. Caddy's versions log a 401 at different levels. */
const LOGIN_LOG = nested("log registry-logins", [
  "include http.log.access",
  ...nested("format filter", [
    "wrap json",
    ...nested("fields", [
      ...nested("request>remote_ip ip_mask", [`ipv4 ${CLIENT_PREFIX.ipv4}`, `ipv6 ${CLIENT_PREFIX.ipv6}`]),
      ...["method", "host", "uri", "headers", "tls"].map((field) => `request>${field} delete`),
      "resp_headers delete",
    ]),
  ]),
]);

const BANNED_ANSWER = JSON.stringify({
  errors: [{ code: "TOOMANYREQUESTS", message: "Too many wrong logins from this address. Try again later." }],
});

export function renderCaddyfile(spec: TenantSpec, server: ServerSpec): string {
  const options = [
    // Connecting to a socket takes permission to write to it, which Caddy's umask leaves to its own user.
    `admin unix/${PATHS.caddyAdmin}`,
    `email ${token(spec.adminEmail)}`,
    `acme_ca ${token(spec.tls.acmeDirectory)}`,
  ];
  // Caddy trusts this file instead of the system's roots, so the bundle holds both.
  if (spec.tls.trustedCa) options.push(`acme_ca_root ${PATHS.caBundle}`);
  // HTTP/3 would be advertised on a UDP port that the firewall keeps closed.
  options.push(...nested("servers", ["protocols h1 h2"]));
  const hasRegistry = runs(server.role, "registry");
  if (hasRegistry) options.push(...LOGIN_LOG);
  // Caddy picks a site's log by the Host header as it is spelled. If the wildcard had no `log`, the registry's name in
  // capitals or with a port would go unlogged. So every site has one, and the app's routes skip it.
  const common = [...DEFAULT_HEADERS, ...(hasRegistry ? ["log"] : [])];
  const sites = sitesOf(spec, server);
  const wildcard = wildcardOf(spec, server);
  if (wildcard) sites.set(wildcard, [`tls ${PATHS.wildcard} ${PATHS.wildcard}`, ...appRoute(server)]);
  const blocks = [nested("", options), ...[...sites].map(([name, routes]) => nested(name, [...common, ...routes]))];
  return `${MANAGED}\n${blocks.map((lines) => `${lines.join("\n")}\n`).join("\n")}`;
}

/** The names, other than the wildcard, at which Caddy answers on this server. */
export function siteNamesOf(spec: TenantSpec, server: ServerSpec): string[] {
  return [...sitesOf(spec, server).keys()];
}

/** `*.SLUG.BASE`, if this server is to hold its certificate. */
export function wildcardOf(spec: TenantSpec, server: ServerSpec): string | undefined {
  return spec.tls.wildcard && holderOf(spec, "app")?.label === server.label ? `*.${domainOf(spec)}` : undefined;
}

function sitesOf(spec: TenantSpec, server: ServerSpec): Map<string, string[]> {
  const sites = new Map<string, string[]>();
  if (runs(server.role, "app")) sites.set(hostOf(spec, server, "app"), appRoute(server));
  if (runs(server.role, "registry")) {
    const name = hostOf(spec, server, "registry");
    // A second all-in-one has one name for both, and the registry's whole API lies under /v2/.
    const app = sites.get(name);
    sites.set(name, app ? [...nested("handle /v2/*", registryRoute()), ...nested("handle", app)] : registryRoute());
  }
  return sites;
}

function appRoute({ role }: ServerSpec): string[] {
  return [...(runs(role, "registry") ? ["skip_log"] : []), proxy(SERVICE_PORTS.app)];
}

/** fail2ban bans a client by making a file. A ban in the firewall would close the site too, which has the same port. */
function registryRoute(): string[] {
  const client = `{http.request.remote.host/${CLIENT_PREFIX.ipv4},${CLIENT_PREFIX.ipv6}}`;
  return [
    // Docker's first request has no credentials, and its 401 is no wrong login.
    "@anonymous header !Authorization",
    "skip_log @anonymous",
    ...nested("@banned file", [`root ${PATHS.registryBans}`, `try_files /${client}`]),
    ...nested("handle @banned", [
      "skip_log",
      "header Content-Type application/json",
      `respond \`${BANNED_ANSWER}\` 429`,
    ]),
    proxy(SERVICE_PORTS.registry),
  ];
}

function proxy(port: number): string {
  return `reverse_proxy 127.0.0.1:${port}`;
}

function nested(head: string, lines: readonly string[]): string[] {
  return [`${head} {`.trim(), ...lines.map((line) => `\t${line}`), "}"];
}

/** Caddy expands braces even inside quotes and has no escape for them, so what it would read is percent-encoded. */
function token(text: string): string {
  const inert = text.replace(/[\s"\\{}`]/g, encodeURIComponent);
  return /^[\w@:/.+%-]+$/.test(inert) ? inert : `"${inert}"`;
}
