import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { waitFor } from "../../../core/retry";
import { joinScript } from "../../../enrollment/agent/script";
import type { GatewayConfig } from "../../../enrollment/gateway/contract";
import { maintain } from "../../../enrollment/maintainer/maintainer";
import { readMembers } from "../../../enrollment/maintainer/members";
import { enrollmentLog, findNode, nodeBySecret, revokeNode } from "../../../enrollment/state";
import { installPackages } from "../../../lab/system/packages";
import { GATEWAY_HOST, type Machine, TUNNEL_PACKAGES, launchOn, newNetwork } from "./network";
import { AGENT, HOST_KEY, events, newConfig, scratch } from "./support";

const possible = process.getuid?.() === 0 && existsSync("/dev/net/tun") && existsSync("/etc/debian_version");

describe.runIf(possible || process.env.CI)(
  "the gateway and its agent over WireGuard (needs Debian, root and a tun device)",
  () => {
    let network: Awaited<ReturnType<typeof newNetwork>>;
    let first: Machine;
    let second: Machine;

    beforeAll(async () => {
      await installPackages(TUNNEL_PACKAGES, process.env, console.log);
      network = await newNetwork();
      first = await network.addMachine();
      second = await network.addMachine();
    });
    afterAll(() => network?.remove());

    const configure = (changes: Partial<GatewayConfig> = {}) =>
      newConfig({ listen: { host: GATEWAY_HOST, port: 7443 }, tunnel: {}, ...changes });

    async function launch(config: GatewayConfig) {
      const gateway = await launchOn(network.hub, config);
      onTestFinished(() => gateway.close());
      return gateway;
    }

    async function enroll(gateway: Awaited<ReturnType<typeof launch>>, machine: Machine, node: string) {
      const dir = scratch();
      const { token, address, fingerprint } = await gateway.mint({ node, admin: "alice" });
      const agent = (...args: string[]) => machine.run(["sh", AGENT, ...args, "--dir", dir], token);
      expect(
        await agent("enroll", "--gateway", address, "--fingerprint", fingerprint, "--token-file", "-"),
      ).toMatchObject({ code: 0 });
      const read = (file: string) => readFileSync(join(dir, file), "utf8");
      const field = (name: string) => new RegExp(`^${name} (.*)`, "m").exec(read("enrollment"))![1]!;
      const alter = (name: string, value: string) =>
        writeFileSync(
          join(dir, "enrollment"),
          read("enrollment").replace(`${name} ${field(name)}`, `${name} ${value}`),
        );
      return { agent, field, alter, secret: read("preboot_secret").trim() };
    }

    const peers = async () =>
      (await network.hub.run(["sh", "-c", "wg show \"$(ip -o link | grep -o 'hfgw[0-9a-f]*')\" peers"])).stdout;
    const nothingLeft = () =>
      waitFor("the gateway's sockets and link to go", 60, async () => {
        const { stdout } = await network.hub.run(["sh", "-c", "ss -Hlntu; ip -o link | grep hfgw"]);
        return stdout === "";
      });
    const reaches = async (machine: Machine, seconds: number) =>
      (await machine.run(["curl", "-skm", String(seconds), "--noproxy", "*", "https://10.213.0.1:7443/v1/images"]))
        .code === 0;

    it("joins a server by the script for its user-data, and leaves no link on it", async () => {
      const config = await configure({
        listen: { host: "::", port: 7443 },
        advertise: { host: GATEWAY_HOST, port: 7443 },
      });
      const gateway = await launch(config);
      const dir = scratch();
      writeFileSync(join(dir, "host.pub"), `${HOST_KEY} root@web\n`);
      const token = await gateway.mint({ node: "web", admin: "alice", labels: { tenant: "acme" } });
      const script = joinScript(token, ["--dir", dir, "--host-key", join(dir, "host.pub"), "--ssh-port", "2222"]);

      expect(await first.run(["sh"], script)).toMatchObject({ code: 0 });

      expect(findNode(config.state.folder, "web")).toMatchObject({
        status: "confirmed",
        address: first.address,
        sshPort: 2222,
        sshHostKey: HOST_KEY,
        tokenId: token.id,
        labels: { tenant: "acme" },
      });
      expect((await first.run(["ip", "-o", "link"])).stdout).not.toContain("hfnode");
      expect(await first.run(["sh"], script)).toMatchObject({
        code: 0,
        stderr: expect.stringContaining("Already confirmed"),
      });
    });

    it("confirms the machine that it runs on", async () => {
      const config = await configure();
      const workstation = await enroll(await launch(config), network.hub, "workstation");
      expect(await workstation.agent("confirm", "--wait", "20")).toMatchObject({ code: 0 });
      expect(findNode(config.state.folder, "workstation")?.status).toBe("confirmed");
    });

    it("confirms a node only by its own nonce over its own peer", async () => {
      const config = await configure();
      const gateway = await launch(config);
      const [web, db] = [await enroll(gateway, first, "web"), await enroll(gateway, second, "db")];
      const statuses = () => ["web", "db"].map((name) => findNode(config.state.folder, name)!.status);
      const own = db.field("nonce");

      const post = ["curl", "-sk", "--noproxy", "*", "--data-binary", "@-"];
      const outside = await first.run(
        [...post, `https://${gateway.address}/v1/confirm`],
        `nonce ${web.field("nonce")}\n`,
      );
      expect(outside.stdout).toBe("refused\n");

      db.alter("nonce", web.field("nonce"));
      expect((await db.agent("confirm")).code).toBe(3);

      // With the other node's nonce and its address too, but not its key.
      const address = db.field("tunnel-address");
      db.alter("tunnel-address", web.field("tunnel-address"));
      expect(await db.agent("confirm", "--wait", "2")).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("No answer"),
      });
      expect(statuses()).toEqual(["pending", "pending"]);

      db.alter("nonce", own);
      db.alter("tunnel-address", address);
      expect(await db.agent("confirm")).toMatchObject({ code: 0 });
      expect(statuses()).toEqual(["pending", "confirmed"]);
      const reasons = events(config.state.folder).flatMap(({ reason }) => reason ?? []);
      expect(reasons).toEqual(["a confirmation from outside the tunnel", "not that peer's nonce"]);
    });

    it("cuts a revoked node off, whichever process revokes it", async () => {
      const config = await configure();
      const gateway = await launch(config);
      const [web, db] = [await enroll(gateway, first, "web"), await enroll(gateway, second, "db")];
      for (const node of [web, db]) expect(await node.agent("confirm", "--keep-tunnel")).toMatchObject({ code: 0 });
      onTestFinished(async () => {
        await first.ip(`link delete hfnode${web.field("id").slice(0, 8)}`);
        await second.ip(`link delete hfnode${db.field("id").slice(0, 8)}`);
      });
      expect(await reaches(first, 60)).toBe(true);

      const { wireguardKey } = await gateway.revoke("web");

      expect(await peers()).not.toContain(wireguardKey);
      expect(await reaches(first, 2)).toBe(false);
      expect(await reaches(second, 60)).toBe(true);
      expect(nodeBySecret(config.state.folder, web.secret)).toBeUndefined();
      expect([(await web.agent("images")).code, (await db.agent("images")).code]).toEqual([3, 0]);

      await revokeNode(config.state, "db");
      await waitFor("the peer to go", 60, async () => (await peers()) === "");
    });

    it("leaves nothing when it or its parent is killed, and a later window confirms what was pending", async () => {
      const config = await configure();
      const { folder } = config.state;
      const killed = await launch(config);
      const [web, db] = [await enroll(killed, first, "web"), await enroll(killed, second, "db")];
      expect(await web.agent("confirm")).toMatchObject({ code: 0 });
      process.kill(killed.pid, "SIGKILL");
      await nothingLeft();

      const later = await launch({ ...config, window: "second" });
      expect(findNode(folder, "web")!.status).toBe("confirmed");
      expect(await db.agent("confirm")).toMatchObject({ code: 0 });
      await later.killParent();
      await nothingLeft();

      const stop = new AbortController();
      const maintainer = maintain({ state: config.state, signal: stop.signal, onTrouble: console.error });
      await waitFor("the maintainer to hear", 60, () => readMembers(folder).length === 2);
      stop.abort();
      await maintainer;
      expect(readMembers(folder)).toMatchObject(["web", "db"].map((name) => ({ name, status: "confirmed" })));
      expect(await enrollmentLog(config.state).verifyChain()).toMatchObject({ ok: true });
    });

    it("drops the peer of a node that stays pending too long", async () => {
      const config = await configure();
      await enroll(await launch(config), first, "web");
      expect(await peers()).not.toBe("");
      const path = join(config.state.folder, "nodes.json");
      const aged = readFileSync(path, "utf8").replace(/"expiresAt":"\d+/, '"expiresAt":"2001');
      writeFileSync(path, aged);

      await waitFor("the peer to go", 60, async () => (await peers()) === "");
      await waitFor("the record", 60, () => events(config.state.folder).some(({ event }) => event === "expired"));
    });

    it("takes no range that the machine routes elsewhere, and in another leaves out the peers of the first", async () => {
      const config = await configure();
      const earlier = await launch(config);
      await enroll(earlier, first, "web");
      await earlier.close();
      const route = `10.213.0.0/24 via ${first.address}`;
      await network.hub.ip(`route add ${route}`);
      onTestFinished(async () => void (await network.hub.ip(`route delete ${route}`)));

      await expect(launch(config)).rejects.toThrow(/--tunnel-range: .*10\.213\.0\.0\/24/);

      const db = await enroll(await launch({ ...config, tunnel: { prefix: "172.31" } }), second, "db");
      expect(await db.agent("confirm")).toMatchObject({ code: 0 });
      const { status, tunnelAddress, wireguardKey } = findNode(config.state.folder, "db")!;
      expect([status, tunnelAddress, await peers()]).toEqual(["confirmed", "172.31.0.2", `${wireguardKey}\n`]);
    });

    it("says so when the tunnel's port is taken, and leaves nothing", async () => {
      const gateway = await launch(await configure());
      const other = await configure({
        listen: { host: "127.0.0.1", port: 7443 },
        tunnel: { prefix: "10.214" },
      });
      await expect(launchOn(network.hub, other)).rejects.toThrow("UDP port 7443 cannot be used");
      await gateway.close();
      await nothingLeft();
    });
  },
);
