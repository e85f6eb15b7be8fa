/** The engine looks for a plugin only when it first needs it, which for most is after a server has been ordered. */
import * as pulumi from "@pulumi/pulumi";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../core/home";
import { type TenantContext, underMocks } from "./context";
import { isManagedRun } from "./dynamic/handler";
import { type Plugin, pluginsFor } from "./plugins";

/** Whether it is whole in Pulumi's own folder of plugins. */
export function isInstalled({ name, version }: Plugin, env: Environment): boolean {
  const home = env.PULUMI_HOME || join(env.HOME || homedir(), ".pulumi");
  const folder = join(home, "plugins", `resource-${name}-v${version}`);
  const programs = ["", ".exe"].map((ending) => join(folder, `pulumi-resource-${name}${ending}`));
  return programs.some(existsSync) && !existsSync(`${folder}.partial`);
}

/**
 * Under plain Pulumi, has the engine start each plugin that is not installed. It then finds the plugin elsewhere,
 * downloads it, or ends the run with the command that installs it. Only a call makes it start one and store no resource.
 */
export async function loadPlugins({
  publicSpec,
  options,
}: Pick<TenantContext, "publicSpec" | "options">): Promise<void> {
  if (isManagedRun() || underMocks()) return;
  for (const { name, version } of pluginsFor(publicSpec).filter((plugin) => !isInstalled(plugin, process.env))) {
    // A plugin that has started answers that it has no such function.
    await pulumi.runtime
      .invoke(`${name}:index:hiveforgeProbe`, {}, { parent: options.parent, version })
      .catch(() => undefined);
  }
}
