/** The engine looks for a plugin only when it first needs it, which for most is after a server has been ordered. */
import * as pulumi from "@pulumi/pulumi";
import { isInstalled } from "../engine/install/plugins";
import { underMocks } from "../engine/sdk-internals";
import type { TenantContext } from "./context";
import { pluginsFor } from "./plugins";

/**
 * Under plain Pulumi, has the engine start each plugin that is not installed. It then finds the plugin elsewhere,
 * downloads it, or ends the run with the command that installs it. Only a call makes it start one and store no resource.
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
