/** Places on a server that both the TypeScript and the files of `host/shell/` name. */
export const PATHS = {
  app: "/opt/forge/app",
  registry: "/opt/forge/registry",
  caddyfile: "/etc/caddy/Caddyfile",
  caddyAdmin: "/var/lib/caddy/admin.sock",
  accessLog: "/var/log/caddy/access.log",
  registryBans: "/run/forge-registry-bans",
  wildcard: "/etc/caddy/wildcard.pem",
  trustedCa: "/etc/forge/trusted-ca.pem",
  caBundle: "/etc/forge/ca-bundle.pem",
  wireguard: "/etc/wireguard/wg0.conf",
  wireguardKey: "/etc/wireguard/wg0.key",
  marker: "/etc/forge/onboarded",
} as const;

export const COMPOSE_PROJECTS = { app: "forge-app", registry: "forge-registry" } as const;

/** The first line of a file that hiveforge keeps. */
export const MANAGED = "# Managed by hiveforge; edits are overwritten.";
