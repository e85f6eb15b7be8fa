import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, it } from "vitest";
import { PHASES, planPhase } from "../../host/phases";
import { unpackPackages } from "../../lab/system/unpack";
import { folder, write } from "../spec/helpers";
import { lynisIndex, sshAudit } from "../support/auditors";
import { installAnsible } from "../support/days";
import { describeLab, run } from "../support/lab";
import { CHECKOUT } from "../support/tenants";
import { asOps, labPlan, makeKey, Server, stepsThat } from "./guest";
import { EXISTING, SECRETS } from "./plans";
import { expectProtectedServices } from "./services";

const KEY_KINDS = ["ed25519", "rsa -b 2048", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521", "ed25519-sk", "ecdsa-sk"];
const OPENSSH = ["ssh", "-F", "none", "-oBatchMode=yes", "-oIdentitiesOnly=yes", "-oServerAliveInterval=5"];
const WITH_SSH2 = `
  const [host, hostKey, path] = process.argv.slice(1);
  const login = { host, port: 22, user: "ops", hostKey, privateKey: fs.readFileSync(path, "utf8") };
  require("./dist/ssh/client").execute(login, "whoami", "").then(({ output }) => process.stdout.write(output));`;

/** OpenSSH, pinned to the host key of this type that the server has now. */
async function pinnedClient(server: Server, type: string, options: string[] = []) {
  const { id, ipv4 } = server.guest;
  const hostKey = await server.shell(`cut -d ' ' -f 1,2 /etc/ssh/ssh_host_${type}_key.pub`);
  const knownHosts = write(`${id}-${type}`, `${ipv4} ${hostKey}\n`);
  const pin = ["-oStrictHostKeyChecking=yes", "-oUpdateHostKeys=no", `-oUserKnownHostsFile=${knownHosts}`, ...options];
  const ssh = (user: string, key: string, flags: string[] = [], command = "whoami") =>
    run(["ssh-agent", ...OPENSSH, ...pin, ...flags, "-i", key, `${user}@${ipv4}`, command]);
  const forwarding = async (user: string, key: string) => ({
    agent: (await ssh(user, key, ["-A"], 'test -S "$SSH_AUTH_SOCK"')).code === 0,
    remote: (await ssh(user, key, ["-oExitOnForwardFailure=yes", "-R", "0:127.0.0.1:9"])).code === 0,
    local: (await ssh(user, key, ["-W", "127.0.0.1:22"], "")).stdout.startsWith("SSH-2.0"),
  });
  return { hostKey, pin, ssh, forwarding };
}

describeLab("hardening", () => {
  const env = { SSH_SK_PROVIDER: "" };
  const keys = KEY_KINDS.map((kind) => ({ kind, path: join(folder, kind.replaceAll(" ", "")) }));

  beforeAll(async () => {
    installAnsible();
    // OpenSSH's own software authenticator, for the keys that otherwise need a security key.
    const tests = await unpackPackages(["openssh-tests"], process.env);
    env.SSH_SK_PROVIDER = join(tests, "usr/lib/openssh/regress/misc/sk-dummy/sk-dummy.so");
    for (const { kind, path } of keys) {
      execFileSync("ssh-keygen", ["-q", "-t", ...kind.split(" "), "-N", "", "-f", path], {
        env: { ...process.env, ...env },
      });
    }
  });

  describe.for(["bookworm", "trixie"] as const)("of %s", { concurrent: true }, (suite) => {
    it("satisfies ssh-audit and Lynis on a default server, lets in every client and key, and protects its services", async ({
      expect,
      onTestFinished,
    }) => {
      const authorizedKey = keys.map(({ path }) => readFileSync(`${path}.pub`, "utf8").trim());
      const plan = labPlan({ name: "audited", baseDomain: `${suite}.test`, authorizedKey });
      const server = await Server.created(plan, { suite }, onTestFinished);
      const { ipv4 } = server.guest;
      await server.publish(plan);
      await server.converge(asOps(22), plan, PHASES);
      const { hostKey, pin, ssh, forwarding } = await pinnedClient(server, "ed25519", [
        `-oSecurityKeyProvider=${env.SSH_SK_PROVIDER}`,
      ]);

      for (const { kind, path } of keys) {
        expect.soft(await ssh("ops", path), `OpenSSH, ${kind}`).toMatchObject({ stdout: "ops\n" });
        const asOperator = ["-i", `${ipv4},`, "-u", "ops", "--private-key", path, `--ssh-common-args=${pin.join(" ")}`];
        const ansible = await run(["ansible", "all", ...asOperator, "--become", "-a", "whoami"], {
          env: { HOME: folder, LC_ALL: "C.UTF-8", ANSIBLE_SSH_ARGS: "-C", ANSIBLE_TIMEOUT: "60" },
        });
        expect.soft(ansible, `Ansible, ${kind}`).toMatchObject({ stdout: expect.stringMatching(/^root$/m) });
        if (kind.endsWith("-sk")) continue;
        const ours = await run([process.execPath, "-e", WITH_SSH2, ipv4, hostKey, path], { cwd: CHECKOUT });
        expect.soft(ours, `ssh2, ${kind}`).toMatchObject({ stdout: "ops\n" });
      }
      expect.soft(await forwarding("ops", keys[0]!.path)).toEqual({ agent: false, remote: false, local: true });
      expect.soft((await ssh("ops", keys[0]!.path, [], "ulimit -Hc")).stdout).toBe("0\n");

      const [audit, lynis] = [await sshAudit(ipv4), await lynisIndex(ipv4)];
      console.log(suite, { ...audit, lynis });
      expect.soft(audit.failures).toEqual([]);
      // The figure on the security page.
      expect.soft(lynis).toBeGreaterThanOrEqual(72);

      const registryLogin = { user: plan.spec.registryUser, password: SECRETS.registryPassword.reveal() };
      await expectProtectedServices({ address: ipv4, domain: `audited.${suite}.test`, registryLogin }, 6);

      const reinstall =
        "DEBIAN_FRONTEND=noninteractive apt-get -qq --reinstall install openssh-client openssh-server kmod";
      await server.shell(reinstall);
      expect(await server.shell("modprobe --showconfig")).toContain("install sctp /bin/true");
      await server.shell("test ! -u /usr/lib/openssh/ssh-keysign");
      expect(stepsThat("drifted", await server.converge(asOps(22), plan, PHASES.slice(3), "check"))).toEqual([]);
    });

    it("takes from the owner of an existing server only what `ready` announced", async ({ expect, onTestFinished }) => {
      const owner = makeKey(`owner-${suite}`);
      const asRoot = { user: "root", port: 22, key: owner.path };
      const plan = labPlan({ name: `owned-${suite}`, servers: [{ role: "vpn", ssh: EXISTING }] });
      const server = await Server.existing(
        {
          suite,
          rootKeys: [owner.line],
          setup: `printf '%s\\n' 'Ciphers aes256-gcm@openssh.com,aes256-cbc' 'Match Address *' 'LogLevel ERROR' >>/etc/ssh/sshd_config
          mkdir -p /etc/sysctl.d; echo 'net/ipv4/tcp_rfc1337 = 0' >/etc/sysctl.d/10-owner.conf; echo sctp >>/etc/modules`,
        },
        onTestFinished,
      );
      const announced = (await server.converge(asRoot, plan, ["ready"])).flatMap(({ warnings }) => warnings).join("\n");
      await server.converge(asRoot, plan, ["system", "packages"]);
      const { ssh, forwarding } = await pinnedClient(server, "ecdsa");
      const settings = async () =>
        (
          await server.shell(`sshd -T -C user=root,host=a,addr=192.0.2.1
            sysctl -a -r 'ipv[46].(tcp_|conf.(all|default))' 2>/dev/null | tr -d ' '`)
        ).split("\n");
      const before = await settings();

      const hardened = await server.converge(asRoot, plan, ["hardening"]);
      expect.soft(hardened.flatMap(({ warnings }) => warnings)).toEqual([]);
      const after = await settings();
      const changed = before.filter((line) => !after.includes(line));
      const isList = (line: string) => /^(kexalgorithms|macs) /.test(line);
      const dropped = changed
        .filter(isList)
        .flatMap((line) => line.split(/[ ,]/))
        .filter((name) => !after.some((line) => isList(line) && line.split(/[ ,]/).includes(name)));
      expect(dropped).toEqual(expect.arrayContaining(["ecdh-sha2-nistp256", "hmac-sha1"]));
      const others = changed.filter((line) => !isList(line)).map((line) => line.split(/[ =]/)[0]!);
      const inOtherWords: Record<string, string> = {
        maxauthtries: "3 tries",
        ...Object.fromEntries(
          ["permitrootlogin", "passwordauthentication", "authenticationmethods"].map((name) => [name, "by password"]),
        ),
      };
      for (const name of [...dropped, ...others]) {
        expect.soft(announced.toLowerCase()).toContain(inOtherWords[name] ?? name);
      }
      expect.soft(announced).toMatch(/protocols.*: dccp rds tipc$/m);

      // The owner's own choices, forwarding and pin of the ECDSA host key.
      expect.soft(after).toEqual(expect.arrayContaining(["loglevel ERROR", "net.ipv4.tcp_rfc1337=0"]));
      expect.soft((await ssh("root", owner.path, ["-c", "aes256-cbc"])).stdout).toBe("root\n");
      expect.soft(await forwarding("root", owner.path)).toEqual({ agent: true, remote: true, local: true });
      expect.soft(await forwarding("ops", asOps(22).key!)).toEqual({ agent: false, remote: false, local: true });
      expect.soft((await sshAudit(server.guest.ipv4)).failures).toEqual(["ecdsa-sha2-nistp256"]);

      const again = await server.converge(asOps(22), plan, ["ready", "hardening"]);
      expect.soft([stepsThat("changed", again), again.flatMap(({ warnings }) => warnings)]).toEqual([[], []]);

      // As release 0.1.0 left it. `ready` does not run again for a new release.
      await server.shell("sed -i '/^MACs/d; /Forwarding/d' /etc/ssh/sshd_config.d/00-forge.conf");
      const [survey] = await server.send(asOps(22), planPhase("hardening", plan), "check");
      expect(survey!.warnings).toEqual([
        expect.stringContaining("hmac-sha1"),
        expect.stringContaining("AllowAgentForwarding no"),
      ]);
    });
  });
});
