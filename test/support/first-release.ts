// The command of release 0.1.0, for tests of what it built.
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import { PLUGINS } from "../../components/plugins";
import { installPackages } from "../../lab/system/packages";
import { buildFirstRelease } from "../release/support";
import { withScopes } from "./console";
import { lab, run } from "./lab";
import { scratch } from "./tenants";

const ITS_LINODE_PLUGIN = "5.1.1";
const linodePlugin = (version: string) => join(lab().env.PULUMI_HOME!, "plugins", `resource-linode-v${version}`);

export const removeItsPlugin = () => rmSync(linodePlugin(ITS_LINODE_PLUGIN), { recursive: true, force: true });

async function setInterfaces(setting: string) {
  const body = JSON.stringify({ interfaces_for_new_linodes: setting });
  const { LINODE_URL, LINODE_TOKEN } = lab().env;
  const flags = ["-fsS", "-X", "PUT", "--oauth2-bearer", withScopes(LINODE_TOKEN!, ["*"]), "--json", body];
  expect((await run(["curl", ...flags, `${LINODE_URL}/v4/account/settings`])).code).toBe(0);
}

/** Call it in a suite. The command that it returns has to succeed, and answers its JSON. */
export function firstReleaseCommand() {
  const folder = scratch();
  beforeAll(async () => {
    buildFirstRelease(folder);
    // An official plugin is there already, as a hard link to the one that is copied.
    removeItsPlugin();
    cpSync(linodePlugin(PLUGINS.linode.version), linodePlugin(ITS_LINODE_PLUGIN), { recursive: true });
    await installPackages(["restic"], process.env, console.log);
  });
  afterAll(removeItsPlugin);
  return async (...args: string[]) => {
    // That release could only build in an older account.
    await setInterfaces("legacy_config_default_but_linode_allowed");
    const { code, stdout, stderr } = await run([process.execPath, join(folder, "dist/cli/main.js"), ...args, "--json"]);
    await setInterfaces("linode_default_but_legacy_config_allowed");
    expect(code, stdout + stderr).toBe(0);
    return JSON.parse(stdout);
  };
}
