import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { PLUGINS } from "../../../components/plugins";
import { installPulumi } from "../../../lab/plugins/install";
import { dependencies } from "../../../package.json";
import { emptyMachine } from "../../engine/install/support";

const plugin = (name: string, version: string) => `plugins/resource-${name}-v${version}/pulumi-resource-${name}`;

describe("installing the lab's Pulumi", () => {
  it("takes each official part that is installed in the version that a tenant needs", async () => {
    const { root, env, say, program } = emptyMachine();
    program("bin/pulumi", "echo v3.248.0");
    program("bin/pulumi-language-nodejs", "# official");
    for (const { name, version } of [PLUGINS.command, PLUGINS.linode, { name: "hcloud", version: "1.0.0" }]) {
      program(`.pulumi/${plugin(name, version)}`, "# official");
    }
    const installed = await installPulumi(join(root, "lab"), env, say);
    expect(installed).toMatchObject({
      official: ["language host", "command", "linode"],
      standIns: ["random", "cloudflare", "hcloud"],
    });
    for (const version of [PLUGINS.linode.version, dependencies["@pulumi/linode"]]) {
      expect(readFileSync(join(installed.env.PULUMI_HOME!, plugin("linode", version)), "utf8")).toContain("# official");
    }
  });

  it("knows each plugin but Linode's by the version of its SDK", () => {
    const { linode, ...others } = PLUGINS;
    const sdks = Object.values(others).map(({ name, version }) => [`@pulumi/${name}`, version]);
    expect(dependencies).toMatchObject(Object.fromEntries(sdks));
  });

  it("does not take a lab's stand-ins for Pulumi's own", async () => {
    const { root, env, say, program } = emptyMachine();
    program("bin/pulumi", "echo v3.248.0");
    const first = await installPulumi(join(root, "lab"), env, say);
    expect(first.standIns).toEqual(["language host", "command", "random", "cloudflare", "linode", "hcloud"]);
    expect(await installPulumi(join(root, "lab"), { ...env, ...first.env }, say)).toEqual(first);
    expect((await installPulumi(join(root, "other"), { ...env, ...first.env }, say)).standIns).toEqual(first.standIns);
  });
});
