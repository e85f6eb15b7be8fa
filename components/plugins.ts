import * as pulumi from "@pulumi/pulumi";
import { cloudsOf } from "../clouds";
import { mapValues } from "../core/data";
import { type Plugin, isInstalled } from "../engine/install/plugins";
import { underMocks } from "../engine/sdk-internals";
import type { CloudName, TenantSpec } from "../spec/types";
import { CLOUD_RESOURCES } from "./clouds";
import type { TenantContext } from "./tenant-context";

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

/**
 * The engine looks for a plugin only when it first needs it, which for most is after a server has been ordered. So under
 * plain Pulumi this has the engine call each plugin that is not installed. The engine then finds it elsewhere, downloads
 * it, or ends the run with the command that installs it.
 */
export async function loadPlugins({ publicSpec, options, run }: TenantContext): Promise<void> {
  if (run || underMocks()) return;
  for (const { name, version } of pluginsFor(publicSpec).filter((plugin) => !isInstalled(plugin, process.env))) {
    // A plugin that has started answers that it has no such function.
    await pulumi.runtime
      .invoke(`${name}:index:hiveforgeProbe`, {}, { parent: options.parent, version })
      .catch(() => undefined);
  }
}
