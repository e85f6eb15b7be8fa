import { afterAll, beforeAll, expect, it } from "vitest";
import { peerAddress } from "../../spec/vpn";
import type { RebootResult } from "../../tenants/reboot";
import { expectContained, expectDockerWorks } from "../host/container-network";
import {
  expectConfinedContainers,
  expectDefaultHeaders,
  expectPrivateAdminApi,
  expectThrottledLogins,
  expectToSurviveCrashes,
} from "../host/services";
import { readQrCode } from "../support/days";
import { describeLab, lab, waitFor } from "../support/lab";
import { plainPulumi } from "../support/pulumi";
import { keyFile } from "../support/secrets";
import {
  BASE,
  auditRecords,
  destroy,
  fromPeer,
  healthy,
  hiveforgeJson,
  newKey,
  onGuest,
  openPorts,
  sshFromPeer,
  up,
} from "../support/tenants";
import { APP, pageOf } from "./backup-support";
import { ansiblePing, check, credentials, expectClean, newLaptop, registryAnswers, succeeds } from "./days";

describeLab("the days after the first", () => {
  const slug = "days";
  const operator = newKey();
  const spec = { name: "Days", authorizedKey: operator.publicKey };
  let address: string;
  let laptop: Awaited<ReturnType<typeof newLaptop>>;

  beforeAll(async () => {
    const [tenant, machine] = await Promise.all([healthy(spec), newLaptop()]);
    [address, laptop] = [tenant.servers[0]!.address!, machine];
  });
  afterAll(async () => {
    await destroy(slug);
    if (laptop) await lab().removeMachine(laptop.address);
  });

  it("lets a peer in with the configuration that it printed, and keeps no copy of the key", async () => {
    const { stdout } = await succeeds(["vpn", "add", slug, "laptop"]);
    const [config, drawing] = stdout.split(/\n(?=# █)(.*)/s) as [string, string];
    expect(readQrCode(drawing.replace(/^# /gm, "").trimEnd())).toBe(config);

    await laptop.connect(stdout);
    expect(await laptop.reachesServer()).toBe(true);
    expect(await laptop.lastHandshake()).toBeGreaterThan(0);
    const privateKey = /PrivateKey = (\S+)/.exec(config)![1]!;
    expect(JSON.stringify(auditRecords(slug))).not.toContain(privateKey);
    expect(await onGuest(address, "cat /etc/wireguard/*")).not.toContain(privateKey);
  });

  const expectContainersHeld = async () => {
    // After a restart of the tunnel, the server learns where its peer is only from the peer's next handshake.
    await waitFor("the tunnel", 120, laptop.reachesServer);
    await expectContained(address, { peer: peerAddress("laptop"), networks: ["bridge", "forge-app_default"] });
  };

  it("keeps containers from that peer and from sshd", expectContainersHeld);

  const allInOne = async () => ({
    address,
    domain: `${slug}.${BASE}`,
    registryLogin: (await credentials(slug)).registry,
  });

  it("keeps Caddy's admin API from local users, sends safe headers and confines its containers", async () => {
    await expectPrivateAdminApi(address);
    await expectDefaultHeaders(await allInOne());
    await expectConfinedContainers(address);
  });

  it("throttles wrong registry logins", async () => expectThrottledLogins(await allInOne(), "-6"));

  it("brings every service back after a crash", async () => expectToSurviveCrashes(await allInOne(), 1));

  it("names an edited sshd, an opened port, a stopped Caddy and flushed rules, and repairs them", async () => {
    await onGuest(
      address,
      `sed -i 's/^MaxAuthTries 3/MaxAuthTries 9/' /etc/ssh/sshd_config.d/00-forge.conf; systemctl reload ssh
       ufw allow 8081/tcp; systemctl stop caddy; systemctl restart nftables`,
    );
    const { code, result } = await check(slug);
    const detailOf = (step: string) => result.findings.find((finding) => finding.step === step)?.detail;
    expect(code).toBe(1);
    expect(detailOf("hardening: sshd")).toContain("-MaxAuthTries 9\n+MaxAuthTries 3");
    expect(detailOf("inspection: open ports")).toContain("8081/tcp");
    expect(detailOf("hardening: container guard")).toContain("are not in force");
    expect(detailOf("tls: service caddy")).toContain("caddy is not running");
    expect(detailOf("services: docker's firewall rules")).toContain("the network forge-app_default");
    expect(await onGuest(address, "systemctl is-active caddy || :")).toBe("inactive");

    await healthy(spec, ["--repair"]);
    expect(await onGuest(address, "sshd -T | grep maxauthtries")).toBe("maxauthtries 3");
    expect(await onGuest(address, "ufw status")).not.toContain("8081");
    expect((await fromPeer("--fail", `https://${slug}.${BASE}/`)).code).toBe(0);
    expect((await expectClean(slug)).servers[0]!.probes).toHaveLength(5);
    await expectDockerWorks(address, `${slug}.${BASE}`);
    await expectContainersHeld();
    // That run's file did not list the peer.
    expect(await laptop.reachesServer()).toBe(true);
  });

  it("rotates the registry's password and the VPN's key, and the old ones stop working", async () => {
    const old = (await credentials(slug)).registry;
    const { stderr } = await succeeds(["rotate", slug, "registry-password", "vpn-key"]);
    const setting = /set (PublicKey = \S+) under \[Peer\] on laptop/.exec(stderr)![1]!;
    const config = await onGuest(laptop.address, "cat /etc/wireguard/wg0.conf");
    expect(config).not.toContain(setting);
    expect(setting).toContain(await onGuest(address, "wg show wg0 public-key"));
    await laptop.connect(`${config.replace(/PublicKey = \S+/, setting)}\n`);
    expect(await laptop.reachesServer()).toBe(true);
    const renewed = (await credentials(slug)).registry;
    expect([await registryAnswers(old), await registryAnswers(renewed)]).toEqual(["401", "200"]);
    for (const { password } of [old, renewed]) expect(JSON.stringify(auditRecords(slug))).not.toContain(password);
  });

  it("rotates the tenant's SSH key, and the old one stops working", { tags: ["full"] }, async () => {
    const tenantKey = async () => keyFile((await plainPulumi(slug).outputs()).sshPrivateKey);
    const opens = async (key: string) => (await sshFromPeer(`ops@${address}`, 22, key, "true")).code === 0;
    const containers = () => onGuest(address, "docker inspect -f '{{.State.StartedAt}}' $(docker ps -q)");
    const [old, running] = [await tenantKey(), await containers()];
    expect(await opens(old)).toBe(true);
    await succeeds(["rotate", slug, "ssh-key"]);
    expect([await opens(old), await opens(await tenantKey()), await opens(operator.path)]).toEqual([false, true, true]);
    expect(await containers()).toBe(running);
  });

  it(
    "fails an unchanged up while the site answers 502, and shows the probes that it ran",
    { tags: ["full"] },
    async () => {
      const app = await onGuest(address, `docker stop ${APP}`);
      const { code, result } = await up(spec);
      await onGuest(address, `docker start ${app}`);
      expect({ code, ...result }).toMatchObject({
        code: 1,
        status: "FAILED",
        error: { message: expect.stringContaining("answers 502"), step: "app_https" },
      });
      expect(result.servers[0]!.probes).toContainEqual(expect.objectContaining({ name: "app_https", ok: false }));
      await pageOf(slug);
      expect((await healthy(spec)).servers[0]!.probes).toEqual([]);
    },
  );

  it("reboots a server, which comes back healthy with its firewall up", async () => {
    const bootId = () => onGuest(address, "cat /proc/sys/kernel/random/boot_id");
    const before = await bootId();
    const { code, result, stderr } = await hiveforgeJson<RebootResult>(["reboot", slug]);
    expect(code, stderr).toBe(0);
    expect(await bootId()).not.toBe(before);
    expect(result.servers).toMatchObject([{ status: "ok", bootIdBefore: before, bootIdAfter: await bootId() }]);
    expect(await onGuest(address, "iptables -S INPUT")).toContain("-P INPUT DROP");
    expect(await openPorts(address, [22, 80, 443, 5000, 8000])).toEqual([22, 80, 443]);
    expect((await fromPeer("--fail", `https://${slug}.${BASE}/`)).code).toBe(0);
  });

  it("gives Ansible an inventory that it logs in with", async () => {
    const inventory = (await succeeds(["status", "--inventory"])).stdout;
    const { code, stdout, stderr } = await ansiblePing(inventory, "tenant_days:&role_all_in_one", operator.path);
    expect(code, stdout + stderr).toBe(0);
    expect(stdout).toMatch(/all-in-one\.days \| SUCCESS.*"ping": "pong"/s);
  });

  it("has each of those on record, in a log that verifies", async () => {
    const operations = new Set(auditRecords(slug).map(({ operation }) => operation));
    expect([...operations].filter(Boolean)).toEqual(["vpn", "credentials", "check", "rotate", "reboot", "inventory"]);
    const commands = auditRecords(slug).filter(({ kind }) => kind === "command");
    expect(commands).toContainEqual(expect.objectContaining({ phase: "reboot", step: "restart", exit_code: 0 }));
    expect(commands).toContainEqual(expect.objectContaining({ phase: "check", step: "hardening: sshd" }));
    await succeeds(["audit", "verify", slug]);
  });
});
