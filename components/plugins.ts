import type { CloudName, TenantSpec } from "../spec/types";

/** A resource plugin, as `pulumi plugin install resource NAME VERSION` names it. */
export interface Plugin {
  name: string;
  version: string;
}

/**
 * Each version is that of the plugin's SDK in package.json, apart from Linode's: only from 5.5.0 on can that plugin choose
 * a server's kind of network interface, which a new account needs.
 */
export const PLUGINS = {
  command: { name: "command", version: "1.2.1" },
  random: { name: "random", version: "4.21.6" },
  linode: { name: "linode", version: "5.5.0" },
  cloudflare: { name: "cloudflare", version: "6.22.1" },
  hetzner: { name: "hcloud", version: "1.41.0" },
} as const satisfies Record<CloudName | "command" | "random" | "cloudflare", Plugin>;

/** The plugins that the engine starts for a tenant. */
export function pluginsFor({ dns, servers }: Pick<TenantSpec, "dns" | "servers">): Plugin[] {
  const clouds = new Set(servers.flatMap((server) => (server.ssh === undefined ? [server.cloud] : [])));
  return [
    PLUGINS.command,
    PLUGINS.random,
    ...[...clouds].map((cloud) => PLUGINS[cloud]),
    ...(dns === "cloudflare" ? [PLUGINS.cloudflare] : []),
  ];
}
