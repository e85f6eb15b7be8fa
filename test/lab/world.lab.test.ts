import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, it } from "vitest";
import type { GuestInfo, Place } from "../../lab";
import { describeLab, lab, run, waitFor } from "../support/lab";

const connect = (address: string, port: number) => ["timeout", "1", "bash", "-c", `: </dev/tcp/${address}/${port}`];
const reaches = async (from: Place, address: string, port = 22) =>
  (await run(connect(address, port), { from })).code === 0;

async function linode(method: string, path: string, body?: unknown) {
  const { LINODE_URL, LINODE_TOKEN } = lab().env;
  const headers = ["-H", `Authorization: Bearer ${LINODE_TOKEN}`, "-H", "Content-Type: application/json"];
  const data = body ? ["--data", JSON.stringify(body)] : [];
  const { code, stdout } = await run([
    "curl",
    "-s",
    "--fail-with-body",
    "-X",
    method,
    ...headers,
    ...data,
    `${LINODE_URL}/v4${path}`,
  ]);
  expect(code, stdout).toBe(0);
  return JSON.parse(stdout);
}

const allowSshFrom = (ipv4: string[], ipv6?: string[]) => ({
  inbound_policy: "DROP",
  outbound_policy: "ACCEPT",
  inbound: [{ action: "ACCEPT", protocol: "TCP", ports: "22", addresses: { ipv4, ipv6 } }],
});

