import { expect, it } from "vitest";
import { inspectionPhase, PHASES, planPhase } from "../../host/phases";
import { deadlinePhase } from "../../host/phases/control";
import { run } from "../../host/steps";
import { ROLES } from "../../spec/roles";
import { describeLab, lab, waitFor } from "../support/lab";
import { asOps, labPlan, makeKey, Server, stepsThat } from "./guest";
import { EXISTING, FULL_OVERLAY, userDataOf } from "./plans";

const BASELINE = ["ready", "system", "packages", "hardening"] as const;
const owner = makeKey("owner");
const asRoot = (port: number) => ({ user: "root", port, key: owner.path });

describeLab("phases on real servers", () => {
  it.for(["bookworm", "trixie"] as const)("a fresh, a finished and a half-finished %s server", async (suite) => {
    const plan = labPlan({ name: suite, sshPort: 2222, servers: [{ openPorts: ["1337", "3000-3010/udp"] }] });
    const server = await Server.created(plan, { suite });
    const ops = asOps(2222);
    await server.publish(plan);

    const fresh = await server.converge(ops, plan, BASELINE);
    expect
      .soft(stepsThat("changed", fresh))
      .toEqual(["sysctl", "file modes", "file /etc/cloud/cloud.cfg.d/99-forge-hostname.cfg"]);
    expect(fresh[0]!.facts.fingerprint).toBe(userDataOf(plan).fingerprint);
    await server.converge(ops, plan, ["services", "tls", "healthcheck"]);
    await server.shell("cmp /var/lib/forge/Caddyfile.good /etc/caddy/Caddyfile");

    expect.soft(stepsThat("changed", await server.converge(ops, plan, PHASES))).toEqual([]);
    expect.soft(stepsThat("drifted", await server.send(ops, inspectionPhase(plan), "check"))).toEqual([]);

    await server.shell(`
      printf 'Match all\\nPasswordAuthentication yes\\n' >>/etc/ssh/sshd_config; systemctl reload ssh
      ufw insert 1 allow 9999/tcp; iptables -F DOCKER-USER; ip link del wg0
      sed -i s/8000/8001/ /etc/caddy/Caddyfile; systemctl stop caddy
      docker rm -f $(docker ps -qf name=forge-registry)
      touch /var/lib/forge/pending/fail2ban`);
    const repairable = ["hardening", "services", "tls"] as const;
    const drift = await server.converge(ops, plan, repairable, "check");
    expect
      .soft(stepsThat("drifted", drift))
      .toEqual([
        ...["sshd", "firewall", "service fail2ban", "container guard"],
        ...["container guard", "service wg-quick@wg0", "compose forge-registry"],
        ...["file /etc/caddy/Caddyfile", "service caddy", "certificates"],
      ]);
    expect.soft(drift.map(({ output }) => output).join("\n")).toMatch(/^-\s+reverse_proxy 127.0.0.1:8001 \{$/m);
    const probes = await server.send(ops, planPhase("healthcheck", plan));
    expect.soft(probes.at(-1)).toMatchObject({
      status: "failed",
      output: expect.stringContaining('caddy is stopped. "hiveforge up --repair" starts it.'),
    });
    await server.converge(ops, plan, [...repairable, "healthcheck"]);
    expect.soft(stepsThat("drifted", await server.converge(ops, plan, PHASES, "check"))).toEqual([]);

    const payloads = ROLES.map((role) => labPlan({ servers: [{ role, cloudInit: { overlay: FULL_OVERLAY } }] }));
    for (const { text } of payloads.map((inputs) => userDataOf(inputs))) {
      const validate = "cat >/tmp/user-data && cloud-init schema --config-file /tmp/user-data 2>&1";
      const verdict = await lab().guestExec(server.guest.id, ["sh", "-c", validate], { input: text });
      expect.soft(verdict).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Valid /m) });
    }
  });

  it.for([
    ["bookworm", { runcmd: ["false && true", "true"] }, "scripts.user"],
    ["bookworm", { packages: ["no-such-package"] }, "package.update.upgrade.install"],
    ["bookworm", { timezone: "No/Where" }, "timezone"],
    ["trixie", { timezone: "No/Where" }, "timezone"],
  ] as const)("a first boot of %s with %j leaves no marker and says why", async ([suite, overlay, module]) => {
    const plan = labPlan({ servers: [{ role: "vpn", cloudInit: { overlay } }] });
    const server = await Server.created(plan, { suite });
    const [gate] = await server.send(asOps(22), planPhase("ready", plan));
    expect(gate).toMatchObject({ status: "failed", output: expect.stringMatching(`Failing module: ${module}`) });
    await server.shell("test ! -e /etc/forge/onboarded");
  });

  it.for(["bookworm", "trixie"] as const)("a socket-activated sshd on %s moves, or moves back", async (suite) => {
    const plan = labPlan({ sshPort: 2222, servers: [{ role: "vpn", ssh: EXISTING }] });
    const server = await Server.existing({
      suite,
      rootKeys: [owner.line],
      setup: "systemctl disable ssh.service; systemctl enable ssh.socket; echo AllowUsers root >>/etc/ssh/sshd_config",
    });
    await server.converge(asRoot(22), plan, ["ready", "system", "packages"]);
    const state = () => server.shell("sshd -T; ufw show added; systemctl show ssh.socket -p Listen -p ActiveState");
    const before = await state();

    const unconfirmed = (await server.send(asRoot(22), planPhase("hardening", plan))).at(-1);
    expect(unconfirmed).toMatchObject({ step: "sshd", status: "failed" });
    expect(unconfirmed!.output).toMatch(/not confirmed[^]*are back/);
    expect(await state()).toBe(before);

    await server.shell("systemd-run -u squatter python3 -m http.server -d /srv 2222");
    await waitFor("port 2222 to be taken", 30, () => server.isOpen(2222));
    const blocked = (await server.send(asRoot(22), planPhase("hardening", plan))).at(-1);
    expect(blocked!.output).toMatch(/another program[^]*are back/);
    await server.shell("systemctl stop squatter");
    expect(await state()).toBe(before);

    const moved = await server.converge(asRoot(22), plan, ["hardening"]);
    expect(moved.find(({ step }) => step === "sshd")!.facts).toEqual({ sshPort: "2222" });
    expect(await Promise.all([asOps(2222), asRoot(2222), asRoot(22)].map(server.admits))).toEqual([true, true, false]);
    await server.shell("systemctl is-active ssh.socket");
    expect(stepsThat("changed", await server.converge(asOps(2222), plan, BASELINE))).toEqual([]);
  });

  it("puts sshd back by itself when the phase is killed in mid-move", async () => {
    const plan = labPlan({ sshPort: 2222, servers: [{ role: "vpn", ssh: EXISTING }] });
    const server = await Server.existing({ rootKeys: [owner.line] });
    await server.converge(asRoot(22), plan, ["ready", "system", "packages"]);
    const before = await server.shell("sshd -T; ufw show added");
    const hardening = planPhase("hardening", plan);
    hardening.steps.unshift(run("note the id", "retry", "eval", "echo $$ >/run/phase.pid"));
    const killed = server.send(asRoot(22), hardening);
    // The step has a process group of its own, and would undo the move if it were asked to end.
    await server.shell(`
      timeout 120 sh -c 'until [ -e /run/forge/move-waiting-2222 ]; do sleep 0.1; done'
      phase=$(cat /run/phase.pid)
      kill -KILL -- "$phase" "-$(pgrep -oP "$phase" -x bash)"`);
    await killed;
    expect(await server.isOpen(2222)).toBe(true);
    await waitFor(
      "the timer",
      120,
      async () => (await server.shell("ls /var/lib/forge")).includes("sshd-undo") === false,
    );
    expect(await server.shell("sshd -T; ufw show added")).toBe(before);
    expect([await server.admits(asRoot(22)), await server.isOpen(2222)]).toEqual([true, false]);
  });

  it("the cap waits for dpkg, and a dpkg that was killed is mended", async () => {
    const plan = labPlan({ servers: [{ role: "vpn", ssh: EXISTING }] });
    const server = await Server.existing({ rootKeys: [owner.line] });
    await server.converge(asRoot(22), plan, ["system"]);
    const unpacking = () =>
      waitFor("dpkg to start", 120, async () => (await server.shell("pgrep -f '[d]pkg.*--unpack' || :")) !== "");

    const capped = server.send(asRoot(22), planPhase("packages", plan));
    await unpacking();
    await server.send(asRoot(22), deadlinePhase(0));
    await capped;
    expect(await server.shell("dpkg --audit; dpkg-query -Wf '${db:Status-Status}' git")).toBe("installed");
    const [stopped] = await server.send(asRoot(22), planPhase("hardening", plan));
    expect(stopped).toMatchObject({ status: "failed", exitCode: 124, output: expect.stringContaining("cap ran out") });

    await server.send(asRoot(22), deadlinePhase(300));
    await server.shell(`
      cd /tmp; apt-get download jq git; dpkg --unpack jq_*.deb
      sed -i '/^Package: git$/,/^Status:/s/^Status: .*/Status: install reinstreq half-installed/' /var/lib/dpkg/status`);
    expect(stepsThat("changed", await server.converge(asRoot(22), plan, ["system"]))).toEqual(["mend dpkg"]);
    expect(await server.shell("dpkg --audit")).toBe("");
  });
});
