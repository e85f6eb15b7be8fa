import { cloudsOf } from "../clouds";
import { mapValues } from "../core/data";
import type { Plugin } from "../engine/install/plugins";
import type { CloudName, TenantSpec } from "../spec/types";
import { CLOUD_RESOURCES } from "./clouds";

/** Each version is that of the plugin's SDK in package.json, unless its cloud says otherwise. */
export const PLUGINS = {
  command: { name: "command", version: "1.2.1" },
  random: { name: "random", version: "4.21.6" },
  cloudflare: { name: "cloudflare", version: "6.22.1" },
  ...(mapValues(CLOUD_RESOURCES, ({ plugin }) => plugin) as Record<CloudName, Plugin>),
};

/** The plugins that the engine starts for a tenant. */
export function pluginsFor({ dns, servers }: Pick<TenantSpec, "dns" | "servers">): Plugin[] {
  return [
    PLUGINS.command,
    PLUGINS.random,
    ...cloudsOf({ servers }).map((cloud) => PLUGINS[cloud]),
    ...(dns === "cloudflare" ? [PLUGINS.cloudflare] : []),
  ];
}
