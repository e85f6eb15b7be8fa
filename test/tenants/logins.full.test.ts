import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import type { GuestInfo } from "../../lab";
import { securityKey, startAgent, startSecurityKeyAgent } from "../support/agents";
import { installAnsible } from "../support/days";
import { describeLab, lab, run } from "../support/lab";
import { plainPulumi } from "../support/pulumi";
import { BASE, auditRecords, destroy, fromPeer, healthy, hiveforge } from "../support/tenants";
import { newKey, onGuest, phasesRun, scratch, up } from "../support/tenants";

const SLUG = "lojump";
const SUDO_PASSWORD = "only for sudo 71c4";

describeLab("a server behind a jump host, each with a security key of five in the agent", () => {
  const [serverKey, jumpKey] = [securityKey("ecdsa"), securityKey()];
  const keys = [securityKey(), securityKey(), securityKey("ecdsa"), jumpKey, serverKey];
  const [operator, jumpFile] = [newKey(), newKey()];
  let bastion: GuestInfo, server: GuestInfo;
  /** Each has another socket. */
  const agent = async () => ({ env: await startSecurityKeyAgent(keys) });
  const noAgent = { env: { SSH_AUTH_SOCK: undefined } };
  const touches = () => [serverKey, jumpKey].map((key) => [key.touches, (key.touches = 0)][0]);
  const spec = (jump: object = { agentKey: `${jumpKey.path}.pub` }, rest: object = {}) => ({
    name: SLUG,
    sshPort: 2222,
    authorizedKey: [newTeamMember, operator.publicKey],
    servers: [
      {
        ...{ role: "registry", region: "Rack 7", plan: "AX41-NVMe" },
        ssh: {
          // Only the jump host knows this name.
          ...{ host: "inside.invalid", publicAddress: server.ipv4 },
          ...{ user: "owner", privateKeyPath: serverKey.path, password: SUDO_PASSWORD },
          jump: { host: bastion.ipv4, user: "guest", ...jump },
        },
        ...rest,
      },
    ],
  });
  const newTeamMember = newKey().publicKey;
  const sshLog = ({ id }: GuestInfo) => onGuest(id, "journalctl -u ssh --no-pager -o cat");
  const permit = (ports: string) =>
    onGuest(bastion.id, `echo 'PermitOpen ${ports}' >/etc/ssh/sshd_config.d/open.conf; systemctl reload ssh`);
  const withUser = (user: string, publicKeys: string[]) => `useradd -m -s /bin/bash -p '*' ${user}
    install -d -o ${user} -m 700 /home/${user}/.ssh; echo '${publicKeys.join("\n")}' >/home/${user}/.ssh/authorized_keys
    echo 'MaxAuthTries 2' >>/etc/ssh/sshd_config`;

  beforeAll(async () => {
    server = await lab().createMachine({
      hostname: "lo-inside",
      setup: `${withUser("owner", [serverKey.publicKey])}; adduser owner sudo; echo 'owner:${SUDO_PASSWORD}' | chpasswd`,
    });
    bastion = await lab().createMachine({
      hostname: "lo-bastion",
      setup: withUser("guest", [jumpKey.publicKey, jumpFile.publicKey]),
    });
    await onGuest(bastion.id, `echo '${server.ipv4} inside.invalid' >>/etc/hosts`);
    return async () => {
      await destroy(SLUG);
      await Promise.all([server, bastion].map(({ id }) => lab().removeMachine(id)));
    };
  }, 600_000);

  it("is refused, with the cause, before anything reaches it", async () => {
    const refusal = async (...args: Parameters<typeof up>) => {
      const { code, stdout } = await up(...args);
      expect(code, stdout).toBe(2);
      return stdout;
    };
    expect(await refusal(spec(), [], noAgent)).toContain("SSH_AUTH_SOCK is not set");
    jumpKey.isPluggedIn = false;
    expect(await refusal(spec(), [], await agent())).toMatch(/jump host.*Plug the security key in/);
    jumpKey.isPluggedIn = true;
    await permit("none");
    expect(await refusal(spec(), [], await agent())).toMatch(/from the jump host.*PermitOpen/);
    expect(await sshLog(server)).not.toContain(bastion.ipv4);
    touches();
  });

  it("keeps sshd where it was when the jump host does not forward to the new port", async () => {
    await permit("inside.invalid:22");
    const { result, stderr } = await up(spec(), ["--no-rollback"], await agent());
    expect(result.error, stderr).toMatchObject({
      phase: "hardening",
      output: expect.stringContaining("not confirmed"),
    });
    expect(stderr).toContain("Touch your security key to log in to inside.invalid.");
    // Once for the checks, and once for all phases.
    expect(touches()).toEqual([2, 2]);
    expect(await onGuest(server.id, "sshd -T | grep ^port")).toBe("port 22");
  });

  it("is finished once it does, with no login refused to the owner and none from elsewhere", async () => {
    await permit("any");
    const result = await healthy(spec(), [], await agent());
    expect(result.servers).toMatchObject([
      { address: server.ipv4, sshPort: 2222, region: "Rack 7", plan: "AX41-NVMe" },
    ]);
    expect((await fromPeer("-o/dev/null", "-w%{http_code}", `https://registry.${SLUG}.${BASE}/v2/`)).stdout).toBe(
      "401",
    );
    const log = await sshLog(server);
    expect(log).toMatch(/Accepted publickey for owner .* ECDSA-SK/);
    expect(log).not.toMatch(/maximum authentication|password for owner|authenticating user owner/);
    expect(new Set(log.match(/(?<=Accepted .* from )\S+/g))).toEqual(new Set([bastion.ipv4]));
    expect(await sshLog(bastion)).not.toContain("maximum authentication");
    touches();
  });

  it("shows no change to plain Pulumi under another agent, which runs an edit's phases through it", async () => {
    const plain = plainPulumi(SLUG);
    await plain.pulumi("config", "refresh", "--force");
    for (const [words, options] of [
      [["preview"], noAgent],
      [["up", "--yes", "--skip-preview"], await agent()],
    ] as const) {
      const { code, stdout, stderr } = await plain.attempt([...words, "--expect-no-changes"], options);
      expect(code, stdout + stderr).toBe(0);
    }
    touches();
    const config = { "hiveforge:tenant": { baseDomain: BASE, ...spec(undefined, { openPorts: [1337] }) } };
    const salt = /^encryptionsalt: .*/m.exec(readFileSync(plain.settings, "utf8"))?.[0] ?? "";
    writeFileSync(plain.settings, `${salt}\nconfig: ${JSON.stringify(config)}\n`);
    const { code, stdout, stderr } = await plain.attempt(["up", "--yes", "--skip-preview"], await agent());
    expect(code, stdout + stderr).toBe(0);
    expect(await onGuest(server.id, "ufw status")).toContain("1337/tcp");
    expect(touches()).toEqual([0, 1]);
  });

  it.each([
    [["check", SLUG], /registry|drift/i],
    [["logs", SLUG, "registry"], /listening on/],
    [["exec", SLUG, "registry", "--", "echo", "inside"], /^inside/],
    [["backup", SLUG], /registry/],
    [["ssh", SLUG, "--", "hostname"], /^lo-inside/],
  ])("is reached by %j with one touch", async (words, printed) => {
    const { code, stdout, stderr } = await hiveforge(words, await agent());
    expect([code, stdout, touches()], stderr).toEqual([0, expect.stringMatching(printed), [0, 1]]);
  });

  it("moves sshd through the plugin's own proxy once the jump host's key is a file, and takes new records", async () => {
    const edited = { ...spec({ privateKeyPath: jumpFile.path }, { openPorts: [1337] }), sshPort: 2200 };
    expect(phasesRun(await healthy(edited, [], noAgent))).toEqual(["registry hardening", "registry healthcheck"]);
    expect(await onGuest(server.id, "sshd -T | grep ^port")).toBe("port 2200");
    const servers = [{ ...edited.servers[0], region: "Rack 8" }];
    expect(phasesRun(await healthy({ ...edited, servers }, [], noAgent))).toEqual(["registry healthcheck"]);
    expect((await hiveforge(["status", SLUG])).stdout).toContain("existing, Rack 8, AX41-NVMe");
  });

  it("lets in the operator's own ssh and Ansible, with five keys in the agent", async () => {
    const folder = scratch();
    const env = { ...(await startAgent([newKey(), newKey(), newKey(), jumpFile, operator])), HOME: folder };
    const print = async (name: string, ...words: string[]) => {
      writeFileSync(join(folder, name), (await hiveforge(words)).stdout);
      return join(folder, name);
    };
    const config = await print("config", "ssh", SLUG, "--config");
    expect(readFileSync(config, "utf8")).not.toContain("PRIVATE");
    expect(await run(["ssh", "-F", config, `registry.${SLUG}`, "whoami"], { env })).toMatchObject({ stdout: "ops\n" });
    expect(auditRecords(SLUG).at(-1)).toMatchObject({ operation: "ssh-config", servers: ["registry"] });

    installAnsible();
    const hosts = await print("hosts.yaml", "status", SLUG, "--inventory");
    const ping = ["ansible", "all", "-i", hosts, "-m", "ping"];
    const { stdout, stderr } = await run(ping, { env: { ...env, LC_ALL: "C.UTF-8", ANSIBLE_SSH_ARGS: "-C" } });
    expect(stdout, stderr).toContain("pong");
  });

  it("is not approached once the jump host shows another host key", async () => {
    await onGuest(bastion.id, "rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl restart ssh");
    const { code, stdout } = await up(spec({ privateKeyPath: jumpFile.path }), [], noAgent);
    expect([code, stdout]).toEqual([2, expect.stringMatching(/jump host.*not the pinned one.*ssh.jump.hostKey/)]);
  });
});
