import { MASK, Secret } from "../core/secret";
import { domainOf, holderOf, hostOf } from "../spec/hostnames";
import { runs, SERVICE_PORTS } from "../spec/roles";
import type { ServerSpec, TenantSpec, TlsSpec } from "../spec/types";
import { DOMAIN_SITES, domainsOn } from "./domain-records";
import { MANAGED, PATHS } from "./paths";

/** The settings of the second CA's issuer. They hold the binding's key, so only Caddy may read them. */
export const FALLBACK_ISSUER = "/etc/caddy/fallback.caddyfile";

/** The bits of a client's address by which its wrong registry logins are counted. One IPv6 client has a whole /64. */
export const CLIENT_PREFIX = { ipv4: 32, ipv6: 64 } as const;

/**
 * `?` yields to the app's own header. Each has its own line, since in one block Caddy sets all or none.
 * HSTS leaves subdomains out, because challenges under the wildcard's name may speak plain HTTP.
 */
const NO_SNIFFING = "header ?X-Content-Type-Options nosniff";
const DEFAULT_HEADERS = ["header ?Strict-Transport-Security max-age=31536000", NO_SNIFFING];

function filtered(...fields: string[]): string[] {
  return nested("format filter", ["wrap json", ...nested("fields", fields)]);
}

/**
 * Any header or query may hold a credential, and so may the path of a link that was sent by mail, such as CTFd's
 * `/reset_password/TOKEN`. Caddy's own log needs this too, as it names each request that fails.
 */
const WITHOUT_CREDENTIALS = filtered(
  `request>uri regexp "(?i)([?]|/(?:reset|confirm|verify|invit)[^/?]*/).*" "$1${MASK}"`,
  ...["request>headers", "request>tls", "resp_headers", "user_id"].map((field) => `${field} delete`),
);

const LOGS = [
  ...nested("log", WITHOUT_CREDENTIALS),
  ...nested("log access", [
    "include http.log.access",
    ...nested(`output file ${PATHS.accessLog}`, ["roll_size 10MiB", "roll_keep 10", "roll_keep_for 720h"]),
    ...WITHOUT_CREDENTIALS,
  ]),
];

/** Gives a site the next logger from `log0` on, by which the requests for the app's names are kept out of the journal. */
const OWN_LOGGER = nested("log", ["output discard"]);

/** What fail2ban reads, without any text that the client chose. Caddy's versions log a 401 at different levels. */
const loginLog = (appSites: number): string[] =>
  nested("log registry-logins", [
    "include http.log.access",
    `exclude ${Array.from({ length: appSites }, (_, index) => `http.log.access.log${index}`).join(" ")}`,
    ...filtered(
      ...nested("request>remote_ip ip_mask", [`ipv4 ${CLIENT_PREFIX.ipv4}`, `ipv6 ${CLIENT_PREFIX.ipv6}`]),
      ...["method", "host", "uri", "headers", "tls"].map((field) => `request>${field} delete`),
      "resp_headers delete",
    ),
  ]);

/** Sets `user_id` in the log, so that fail2ban does not count the app's 401s. A client has no say in that field. */
const NOT_A_LOGIN = nested("map {host} {http.auth.user.id}", ["default app"]);

/** A release moves the app's traffic by its connections, so none may outlast its request. */
const NEW_CONNECTIONS = nested("transport http", ["keepalive off"]);

const BANNED_ANSWER = JSON.stringify({
  errors: [{ code: "TOOMANYREQUESTS", message: "Too many wrong logins from this address. Try again later." }],
});

/**
 * What each site of a suspended tenant begins with. The rewrite puts it ahead of every other route, and Caddy answers
 * a CA's challenge before any. host/shell/suspension.sh finds it by its comments.
 */
export const NOTICE = [
  "# Suspended",
  "rewrite * /unavailable",
  ...nested("handle /unavailable", [
    "header Cache-Control no-store",
    'header Content-Type "text/plain; charset=utf-8"',
    'respond "This site is temporarily unavailable." 503',
  ]),
  "# End of the notice",
];

