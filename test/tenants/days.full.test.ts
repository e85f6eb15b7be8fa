import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { StackFiles } from "../../engine/storage/files";
import type { RebootResult } from "../../tenants/reboot";
import type { ListedPeer } from "../../tenants/stack/vpn-peers";
import type { AddedPeerResult } from "../../tenants/vpn";
import { newVpnKeys } from "../../tenants/vpn/client-config";
import { describeLab, lab, run } from "../support/lab";
import { plainPulumi } from "../support/pulumi";
import {
  BASE,
  HIVEFORGE,
  destroy,
  healthy,
  hiveforge,
  hiveforgeJson,
  inClouds,
  newKey,
  onGuest,
  phasesRun,
  scratch,
  sshFromPeer,
} from "../support/tenants";
import { ansiblePing, check, credentials, expectClean, newLaptop, registryAnswers, succeeds } from "./days";

describeLab("the days after the first, in full", () => {
  const slug = "later";
  const operator = newKey();
  const desk = { name: "desk", publicKey: newVpnKeys().publicKey };
  const spec = { name: "Later", authorizedKey: operator.publicKey, vpn: { peers: [desk] } };
  let address: string;
  let instanceId: string;

  const withPulumi = (args: string[], tenant: object = spec) => {
    const { settings, attempt } = plainPulumi(slug);
    writeFileSync(settings, JSON.stringify({ config: { "hiveforge:tenant": { baseDomain: BASE, ...tenant } } }));
    return attempt(args, { env: { PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER: "true" } });
  };
  const inApp = (variable: string) =>
    onGuest(
      address,
      `docker inspect -f '{{range .Config.Env}}{{println .}}{{end}}' \\
         "$(docker ps -qf label=com.docker.compose.project=forge-app)" | sed -n 's/^${variable}=//p'`,
    );
  const expectSameInstance = async () =>
    expect((await inClouds(slug)).instances.map(({ id }) => `${id}`)).toEqual([instanceId]);

  beforeAll(async () => {
    const [server] = (await healthy(spec)).servers;
    [address, instanceId] = [server!.address!, server!.providerId!];
  });
  afterAll(() => destroy(slug));

  describe("vpn", () => {
    let laptop: Awaited<ReturnType<typeof newLaptop>>;
    const keysOnServer = async () => (await onGuest(address, "wg show wg0 peers")).split("\n");
    const sources = async () =>
      (await hiveforgeJson<ListedPeer[]>(["vpn", "list", slug])).result.map(({ name, source }) => `${name} ${source}`);

    beforeAll(async () => void (laptop = await newLaptop()));
    afterAll(() => laptop && lab().removeMachine(laptop.address));

    it("adds no peer whose configuration cannot be written", async () => {
      const path = join(scratch(), "missing", "wg0.conf");
      const { code, stderr } = await hiveforge(["vpn", "add", slug, "laptop", "--out", path]);
      expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining("--out") });
      expect(await sources()).toEqual(["desk spec"]);
    });

    it("writes a private file, and keeps the key out of the output and the stack", async () => {
      const path = join(scratch(), "wg0.conf");
      const { stdout, stderr } = await succeeds(["vpn", "add", slug, "laptop", "--out", path, "--json"]);
      expect(statSync(path).mode & 0o777).toBe(0o600);
      const config = readFileSync(path, "utf8");
      const stack = (await withPulumi(["stack", "export", "--show-secrets"])).stdout;
      expect(stack).toContain((JSON.parse(stdout) as AddedPeerResult).peer.publicKey);
      expect(stdout + stderr + stack).not.toContain(/PrivateKey = (\S+)/.exec(config)![1]);
      await laptop.connect(config);
      expect(await laptop.reachesServer()).toBe(true);
    });

    it("keeps a tunnel up while another peer is added, and saves a key that it cannot print", async () => {
      const daemon = () => onGuest(address, "systemctl show wg-quick@wg0 -p InvocationID");
      const before = await daemon();
      const add = [...HIVEFORGE, "vpn", "add", slug, "phone", "--lab"];
      const { code, stderr } = await run(["sh", "-c", '"$@" >/dev/full', "-", ...add], { from: "host" });
      const saved = /it is in (\S+)\. Move/.exec(stderr)?.[1];
      expect(code === 1 && saved && existsSync(saved), stderr).toBe(true);
      const key = /PrivateKey = (\S+)/.exec(readFileSync(saved!, "utf8"))![1];
      expect(await keysOnServer()).toContain(await onGuest(laptop.address, `wg pubkey <<<${key}`));
      expect(await daemon()).toBe(before);
      expect(await laptop.reachesServer()).toBe(true);
    });

    it("changes nothing in an up from the file, by the command or by plain Pulumi", async () => {
      expect(phasesRun(await healthy(spec))).toEqual([]);
      const { code, stdout, stderr } = await withPulumi(["up", "--yes", "--expect-no-changes"]);
      expect(code, stdout + stderr).toBe(0);
      expect(await sources()).toEqual(["desk spec", "laptop added", "phone added"]);
    });

    it("refuses a file whose peer would take an added one's place", async () => {
      const peers = [{ ...desk, name: "laptop" }];
      const { code, stdout, stderr } = await withPulumi(["preview"], { ...spec, vpn: { peers } });
      expect(code).not.toBe(0);
      expect(stdout + stderr).toContain("vpn.peers[0].name: is taken by the peer laptop");
    });

    it("says that the file brings back a peer that it lists, and drops one that it no longer does", async () => {
      expect((await succeeds(["vpn", "remove", slug, "desk"])).stderr).toContain("brings the peer back");
      expect(await keysOnServer()).not.toContain(desk.publicKey);
      await healthy(spec);
      expect(await keysOnServer()).toContain(desk.publicKey);
      const { code, stdout, stderr } = await withPulumi(["up", "--yes", "--skip-preview"], { ...spec, vpn: {} });
      expect(code, stdout + stderr).toBe(0);
      expect(await keysOnServer()).not.toContain(desk.publicKey);
      expect(await laptop.reachesServer()).toBe(true);
    });

    it("cuts off a peer that is removed", async () => {
      expect((await succeeds(["vpn", "remove", slug, "laptop"])).stderr).not.toContain("brings the peer back");
      expect(await laptop.reachesServer()).toBe(false);
      expect(await sources()).toEqual(["phone added"]);
    });
  });

  describe("rotation", () => {
    it("gives the app a new server secret, once that is confirmed", async () => {
      const old = await inApp("SERVER_SECRET");
      expect((await hiveforge(["rotate", slug, "server-secret"])).code).toBe(2);
      await succeeds(["rotate", slug, "server-secret", "--yes"]);
      expect(await inApp("SERVER_SECRET")).toMatch(/^\w{48}$/);
      expect(await inApp("SERVER_SECRET")).not.toBe(old);
      await expectSameInstance();
    });

    it("is finished by the next up when it fails midway", async () => {
      const old = (await credentials(slug)).app.password;
      // The services phase refuses a server without its marker.
      await onGuest(address, "mv /etc/forge/onboarded /etc/forge/aside");
      const { code, stderr } = await hiveforge(["rotate", slug, "admin-password"]);
      await onGuest(address, "mv /etc/forge/aside /etc/forge/onboarded");
      expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("next `hiveforge up` finishes") });
      expect((await hiveforgeJson(["status", slug])).result.status).toBe("FAILED");
      expect(await inApp("PRESET_ADMIN_PASSWORD")).toBe(old);

      await healthy(spec);
      const renewed = (await credentials(slug)).app.password;
      expect(renewed).not.toBe(old);
      expect(await inApp("PRESET_ADMIN_PASSWORD")).toBe(renewed);
    });

    it("takes new keys and secrets from the spec, and then leaves those to it", async () => {
      const successor = newKey();
      const given = { registryPassword: "a password of our own", serverSecret: "a server secret of our own" };
      const old = (await credentials(slug)).registry;
      await healthy({ ...spec, ...given, authorizedKey: successor.publicKey });
      const logsIn = async (key: string) => (await sshFromPeer(`ops@${address}`, 22, key, "true")).code === 0;
      expect([await logsIn(successor.path), await logsIn(operator.path)]).toEqual([true, false]);
      expect(await registryAnswers(old)).toBe("401");
      expect(await registryAnswers({ ...old, password: given.registryPassword })).toBe("200");
      expect(await inApp("SERVER_SECRET")).toBe(given.serverSecret);
      await expectSameInstance();
      await expectClean(slug);

      const { code, stderr } = await hiveforge(["rotate", slug, "registry-password"]);
      expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining("Edit `registryPassword`") });
    });
  });

  describe("check and reboot", () => {
    const kinds = async () => (await check(slug)).result.findings.map(({ kind }) => kind);

    it("reads from the stack's file what the engine exports", async () => {
      const { deployment } = JSON.parse((await withPulumi(["stack", "export", "--show-secrets"])).stdout);
      const parsed = (value: unknown): unknown =>
        JSON.parse(JSON.stringify(value), (key, item) => (key === "plaintext" ? parsed(JSON.parse(item)) : item));
      const direct = await new StackFiles(lab().env).read(slug, true);
      expect(parsed(direct?.deployment.resources)).toEqual(parsed(deployment.resources));
    });

    it("changes no file on the server", async () => {
      await onGuest(address, "touch /run/before-check");
      await expectClean(slug);
      const folders = "/etc /opt/forge /var/lib/forge /run/forge /home /usr/local";
      expect(await onGuest(address, `find ${folders} -type f -newer /run/before-check`)).toBe("");
    });

    it("reports a due reboot, a stale fingerprint, and an edited secret file without its text", async () => {
      await onGuest(
        address,
        `touch /run/reboot-required; cp -p /etc/forge/onboarded /opt/forge/app/.env /root
         echo 0123456789abcdef >/etc/forge/onboarded; echo EXTRA=1 >>/opt/forge/app/.env`,
      );
      const { code, stdout } = await hiveforge(["check", slug]);
      await onGuest(address, "rm /run/reboot-required; mv /root/onboarded /etc/forge; mv /root/.env /opt/forge/app");
      expect(code).toBe(1);
      expect(stdout).toContain(`hiveforge reboot ${slug} all-in-one --lab`);
      expect(stdout).toContain("fingerprint is stale");
      expect(stdout).toContain("/opt/forge/app/.env differs");
      expect(stdout).not.toContain("EXTRA=1");
    });

    it("judges a firewall rule by the ports that it opens", async () => {
      const eachRule = (verb: string) => onGuest(address, `for rule in 443 OpenSSH 8081; do ufw ${verb} $rule; done`);
      await eachRule("allow");
      const { findings } = (await check(slug)).result;
      await eachRule("delete allow");
      expect(findings.filter(({ kind }) => kind === "port").map(({ detail }) => detail)).toEqual([
        "The firewall opens a port beyond the role's: ufw allow 8081",
      ]);
      expect(findings.find(({ step }) => step === "hardening: container guard")?.detail).toContain(
        "The container guard holds, but its ports are not those that ufw has now.",
      );
    });

    it("reports a server that does not answer", async () => {
      await lab().blockPort(address, 22, true);
      expect(await kinds().finally(() => lab().blockPort(address, 22, false))).toEqual(["unreachable"]);
    });

    it("reports a changed host key, which Ansible refuses too, whatever its own settings", async () => {
      const key = "/etc/ssh/ssh_host_ed25519_key";
      const inventory = (await succeeds(["status", slug, "--inventory"])).stdout;
      await onGuest(
        address,
        `mv ${key} ${key}.pub /root; ssh-keygen -qt ed25519 -N '' -f ${key}; systemctl restart ssh`,
      );
      const found = await kinds();
      const ping = await ansiblePing(inventory, "all", operator.path, { ANSIBLE_HOST_KEY_CHECKING: "False" });
      await onGuest(address, "mv /root/ssh_host_ed25519_key* /etc/ssh; systemctl restart ssh");
      expect(found).toEqual(["host-key"]);
      expect(ping.stdout).toContain("Host key verification failed");
    });

    it("fails a reboot after which the firewall is down", async () => {
      await onGuest(address, "sed -i s/^ENABLED=yes/ENABLED=no/ /etc/ufw/ufw.conf");
      const { code, result } = await hiveforgeJson<RebootResult>(["reboot", slug, "all-in-one"]);
      expect(code).toBe(1);
      expect(result.error).toMatchObject({ server: "all-in-one", step: "firewall" });
    });
  });
});
