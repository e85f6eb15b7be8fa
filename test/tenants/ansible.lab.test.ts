import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { inventoryOf, inventoryYaml } from "../../tenants/ansible/format";
import { installAnsible } from "../support/days";
import { describeLab } from "../support/lab";
import { newHome } from "./operation-support";

// It uses no guest, but installs a package, which takes what the lab does: Debian and root.
describeLab("real Ansible", () => {
  beforeAll(installAnsible);

  it.each([
    ["hosts.yaml", inventoryYaml],
    ["hosts.json", JSON.stringify],
  ])("takes users' text in %s as text", (file, format) => {
    const home = newHome();
    const tenantName = `{{ 6 * 7 }} {% if %} {# "Zürich" \\ 🐝: no`;
    const knownHosts = join(home, "it's {{ 100% }}", "known_hosts");
    const server = { slug: "1", tenantName, label: "1", role: "app", host: "192.0.2.1", port: 22, knownHosts } as const;
    writeFileSync(join(home, file), format(inventoryOf([server])));
    const message = "msg={{ [inventory_hostname, hiveforge_tenant_name, ansible_ssh_common_args] }}";
    execFileSync("ansible", ["role_app", "-i", file, "-m", "debug", "-a", message, "--tree", "seen"], {
      cwd: home,
      env: { PATH: process.env.PATH, HOME: home, LC_ALL: "C.UTF-8" },
    });
    const [host, name, sshArguments] = JSON.parse(readFileSync(join(home, "seen", "1.1"), "utf8")).msg;
    expect([host, name]).toEqual(["1.1", tenantName]);
    const settings = execFileSync("sh", ["-c", `ssh -F none -GT ${sshArguments} server.test`], { encoding: "utf8" });
    expect(settings).toContain(`userknownhostsfile ${knownHosts}\n`);
  });
});
