import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { PLUGINS, pluginsFor } from "../../../components/plugins";
import { Backend } from "../../../engine/backend";
import type { Plugin } from "../../../engine/install/plugins";
import { parseSpec } from "../../../spec/parse";
import { KEY } from "../../tenants/operation-support";
import { emptyMachine } from "./support";

const spec = parseSpec({ name: "Acme", baseDomain: "hive.test", authorizedKey: KEY }, { env: {} });
const folderOf = ({ name, version }: Plugin) => `.pulumi/plugins/resource-${name}-v${version}`;

/** Has the random plugin, the command plugin on its path, half of Linode's and none of Cloudflare's. */
function machine(onInstall: string) {
  const { root, env, say, program } = emptyMachine();
  program("bin/pulumi", `[ $1 = version ] && exec echo v3.248.0\necho "$@" >>"$HOME/asked"\n${onInstall}`);
  for (const name of ["language-nodejs", "resource-pulumi-nodejs", "resource-command"]) program(`bin/pulumi-${name}`);
  for (const plugin of [PLUGINS.random, PLUGINS.linode]) program(`${folderOf(plugin)}/pulumi-resource-${plugin.name}`);
  for (const file of [`${folderOf(PLUGINS.linode)}.partial`, "asked"]) writeFileSync(join(root, file), "");
  return {
    asked: () => readFileSync(join(root, "asked"), "utf8"),
    requirePlugins(changes = {}) {
      const backend = new Backend({ ...env, HIVEFORGE_HOME: join(root, "home"), ...changes }, say);
      return backend.requireEngine(pluginsFor(spec)).finally(() => backend.close());
    },
  };
}

const commandFor = ({ name, version }: Plugin) => `plugin install resource ${name} ${version}`;

it("installs the plugins that a tenant needs and the machine lacks", async () => {
  const { asked, requirePlugins } = machine("");
  await requirePlugins({ HIVEFORGE_NO_DOWNLOADS: "" });
  const wanted = [PLUGINS.linode, PLUGINS.cloudflare];
  expect(asked()).toBe(wanted.map((plugin) => `--non-interactive ${commandFor(plugin)} --exact\n`).join(""));
});

it("names each one where downloads are forbidden, and the reason where one fails", async () => {
  const { asked, requirePlugins } = machine("echo 'error: no route' >&2; exit 1");
  await expect(requirePlugins()).rejects.toThrow(
    /HIVEFORGE_NO_DOWNLOADS forbids.*resource linode.*resource cloudflare/s,
  );
  expect(asked()).toBe("");
  await expect(requirePlugins({ HIVEFORGE_NO_DOWNLOADS: "" })).rejects.toThrow(
    `its download failed (no route). Install it with \`pulumi ${commandFor(PLUGINS.cloudflare)}\``,
  );
});
