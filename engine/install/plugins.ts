import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { type Problem, messageOf, refuseAny, throwIfAborted } from "../../core/errors";
import type { Environment } from "../../core/home";
import { onPath } from "./programs";

/** A resource plugin, as `pulumi plugin install resource NAME VERSION` names it. */
export interface Plugin {
  name: string;
  version: string;
}

/** Whether it is whole in Pulumi's own folder of plugins. */
export function isInstalled({ name, version }: Plugin, env: Environment): boolean {
  const home = env.PULUMI_HOME || join(env.HOME || homedir(), ".pulumi");
  const folder = join(home, "plugins", `resource-${name}-v${version}`);
  const programs = ["", ".exe"].map((ending) => join(folder, `pulumi-resource-${name}${ending}`));
  return programs.some(existsSync) && !existsSync(`${folder}.partial`);
}

const isOn = (value = ""): boolean => /^(1|true)$/i.test(value);

/** Those that the engine would find neither in its own folder nor on the path. */
export function missingPlugins(plugins: readonly Plugin[], env: Environment): Plugin[] {
  const isAmbient = ({ name }: Plugin): boolean =>
    !isOn(env.PULUMI_IGNORE_AMBIENT_PLUGINS) &&
    onPath(`pulumi-resource-${name}${process.platform === "win32" ? ".exe" : ""}`, env) !== undefined;
  return plugins.filter((plugin) => !isInstalled(plugin, env) && !isAmbient(plugin));
}

function downloadBan(env: Environment): string | undefined {
  if (env.HIVEFORGE_NO_DOWNLOADS === "1") return "HIVEFORGE_NO_DOWNLOADS";
  return ["PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"].find((name) => isOn(env[name]));
}

/**
 * Installs what is missing, where downloads are allowed.
 * @throws InputError with each plugin that is still missing.
 */
export async function installPlugins(
  plugins: readonly Plugin[],
  env: Environment,
  engine: { run(args: string[]): Promise<unknown>; say(line: string): void; signal?: AbortSignal },
): Promise<void> {
  const problems: Problem[] = [];
  const ban = downloadBan(env);
  const failure = (error: unknown): string =>
    `its download failed (${messageOf(error).replace(/^(.*\n)?(error: )?/s, "")})`;
  for (const { name, version } of missingPlugins(plugins, env)) {
    const args = ["plugin", "install", "resource", name, version];
    if (!ban) engine.say(`Downloading Pulumi's ${name} plugin ${version}.`);
    const reason = ban
      ? `$${ban} forbids its download`
      : await engine.run([...args, "--exact"]).then(() => "", failure);
    throwIfAborted(engine.signal);
    const message = `Version ${version} is not installed, and ${reason}. Install it with \`pulumi ${args.join(" ")}\`, which takes an archive as --file.`;
    if (reason) problems.push({ path: `Pulumi's ${name} plugin`, message });
  }
  refuseAny(problems);
}
