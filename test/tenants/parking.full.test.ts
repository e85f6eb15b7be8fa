import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";
import { PARKED, watchDeletes } from "../support/parking";

// Each test carries on from the one before.
describe.each([
  {
    cloud: "linode",
    regions: ["us-east", "us-ord"],
    path: "/linode/instances",
    type: "linode:index/instance:Instance",
  },
  { cloud: "hetzner", regions: ["fsn1", "nbg1"], path: "/servers", type: "hcloud:index/server:Server" },
] as const)("a name and an address that is given up, on $cloud", ({ cloud, regions: [here, there], path, type }) => {
  let world: EngineWorld;
  let dns: ReturnType<typeof watchDeletes>;
  beforeAll(async () => {
    world = await startEngineWorld();
    dns = watchDeletes(world);
  });
  afterEach(() => {
    world.faults.clear();
    dns.atDelete.length = 0;
  });
  afterAll(() => world?.close());

  const spec = (server: object) => ({ name: "Acme", servers: [{ role: "vpn", cloud, ...server }] });
  const up = async (server: object) => {
    writeFileSync(join(world.folder, "acme.json"), JSON.stringify(world.tenant(spec(server))));
    const { code, stdout, stderr } = await world.hiveforge(["up", "acme.json", "--allow-replace", "vpn"]);
    return { code, said: stdout + stderr };
  };
  const addresses = () => [...world.machines.all.values()].flatMap(({ ipv6 }) => ["127.0.0.1", ipv6]);
  const fail = (service: typeof cloud | "cloudflare", method: string, path?: string) =>
    world.faults.add({ service, method, path, effect: "fail", status: 400 });

  it("is parked when plain Pulumi is told to replace the server", async () => {
    await world.plainUp("acme", spec({ region: here }));
    const plainUp = (...flags: string[]) =>
      world.pulumi(["up", "--stack", "acme", "--yes", "--skip-preview", ...flags]);
    fail(cloud, "POST", `${path}$`);
    await expect(plainUp("--replace", `**${type}::**`)).rejects.toThrow();
    expect([world.machines.all.size, dns.contents()]).toEqual([0, PARKED]);
    world.faults.clear();
    await plainUp();
    expect(dns.contents()).toEqual(addresses());
  });

  it("keeps a server whose name cannot be parked", async () => {
    const before = addresses();
    fail("cloudflare", "PATCH");
    expect(await up({ region: there })).toMatchObject({
      code: 1,
      said: expect.stringContaining("vpn is left as it is"),
    });
    expect([addresses(), dns.contents()]).toEqual([before, before]);
  });

  it("is given back to a server that could not be deleted", async () => {
    const before = addresses();
    fail(cloud, "DELETE", `${path}/`);
    expect(await up({ region: there })).toMatchObject({ code: 1 });
    expect([addresses(), dns.contents()]).toEqual([before, before]);
  });

  it("is parked before a replacement, and then points at the new server", async () => {
    const before = addresses();
    expect(await up({ region: there })).toMatchObject({ code: 0 });
    expect([dns.atDelete, dns.contents()]).toEqual([[PARKED], addresses()]);
    expect(addresses()).not.toEqual(before);
  });

  it("is parked when a server that was deleted in the console cannot be built anew", async () => {
    const { LINODE_URL, LINODE_TOKEN, HCLOUD_ENDPOINT, HCLOUD_TOKEN } = world.env;
    const [base, token] = cloud === "linode" ? [`${LINODE_URL}/v4`, LINODE_TOKEN] : [HCLOUD_ENDPOINT, HCLOUD_TOKEN];
    const [{ providerId }] = JSON.parse((await world.hiveforge(["status", "acme", "--json"])).stdout).servers;
    await fetch(`${base}${path}/${providerId}`, { method: "DELETE", headers: { authorization: `Bearer ${token}` } });
    await expect.poll(() => world.machines.all.size, { timeout: 60_000 }).toBe(0);
    fail(cloud, "POST", `${path}$`);
    expect(await up({ region: there })).toMatchObject({ code: 1 });
    expect(dns.contents()).toEqual(PARKED);
    world.faults.clear();
    expect(await up({ region: there })).toMatchObject({ code: 0 });
    expect(dns.contents()).toEqual(addresses());
  });

  it("never points at a server that a rollback deletes", async () => {
    const before = addresses();
    const create = world.machines.create.bind(world.machines);
    world.machines.create = async (request) => {
      // The new server's record is written, and the run fails without learning that.
      world.faults.add({ service: "cloudflare", method: "PUT", effect: "lose-reply" });
      return create(request);
    };
    const other = { cloud: cloud === "linode" ? "hetzner" : "linode" };
    expect(await up(other)).toMatchObject({ code: 1 });
    expect(addresses()).toEqual(before);
    expect(dns.atDelete).toHaveLength(1);
    expect([...before, ...PARKED]).toEqual(expect.arrayContaining(dns.atDelete[0]!));
  });
});