describeLab("the lab's world", () => {
  let server: GuestInfo;
  let neighbour: GuestInfo;
  let instanceId: number;
  let firewallId: number;
  const onServer = (script: string) => lab().guestExec(server.id, ["sh", "-ec", script]);

  beforeAll(async () => {
    firewallId = (await linode("POST", "/networking/firewalls", { label: "world", rules: allowSshFrom(["0.0.0.0/0"]) }))
      .id;
    const instance = await linode("POST", "/linode/instances", {
      label: "world",
      region: "us-east",
      type: "g6-standard-2",
      image: "linode/debian12",
      root_pass: "Correct-horse-battery-9",
      authorized_keys: [readFileSync(lab().env.HIVEFORGE_AUTHORIZED_KEY!, "utf8").trim()],
      firewall_id: firewallId,
      interface_generation: "legacy_config",
      metadata: { user_data: btoa("#cloud-config\nruncmd: [[touch, /first-boot]]\n") },
    });
    instanceId = instance.id;
    server = (await lab().guests()).find(({ ipv4 }) => ipv4 === instance.ipv4[0])!;
    neighbour = await lab().createMachine({ hostname: "neighbour", setup: "echo prepared >/note" });
    await waitFor("cloud-init", 120, async () => (await onServer("test -e /run/cloud-init/result.json")).code === 0);
  });

  afterAll(async () => {
    await linode("DELETE", `/linode/instances/${instanceId}`);
    await linode("DELETE", `/networking/firewalls/${firewallId}`);
    await lab().removeMachine(neighbour.id);
  });

  it("boots a cloud's server from its user-data, and lets its key in", async () => {
    const key = lab().env.HIVEFORGE_AUTHORIZED_KEY!.replace(/\.pub$/, "");
    const options = ["-F", "none", "-i", key, "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null"];
    const login = await run(["ssh", ...options, `root@${server.ipv4}`, "ls /first-boot; cloud-init status"]);
    expect(login.stdout).toBe("/first-boot\nstatus: done\n");
  });

  it("makes an existing server without cloud-init, and with a host key of its own", async () => {
    const hostKey = (id: string) => lab().guestExec(id, ["cat", "/etc/ssh/ssh_host_ed25519_key.pub"]);
    const keys = await Promise.all([server.id, neighbour.ipv4].map(hostKey));
    expect(new Set(keys.map(({ stdout }) => /AAAA\S+/.exec(stdout)![0])).size).toBe(2);
    const seen = await lab().guestExec(neighbour.id, ["sh", "-c", "cat /note -; command -v cloud-init || exit 7"], {
      input: "typed",
    });
    expect(seen).toEqual({ code: 7, stdout: "prepared\ntyped", stderr: "" });
  });

  it("enforces the cloud's firewall on hub, peer and other guests, in both families", async () => {
    const admitted = async () => {
      const tries = [server.ipv4, server.ipv6].flatMap((address) => [
        reaches("hub", address),
        reaches("peer", address),
        lab()
          .guestExec(neighbour.id, connect(address, 22))
          .then(({ code }) => code === 0),
      ]);
      return (await Promise.all(tries)).map(Number).join("");
    };
    const setRules = (rules: unknown) => linode("PUT", `/networking/firewalls/${firewallId}/rules`, rules);

    await setRules(allowSshFrom(["203.0.113.0/24"], [`${neighbour.ipv6}/128`]));
    expect(await admitted()).toBe("010001");
    expect((await lab().guestExec(server.id, connect(neighbour.ipv4, 22))).code).toBe(0);
    await setRules(allowSshFrom(["0.0.0.0/0"], ["::/0"]));
    expect(await admitted()).toBe("111111");
    await lab().blockPort(server.id, 22, true);
    expect(await admitted()).toBe("000000");
    await lab().blockPort(server.id, 22, false);
  });

  it("resolves names over UDP and TCP", async () => {
    await lab().setRecords("world.test", [{ name: "*.world.test", type: "A", content: server.ipv4 }]);
    const lookUp = ["getent", "hosts", "any.world.test"];
    expect((await run(lookUp, { from: "peer" })).stdout).toContain(server.ipv4);
    expect((await run(lookUp, { env: { RES_OPTIONS: "use-vc" } })).stdout).toContain(server.ipv4);
  });

  it("holds back the answers about a name that a fault stalls, and counts them", async () => {
    const fault = await lab().addFault({ service: "dns", path: "^slow\\.world\\.test$", effect: "stall" });
    const lookUp = (name: string) =>
      run(["getent", "ahostsv4", name], { env: { RES_OPTIONS: "timeout:1 attempts:1" } });
    expect((await lookUp("slow.world.test")).stdout).toBe("");
    expect(await lab().faultHits(fault)).toBeGreaterThan(0);
    await lab().clearFault(fault);
    expect((await run(["getent", "hosts", "slow.world.test"])).stdout).toContain(server.ipv4);
  });

  it("fills a guest's disk, and frees it", async () => {
    const write = () => onServer("head -c 4M /dev/zero >/root/probe");
    await lab().fillDisk(server.id, true);
    const whileFull = await write();
    await lab().fillDisk(server.id, false);
    expect(whileFull.stderr).toContain("No space left on device");
    expect((await write()).code).toBe(0);
  });

  it("serves ACME over trusted HTTPS, and throttles new orders alone", async () => {
    const fault = await lab().addFault({ service: "acme", effect: "throttle", seconds: 600 });
    const { newOrder } = JSON.parse((await run(["curl", "-fsS", lab().env.HIVEFORGE_ACME_DIRECTORY!])).stdout);
    const order = async () => (await run(["curl", "-si", "--data", "{}", newOrder])).stdout;
    expect(await order()).toMatch(/429.*retry-after: 600.*error:rateLimited/s);
    await lab().clearFault(fault);
    expect(await order()).toContain("error:malformed");
  });

  it("serves packages and images that run", async () => {
    const presets = `-e 'PRESET_CONFIGS={"setup":true,"ctf_name":"R&D"}' -e PRESET_ADMIN_NAME=ad -e PRESET_ADMIN_PASSWORD=pw`;
    const started = await onServer(`
      apt-get update; apt-get install -y --no-install-recommends docker.io curl
      docker run -d -p 127.0.0.1:5000:5000 distribution/distribution:3
      docker run -d -p 127.0.0.1:8000:8000 ${presets} ctfd/ctfd:3.8.1
      docker run -d -p 127.0.0.1:8001:8000 ctfd/ctfd:3.8.0`);
    expect(started.code, started.stderr).toBe(0);
    const get = async (request: string) =>
      (
        await onServer(
          `curl -s --retry 20 --retry-all-errors --retry-delay 1 -w '%{http_code} %{redirect_url}' 127.0.0.1:${request}`,
        )
      ).stdout;
    expect(await get("5000/v2/")).toBe("{}200 ");
    expect(await get("8000/")).toContain("<h1>R&amp;D</h1>");
    expect(await get("8000/setup")).toBe("302 http://127.0.0.1:8000/");
    expect(await get("8000/login -d 'name=ad&password=pw'")).toMatch(/^302 .*challenges$/);
    expect(await get("8000/login -d 'name=ad&password=no'")).toContain("incorrect");
    expect(await get("8001/")).toBe("302 http://127.0.0.1:8001/setup");

    const fault = await lab().addFault({ service: "images", effect: "fail" });
    expect((await onServer("docker pull busybox")).code).toBe(1);
    await lab().clearFault(fault);
    expect((await onServer("docker run --rm busybox echo hello")).stdout).toBe("hello\n");
  });

  it("reboots onto the same disk and address, with a new network stack", async () => {
    const onNeighbour = (script: string) => lab().guestExec(neighbour.id, ["sh", "-c", script]);
    const bootId = () =>
      onNeighbour("cat /proc/sys/kernel/random/boot_id").then(
        ({ stdout }) => stdout,
        () => "",
      );
    const before = await bootId();
    await onNeighbour("ip link add stale type bridge; systemctl reboot");
    await waitFor("a new boot", 120, async () => ![before, ""].includes(await bootId()));
    await waitFor("sshd", 60, () => reaches("peer", neighbour.ipv4));
    expect((await onNeighbour("cat /note; ls /sys/class/net")).stdout).toMatch(/^prepared\n(?!.*stale)/s);
  });

  it("reboots when the cloud asks, and the containers come back", async () => {
    await onServer("docker run -d --init --name kept --restart always busybox sleep 1000; touch /run/before");
    await linode("POST", `/linode/instances/${instanceId}/reboot`, {});
    const back = "test ! -e /run/before; docker top kept";
    await waitFor("the container", 120, async () => (await onServer(back)).code === 0);
    expect(await reaches("peer", server.ipv6)).toBe(true);
  });

  it("passes a command's exit code and signal through", async () => {
    expect((await run(["sh", "-c", "exit 42"], { from: "peer" })).code).toBe(42);
    expect((await run(["sh", "-c", "kill -TERM $$"])).code).toBe(143);
  });

  it("leaves a killed guest silent, and listed by its cloud", async () => {
    await lab().killGuest(server.id);
    expect((await run(connect(server.ipv4, 22))).code).toBe(124);
    expect(await lab().guests()).toContainEqual({ ...server, running: false });
    expect(await linode("GET", `/linode/instances/${instanceId}`)).toMatchObject({ id: instanceId });
  });
});
