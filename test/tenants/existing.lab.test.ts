import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import type { GuestInfo } from "../../lab";
import { securityKey, startAgent, startSecurityKeyAgent } from "../support/agents";
import { upWithoutTokens, withoutTokens } from "../support/existing";
import { describeLab, lab, run } from "../support/lab";
import { leaks, operatorKey } from "../support/outside";
import { CHECKOUT, HIVEFORGE, scratch } from "../support/tenants";
import { auditRecords, fromPeer, newKey, onGuest, openPorts, phasesRun, sshFromPeer } from "../support/tenants";

const ZONE = "by-hand.test";
const PASSWORD = "the owner's pa$$word 9f3b";
const DAEMON_JSON = '{"log-level": "warn", "labels": ["owner=them"]}';

describeLab("a server that already exists, with a sudo user and a password on an odd port", () => {
  const ownersKey = newKey();
  let guest: GuestInfo;
  const spec = (ssh: object = {}) => ({
    name: "Own",
    baseDomain: ZONE,
    sshPort: 2222,
    servers: [{ role: "app", ssh: { host: guest.ipv4, port: 2200, user: "owner", password: PASSWORD, ...ssh } }],
  });

  it("is refused, untouched, with a host key that is not the pinned one or a wrong password", async () => {
    guest = await lab().createMachine({
      hostname: "own",
      setup: `useradd -m -s /bin/bash -G sudo owner
        echo ${Buffer.from(`owner:${PASSWORD}`).toString("base64")} | base64 -d | chpasswd
        install -d -o owner -m 700 /home/owner/.ssh; echo '${ownersKey.publicKey}' >/home/owner/.ssh/authorized_keys
        echo 'Port 2200' >>/etc/ssh/sshd_config
        mkdir -p /etc/docker; echo '${DAEMON_JSON}' >/etc/docker/daemon.json
        apt-get update -qq; apt-get install -qq --no-install-recommends ufw`,
    });
    await onGuest(
      guest.id,
      `ufw allow 2200/tcp; ufw allow 8443/tcp; ufw --force enable
      for port in 8443 9999; do systemd-run python3 -m http.server -d /srv $port; done`,
    );

    const impostor = await upWithoutTokens(spec({ hostKey: newKey().publicKey }));
    expect([impostor.code, impostor.stdout]).toEqual([2, expect.stringContaining("not the pinned one")]);
    expect(await onGuest(guest.id, "journalctl -u ssh --no-pager")).not.toMatch(/password for owner/);
    const wrong = await upWithoutTokens(spec({ password: "not the password" }));
    expect([wrong.code, wrong.stdout]).toEqual([2, expect.stringContaining("refused the password of owner")]);
    expect(await onGuest(guest.id, "ls -d /etc/forge /home/ops 2>/dev/null || true")).toBe("");
  });

  it("is hardened and serves, with no token, after saying what it cuts off and which records to make", async () => {
    const names = [`own.${ZONE}`, `*.own.${ZONE}`];
    await lab().setRecords(
      ZONE,
      names.map((name) => ({ name, type: "A", content: guest.ipv4 })),
    );
    const { code, result, stderr, stdout } = await upWithoutTokens(spec());
    expect({ code, status: result.status }, stderr).toEqual({ code: 0, status: "ACTIVE" });
    expect(result.manualRecords).toEqual(names.map((name) => ({ name, type: "A", content: guest.ipv4 })));

    const beforeHardening = stderr.slice(0, stderr.search(/app\W+hardening/));
    expect(beforeHardening).toMatch(/logins by password will stop/);
    expect(beforeHardening).toMatch(/9999\/tcp \(python3\) will be closed/);
    expect(beforeHardening).toContain("sshd will move from port 2200 to port 2222");
    expect(beforeHardening).toMatch(/will drop these algorithms.*hmac-sha1/);
    expect(beforeHardening).not.toContain("8443");
    expect((await fromPeer("-f", `https://own.${ZONE}/`)).code).toBe(0);
    expect(
      leaks([PASSWORD], {
        output: stdout + stderr,
        log: JSON.stringify(auditRecords("own")),
        journal: await onGuest(guest.id, "journalctl --no-pager"),
      }),
    ).toEqual([]);
  });

  it("keeps its owner's key, Docker settings and firewall rules", async () => {
    expect((await sshFromPeer(`owner@${guest.ipv4}`, 2222, ownersKey.path, "true")).code).toBe(0);
    const asBefore = ["-oHostKeyAlgorithms=ecdsa-sha2-nistp256", "-oExitOnForwardFailure=yes", "-R0:127.0.0.1:9"];
    expect((await sshFromPeer(`owner@${guest.ipv4}`, 2222, ownersKey.path, ...asBefore, "true")).code).toBe(0);
    expect((await sshFromPeer(`ops@${guest.ipv4}`, 2222, operatorKey(), "sudo true")).code).toBe(0);
    expect(await onGuest(guest.id, "cat /etc/docker/daemon.json")).toBe(DAEMON_JSON);
    expect(await openPorts(guest.ipv4, [443, 2200, 2222, 8443, 9999])).toEqual([443, 2222, 8443]);
    expect(await onGuest(guest.id, "sshd -T | grep ^passwordauthentication; test -s /etc/forge/onboarded")).toBe(
      "passwordauthentication no",
    );
  });

  it("lets in the operator's own ssh by the printed block, where five keys in the agent are too many", async () => {
    const env = await startAgent([newKey(), newKey(), newKey(), newKey(), { path: operatorKey() }]);
    const config = join(scratch(), "config");
    writeFileSync(config, (await run([...HIVEFORGE, "ssh", "own", "--config"])).stdout);
    expect(await run(["ssh", "-F", config, "app.own", "whoami"], { env })).toMatchObject({ code: 0, stdout: "ops\n" });
    const bare = ["ssh", "-Fnone", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-p2222"];
    expect((await run([...bare, `ops@${guest.ipv4}`, "true"], { env })).stderr).toContain("Too many authentication");
    const printWith = (key: string) => run([...HIVEFORGE, "ssh", "own", "--config", "--ssh-key", key]);
    expect(await printWith(operatorKey())).toMatchObject({ code: 0, stdout: expect.stringContaining(operatorKey()) });
    expect(await printWith(newKey().path)).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining("authorizedKey"),
    });
    expect(await printWith(config)).toMatchObject({ code: 2, stderr: expect.stringMatching(/no\s+SSH\s+key/) });
  });

  it("takes the signature of a security key, as a jump host and behind one", async () => {
    const [first, second] = [securityKey(), securityKey("ecdsa")];
    await onGuest(
      guest.id,
      `printf '%s\\n' '${first.publicKey}' '${second.publicKey}' >>/home/owner/.ssh/authorized_keys`,
    );
    const hostKey = await onGuest(guest.id, "cut -d ' ' -f 1,2 /etc/ssh/ssh_host_ed25519_key.pub");
    const jump = { host: guest.ipv4, port: 2222, user: "owner", hostKey, agentKey: first.publicKey };
    const login = { ...jump, host: "127.0.0.1", agentKey: second.publicKey, jump };
    const script = `const { execute } = require("./dist/ssh/client"), login = ${JSON.stringify(login)};
      execute(login, "true", "").then(() => execute(login, "whoami", "")).then(({ output }) => console.log(output));`;
    const env = await startSecurityKeyAgent([securityKey(), securityKey(), securityKey(), first, second]);
    const { stdout, stderr } = await run([process.execPath, "-e", script], { env, cwd: CHECKOUT });
    expect([stdout.trim(), first.touches, second.touches], stderr).toEqual(["owner", 1, 1]);
  });

  it("is updated by the same file, though the password no longer logs in", async () => {
    expect(phasesRun((await upWithoutTokens(spec())).result)).toEqual([]);
    const { result } = await upWithoutTokens({ ...spec(), authorizedKey: newKey().publicKey });
    expect([result.status, phasesRun(result)]).toEqual(["ACTIVE", ["app hardening", "app healthcheck"]]);
  });

  it("is refused once its host key has changed, and is never deleted", async () => {
    await onGuest(guest.id, "rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl restart ssh");
    const changed = await upWithoutTokens(spec());
    expect([changed.code, changed.stdout]).toEqual([2, expect.stringContaining("not the pinned one")]);

    expect((await withoutTokens("destroy", "own", "--yes")).result.status).toBe("DESTROYED");
    expect((await fromPeer("-f", `https://own.${ZONE}/`)).code).toBe(0);
    await lab().removeMachine(guest.id);
  });
});