export function renderCaddyfile(spec: TenantSpec, server: ServerSpec, isSuspended = false): string {
  const options = [
    // Connecting to a socket takes permission to write to it, which Caddy's umask leaves to its own user.
    `admin unix/${PATHS.caddyAdmin}`,
    `email ${token(spec.adminEmail)}`,
    `acme_ca ${token(spec.tls.acmeDirectory)}`,
  ];
  // Caddy trusts this file instead of the system's roots, so the bundle holds both.
  if (spec.tls.trustedCa) options.push(`acme_ca_root ${PATHS.caBundle}`);
  // Caddy asks its issuers in turn, for a renewal too. Each takes from the options above what it does not set itself.
  if (spec.tls.fallback) options.push("cert_issuer acme", ...nested("cert_issuer acme", [`import ${FALLBACK_ISSUER}`]));
  // HTTP/3 would be advertised on a UDP port that the firewall keeps closed.
  options.push(...nested("servers", ["protocols h1 h2"]));
  options.push(...LOGS, ...(runs(server.role, "registry") ? loginLog(1 + domainsOn(spec, server).length) : []));
  const sites = sitesOf(spec, server);
  const wildcard = wildcardOf(spec, server);
  // Caddy serves this file for every name that it covers, and orders nothing for those.
  if (wildcard) sites.set(wildcard, [`tls ${PATHS.wildcard} ${PATHS.wildcard}`, ...appRoute(server)]);
  // Caddy picks a site's logger by the Host header as it is spelled, so the registry's name in capitals or with a port
  // gets the wildcard's. Only a site that cannot stand for the registry may have a logger that fail2ban does not read.
  const logOf = (name: string): string[] =>
    name === hostOf(spec, server, "app") && name !== hostOf(spec, server, "registry") ? OWN_LOGGER : ["log"];
  const first = [...(isSuspended ? NOTICE : []), ...DEFAULT_HEADERS];
  const blocks = [
    nested("", options),
    ...[...sites].map(([name, routes]) => nested(name, [...first, ...logOf(name), ...routes])),
    ...domainBlocks(spec, server, isSuspended),
  ];
  return `${MANAGED}\n${blocks.map((lines) => `${lines.join("\n")}\n`).join("\n")}`;
}

export function renderFallbackIssuer({ acmeDirectory, keyId, hmacKey }: NonNullable<TlsSpec["fallback"]>): Secret {
  const textWith = (key: string | undefined): string => {
    const binding = keyId && key ? [`eab ${token(keyId)} ${key}`] : [];
    return [MANAGED, `dir ${token(acmeDirectory)}`, ...binding, ""].join("\n");
  };
  return new Secret(textWith(hmacKey), textWith(MASK));
}

/**
 * What host/domains/sites.py makes the sites of the customer's domains from. They get no HSTS, which would bind a name
 * that is not ours for a year. Only HTTP-01 passes a proxy, and it is what that program has tried beforehand.
 */
function domainBlocks(spec: TenantSpec, server: ServerSpec, isSuspended: boolean): string[][] {
  const domains = domainsOn(spec, server);
  if (domains.length === 0) return [];
  const site = [...(isSuspended ? NOTICE : []), NO_SNIFFING, ...OWN_LOGGER, ...appRoute(server)];
  const issuer = (...settings: string[]): string[] => nested("issuer acme", [...settings, "disable_tlsalpn_challenge"]);
  const issuers = [...issuer(), ...(spec.tls.fallback ? issuer(`import ${FALLBACK_ISSUER}`) : [])];
  return [
    nested("(managed-domain)", [...site, ...nested("tls", issuers)]),
    nested("(kept-domain)", site),
    domains.map((name) => `import ${DOMAIN_SITES}/${name}/*.caddy`),
  ];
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
  return [...(runs(role, "registry") ? NOT_A_LOGIN : []), ...nested(proxy(SERVICE_PORTS.app), NEW_CONNECTIONS)];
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
