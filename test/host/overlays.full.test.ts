import { expect, it } from "vitest";
import { planPhase } from "../../host/phases";
import { describeLab, lab } from "../support/lab";
import { asOps, labPlan, Server } from "./guest";
import { OTHER_FORMS, userDataOf } from "./plans";

const OVERLAY = `#cloud-config
package_update: true
package_upgrade: true
ssh_pwauth: false
users:
  - default
  - { name: helper, sudo: ["ALL=(ALL) NOPASSWD:/usr/bin/id", "ALL=(ALL) NOPASSWD:/usr/bin/true"], uid: "1500" }
groups: { admins: [root] }
apt:
  conf: Acquire::Retries "7";
write_files:
  - { path: /etc/example, content: 8080, permissions: 0640 }
runcmd:
  - [install, -d, -m, 700, /srv/made]
  - usermod -aG admins ops
`;

describeLab("an overlay in cloud-init's other forms", () => {
  it.for(["bookworm", "trixie"] as const)("boots on %s, with ops as the default user", async (suite) => {
    const planWith = (overlay: string) => labPlan({ servers: [{ role: "vpn", cloudInit: { overlay } }] });
    const plan = planWith(OVERLAY);
    const server = await Server.created(plan, { suite });
    const [gate] = await server.send(asOps(22), planPhase("ready", plan));
    expect(gate).toMatchObject({ status: "ok", warnings: [] });

    const facts = await server.shell(`
      id -u helper; runuser -u helper -- sudo -n id -u; runuser -u helper -- sudo -n true
      getent passwd debian || echo none; getent group admins | cut -d: -f4
      stat -c %a /etc/example /srv/made; apt-config dump --format '%v%n' Acquire::Retries APT::Install-Recommends`);
    expect(facts.split("\n")).toEqual(["1500", "0", "none", "root,ops", "640", "700", "7", "false"]);

    const validate = "cat >/tmp/user-data && cloud-init schema --config-file /tmp/user-data 2>&1";
    const input = userDataOf(planWith(OTHER_FORMS)).text;
    const verdict = await lab().guestExec(server.guest.id, ["sh", "-c", validate], { input });
    expect(verdict).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Valid /m) });
  });
});
