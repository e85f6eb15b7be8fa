import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { peerAddress } from "../../spec/vpn";
import { expectContained, expectRealVisitors, reachedFrom, runWebContainer } from "../host/container-network";
import { expectProtectedServices } from "../host/services";
import { sshAudit } from "../support/auditors";
import { firstReleaseCommand, removeItsPlugin } from "../support/first-release";
import { describeLab, lab, waitFor } from "../support/lab";
import { expectStrictSshd } from "../support/outside";
import { plainPulumi } from "../support/pulumi";
import { keyFile } from "../support/secrets";
import {
  BASE,
  auditRecords,
  destroy,
  healthy,
  hiveforgeJson,
  inClouds,
  onGuest,
  phasesRun,
  scratch,
  specFile,
  sshFromPeer,
} from "../support/tenants";
import { fetchBlob, pushBlob } from "./backup-support";
import { credentials, expectClean, newLaptop, succeeds } from "./days";

describeLab("a tenant that release 0.1.0 built", () => {
  const released = firstReleaseCommand();
  const logsIn = async (address: string, key: string) =>
    (await sshFromPeer(`ops@${address}`, 22, key, "true")).code === 0;
  const holders = (address: string, key: string) => {
    const blob = execFileSync("ssh-keygen", ["-yf", key], { encoding: "utf8" }).split(" ")[1];
    return onGuest(address, `grep -lsF '${blob}' /root/.ssh/* /home/*/.ssh/* || :`);
  };

  afterAll(async () => {
    for (const slug of ["elder", "plain"]) await destroy(slug);
  });

  it("is carried on with its server, data, passwords, log and backup, gets all that protects a new server, and its old key opens nothing", async () => {
    const spec = { name: "Elder", wallClockCapSeconds: 900, servers: [{ openPorts: [1337] }] };
    const repository = join(scratch(), "backups");
    const built = await released("up", specFile(spec));
    const [{ providerId, address }] = built.servers;
    const passwords = await released("credentials", "elder");
    const oldKey = keyFile((await plainPulumi("elder").outputs()).sshPrivateKey);
    const blob = await pushBlob("elder");
    await released("backup", "elder", "--repo", repository);
    const laptop = await newLaptop();
    onTestFinished(() => lab().removeMachine(laptop.address));
    await laptop.connect((await released("vpn", "add", "elder", "laptop")).config);
    expect(await laptop.reachesServer()).toBe(true);
    const reachable = [`${address} 22`, `${peerAddress("laptop")} 22`];
    expect(await reachedFrom(address, "bridge", reachable)).toEqual(reachable);
    const log = auditRecords("elder");
    expect(await logsIn(address, oldKey)).toBe(true);
    // Nothing of this release may need the old plugin.
    removeItsPlugin();

    const preview = JSON.stringify((await hiveforgeJson(["preview", specFile(spec)])).result);
    expect(preview).toMatch(/"status":"update".*"refusals":\[\].*"dangers":\[\]/);
    expect(preview).toContain("MADE-BY-THE-RUN");
    expect((await inClouds("elder")).records).toHaveLength(8);
    const result = await healthy(spec);
    expect([result.records?.length, (await inClouds("elder")).records.length]).toEqual([4, 4]);
    expect(result).toMatchObject({ servers: [{ providerId, address }], audit: { ok: true, verdict: "intact" } });
    expect((await inClouds("elder")).instances).toMatchObject([{ image: "linode/debian12" }]);
    expect(auditRecords("elder").slice(0, log.length)).toEqual(log);
    await expectStrictSshd(address, 22);
    expect(await credentials("elder")).toEqual(passwords);
    expect(await fetchBlob("elder", blob.digest)).toBe(blob.content);
    expect([await logsIn(address, oldKey), await holders(address, oldKey)]).toEqual([false, ""]);
    expect(await plainPulumi("elder").pulumi("stack", "--show-ids")).not.toContain("RandomBytes");
    expect(phasesRun(await healthy(spec))).toEqual([]);
    await expectProtectedServices({ address, domain: `elder.${BASE}`, registryLogin: passwords.registry }, 1);
    // After a restart of the tunnel, the server learns where its peer is only from the peer's next handshake.
    await waitFor("the tunnel", 120, laptop.reachesServer);
    await expectContained(address, { peer: peerAddress("laptop"), networks: ["bridge", "forge-app_default"] });
    const challenge = await runWebContainer(address, "--rm -p 1337:80");
    await expectRealVisitors(address, 1337);
    await onGuest(address, `docker stop ${challenge}`);
    expect((await sshAudit(address)).failures).toEqual([]);

    await onGuest(address, "find /var/lib/docker/volumes /opt -path '*/registry/v2/blobs' -prune -exec rm -r {} +");
    await expect(fetchBlob("elder", blob.digest)).rejects.toThrow();
    await succeeds(["restore", "elder", "--repo", repository, "--yes"]);
    expect(await fetchBlob("elder", blob.digest)).toBe(blob.content);
    expect(await logsIn(address, oldKey)).toBe(false);
    await expectClean("elder");
  });

  it("loses its old key in one plain `pulumi up`, on a server whose cloud gave that key to root too", async () => {
    const spec = { name: "Plain", wallClockCapSeconds: 900, servers: [{ role: "vpn", cloud: "hetzner" }] };
    const [{ providerId, address }] = (await released("up", specFile(spec))).servers;
    const stack = plainPulumi("plain");
    const oldKey = keyFile((await stack.outputs()).sshPrivateKey);
    expect(await holders(address, oldKey)).toContain("/root/");
    await stack.pulumi("config", "refresh", "--force");
    stack.edit({ servers: spec.servers });
    expect(readFileSync(stack.settings, "utf8")).not.toContain("debian-12");

    await stack.pulumi("up", "--yes");
    const { sshPrivateKey, servers } = await stack.outputs();
    expect(servers).toMatchObject([{ providerId }]);
    expect([await logsIn(address, oldKey), await holders(address, oldKey)]).toEqual([false, ""]);
    expect(await logsIn(address, keyFile(sshPrivateKey))).toBe(true);
    await stack.up("--expect-no-changes");
    await expectClean("plain");
  });
});
