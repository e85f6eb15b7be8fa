import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { CLOUDS, clientOf } from "../../clouds";
import { isRefusedToken } from "../../clouds/http";
import { CLOUD_RESOURCES } from "../../components/clouds";
import { keyPairFromSeed } from "../../core/key-pair";
import type { CloudName, CloudServerSpec } from "../../spec/types";
import type { MemoryClouds } from "../support/memory-world";
import { type OneServer, UP, specOn, startOneServer } from "./support";

/** A second choice of each, which the cloud's stand-in must know. */
const OTHER: Record<CloudName, { region: string; plan: string }> = {
  linode: { region: "eu-west", plan: "g6-standard-4" },
  hetzner: { region: "nbg1", plan: "cx33" },
};

// The contract that every cloud keeps, on the real engine. Each test carries on from the one before.
describe.each(Object.keys(CLOUDS) as CloudName[])("the %s cloud", (name) => {
  const cloud = CLOUDS[name];
  const specWith = (server: object) => specOn(name, server);
  let stack: OneServer;
  let world: MemoryClouds;
  let env: OneServer["env"];

  const pulumi = (args: string[]) => stack.pulumi(args);
  const up = (server: object, request: object = {}) => stack.pulumi(UP, { server, ...request });
  const machine = () => stack.machine();
  const allows = (protocol: string, port: number) =>
    machine().firewall!.some(
      (rule) => rule.protocol === protocol && rule.ports!.some(([from, to]) => from <= port && port <= to),
    );

  beforeAll(async () => {
    ({ world, env } = stack = await startOneServer(name));
  });
  afterAll(() => stack?.close());

  it("accepts its token and its defaults, and names each thing that it does not have", async () => {
    const client = clientOf(cloud, env)!;
    const server = specWith({}).servers[0] as CloudServerSpec;
    expect(await cloud.checkToken(client)).toEqual([]);
    await expect(cloud.checkToken(cloud.client("x".repeat(64), env))).rejects.toSatisfy(isRefusedToken);
    expect(await cloud.checkServer(client, server)).toEqual([]);
    const problems = await cloud.checkServer(client, { ...server, region: "nowhere", plan: "nothing", image: "none" });
    expect(problems.map(({ path }) => path)).toEqual(["region", "plan", "image"]);
  });

  it("boots a server from its user-data, behind a firewall that holds the most ranges a spec may have", async () => {
    const openPorts = Array.from({ length: 40 }, (_, index) => `${10_000 + index * 10}-${10_001 + index * 10}`);
    await up({ openPorts });
    const { ipv4, ipv6, userData } = machine();
    expect(JSON.parse(await pulumi(["stack", "output", "--json"])).addresses).toEqual({ ipv4, ipv6 });
    expect(userData).toBe("#cloud-config\n");
    expect([22, 80, 443, 10_000, 10_391, 10_002, 5000].filter((port) => allows("tcp", port))).toEqual([
      22, 80, 443, 10_000, 10_391,
    ]);
    expect([51_820, 53].filter((port) => allows("udp", port))).toEqual([51_820]);
  });

  it("keeps the disk through new user-data, ports and a plan, and through a new region unless it may replace", async () => {
    const { id } = machine();
    await up(OTHER[name], { sshPorts: [2222, 22], userData: "#cloud-config\npackages: [jq]\n" });
    expect(machine()).toMatchObject({ id, reboots: 1 });
    expect([22, 2222, 10_000].filter((port) => allows("tcp", port))).toEqual([22, 2222]);

    await up(OTHER[name], { mayReplace: true, userData: "#cloud-config\npackages: [git]\n" });
    expect(machine().id).not.toBe(id);
    expect(machine().userData).toContain("git");
  });

  it("lists all that it made by the tenant's id, in an order in which it can be deleted", async () => {
    const client = clientOf(cloud, env)!;
    expect(await cloud.owned(client, "ffffffffffffffff")).toEqual([]);
    const owned = await cloud.owned(client, "0123456789abcdef");
    expect(owned.map(({ kind }) => kind)).toEqual(Object.keys(CLOUD_RESOURCES[name].types));
    expect(await cloud.tagged(client, "ffffffffffffffff")).toEqual([]);
    expect(await cloud.tagged(client, "fedcba9876543210")).toMatchObject(
      owned.map(({ kind, id }) => ({ kind, id, tenantId: "0123456789abcdef" })),
    );
    const spec = specWith({});
    expect(cloud.labels(spec, spec.servers[0] as CloudServerSpec)).toEqual(
      expect.arrayContaining(owned.map(({ label }) => label)),
    );
    for (const each of [...owned, ...owned]) await each.remove();
    expect(await cloud.owned(client, "0123456789abcdef")).toEqual([]);
    expect(world.machines.all.size).toBe(0);
    await pulumi(["destroy", "--refresh", "--yes", "--skip-preview"]);
  });

  it("captures a builder as an image that it lists, refuses until it is ready, boots elsewhere and deletes", async () => {
    env.LINODE_TOKEN = world.env.LINODE_TOKEN;
    const [client, { images }] = [clientOf(cloud, env)!, cloud];
    const { region, plan, image: base } = specWith({}).servers[0] as CloudServerSpec;
    const [id, label] = ["00000000000000ba", "hf-builder"];
    const { publicKey } = keyPairFromSeed(Buffer.alloc(32));
    expect(await images.checkToken(client)).toEqual([]);
    const builder = await images.createBuilder(client, {
      id,
      label,
      region,
      plan,
      image: base,
      publicKey,
      userData: "#cloud-config\n",
    });
    expect(machine()).toMatchObject({ ipv4: builder.ipv4, rootKeys: [publicKey], firewall: [{ ports: [[22, 22]] }] });

    let finish: ((megabytes: number) => void) | undefined;
    vi.spyOn(world.machines, "snapshot").mockImplementationOnce(() => new Promise((resolve) => (finish = resolve)));
    const capturing = images.capture(client, builder, { bakeId: id, region, label, description: "a description" });
    await vi.waitUntil(() => finish, 30_000);
    expect(machine().off).toBe(true);
    const { image, ready } = (await images.list(client))[0]!;
    const check = () => cloud.checkServer(client, specWith({ ...OTHER[name], image }).servers[0] as CloudServerSpec);
    expect([ready, images.idPattern.test(image)]).toEqual([false, true]);
    expect(await check()).toEqual([{ path: "image", message: expect.stringContaining("not ready") }]);
    finish!(1536);
    expect(await capturing).toMatchObject({ image, bakeId: id, region, description: "a description", gigabytes: 1.5 });
    expect((await images.monthlyRate(client)).amount).toBeGreaterThan(0);
    for (const each of await cloud.owned(client, id)) await each.remove();

    expect(await check()).toEqual([]);
    await up({ ...OTHER[name], image });
    expect(machine().snapshot).toContain(image.replace(/\D/g, ""));
    for (let times = 0; times < 2; times++) await images.remove(client, image);
    expect(await images.list(client)).toEqual([]);
    expect(await check()).toEqual([{ path: "image", message: expect.stringContaining("no image") }]);
  });
});
