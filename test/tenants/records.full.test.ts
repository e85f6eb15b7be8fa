import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import type { PublishedRecord } from "../../lab/clouds/world";
import { cloudflareConsole } from "../support/cloudflare";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";

const DOMAIN = "acme.ctfhive.test";
const main = { role: "all-in-one", label: "main", cloud: "hetzner" };
const both = (...names: string[]) => names.flatMap((name) => [`${name} A`, `${name} AAAA`]).sort();

/** As RFC 4592 has it for a name directly below the wildcard's parent. */
function answer(records: PublishedRecord[], label: string, type: string) {
  const name = `${label}.${DOMAIN}`;
  const owner = records.some((record) => `.${record.name}`.endsWith(`.${name}`)) ? name : `*.${DOMAIN}`;
  return records.find((record) => record.name === owner && record.type === type)?.content;
}

// Each test carries on from the one before.
describe("a tenant's DNS records, under plain Pulumi", { timeout: 600_000 }, () => {
  let world: EngineWorld;
  let zone: Awaited<ReturnType<ReturnType<typeof cloudflareConsole>["zone"]>>;
  /** Every state of the zone since the last run began. */
  let states: PublishedRecord[][] = [];
  beforeAll(async () => {
    world = await startEngineWorld();
    zone = await cloudflareConsole(world.env).zone("ctfhive.test");
    const publish = world.names.publish.bind(world.names);
    world.names.publish = (name, records) => void (states.push(records), publish(name, records));
    await world.pulumi(["stack", "init", "acme"]);
  });
  afterAll(() => world?.close());

  const pulumi = (args: string[], changes = {}) => {
    const tenant = world.tenant({ name: "Acme", servers: [main], wallClockCapSeconds: 600, ...changes });
    writeFileSync(join(world.folder, "Pulumi.acme.yaml"), JSON.stringify({ config: { "hiveforge:tenant": tenant } }));
    states = [world.names.zones.get("ctfhive.test")!];
    return world.pulumi([...args, "--stack", "acme"]);
  };
  const up = (changes = {}) => pulumi(["up", "--yes", "--skip-preview"], changes);
  const short = (records: { name: string; type: string }[]) =>
    records.map(({ name, type }) => `${name.replace(`.${DOMAIN}`, "").replace(DOMAIN, "@")} ${type}`).sort();
  const listed = async () => short(await zone.records());
  const find = async (label: string, type: string) => (await zone.records(`name=${label}.${DOMAIN}&type=${type}`))[0];
  const answers = (label: string, type: string) => [...new Set(states.map((state) => answer(state, label, type)))];
  // Every server here has the IPv4 address 127.0.0.1, so only the other tells them apart.
  const ipv6 = (index: number) => [...world.machines.all.values()][index]!.ipv6;

  it("are refused in a full zone, in a preview too, before anything is ordered", async () => {
    await zone.set({ recordQuota: 3 });
    for (const args of [["preview"], ["up", "--yes", "--skip-preview"]])
      await expect(pulumi(args)).rejects.toMatchObject({ stdout: expect.stringContaining("needs 4 more") });
    writeFileSync(join(world.folder, "other.json"), JSON.stringify(world.tenant({ name: "Other", servers: [main] })));
    for (const command of ["preview", "up"]) {
      const { code, stdout, stderr } = await world.hiveforge([command, "other.json"]);
      expect([code, stdout + stderr]).toEqual([2, expect.stringContaining("is full")]);
    }
    expect(world.machines.all.size).toBe(0);
  });

  it("are four, which the stack and the command list", async () => {
    await zone.set({ recordQuota: 4 });
    await up().finally(() => zone.set({ recordQuota: 200 }));
    const output = JSON.parse((await pulumi(["stack", "output", "records", "--json"])).stdout);
    const { records } = JSON.parse((await world.hiveforge(["status", "acme", "--json"])).stdout);
    expect([await listed(), short(output), short(records)]).toEqual(Array(3).fill(both("@", "*")));
  });

  it("take the VPN and the registry out from behind a proxied wildcard", async () => {
    await zone.edit(await find("*", "A"), { proxied: true });
    await up();
    expect(await listed()).toEqual(both("@", "*", "vpn", "registry"));
    expect(answers("vpn", "A")).toEqual([expect.any(String), "127.0.0.1"]);
    expect(await find("*", "A")).toMatchObject({ proxied: true });
  });

  it("go again with both addresses answered throughout, unless one was set in the console", async () => {
    await zone.edit(await find("*", "A"), { proxied: false, ttl: 60 });
    const set = await zone.edit(await find("registry", "AAAA"), { ttl: 900 });
    const fault = world.faults.add({ service: "cloudflare", method: "DELETE", effect: "fail", status: 400 });
    await expect(up().finally(() => world.faults.clear(fault))).rejects.toThrow();
    expect([answers("vpn", "A"), answers("vpn", "AAAA")]).toEqual([["127.0.0.1"], [ipv6(0)]]);
    expect([await find("vpn", "A"), await find("registry", "AAAA")]).toEqual([undefined, set]);
  });

  it("come back for a name that another record hides from the wildcard, after a run that failed to delete them", async () => {
    const hiding = await zone.add({ type: "TXT", name: `note.vpn.${DOMAIN}`, content: "text" });
    await up();
    await zone.remove(hiding);
    expect(await listed()).toEqual(both("@", "*", "vpn", "registry"));

    await zone.edit(await find("registry", "AAAA"), { ttl: 60 });
    await up();
    expect(await listed()).toEqual(both("@", "*"));
    for (const label of ["vpn", "registry"])
      expect([answers(label, "A"), answers(label, "AAAA")]).toEqual([["127.0.0.1"], [ipv6(0)]]);
  });

  const split = [
    { ...main, role: "edge" },
    { role: "app", cloud: "hetzner" },
  ];

  it("are made for the names that stay before the wildcard moves to another server", async () => {
    const slow = { service: "cloudflare", method: "POST", path: "/dns_records$", effect: "stall", seconds: 4 } as const;
    world.faults.add(slow);
    await up({ servers: split }).finally(() => world.faults.clear());
    expect(await listed()).toEqual(both("@", "*", "vpn", "registry"));
    expect((await find("*", "AAAA")).content).toBe(ipv6(1));
    for (const label of ["vpn", "registry"]) {
      expect(answers(label, "A")).toEqual(["127.0.0.1"]);
      expect(answers(label, "AAAA").filter(Boolean)).toEqual([ipv6(0)]);
    }
  });

  it("go once the wildcard has come back, and include the delegation of a wildcard certificate", async () => {
    await up({ servers: [main, split[1]], tls: { wildcard: true } });
    expect(await listed()).toEqual([...both("@", "*", "app"), "_acme-challenge NS", "acme-ns A"].sort());
    expect(await find("_acme-challenge", "NS")).toMatchObject({ content: `acme-ns.${DOMAIN}` });
    expect([answers("vpn", "A"), answers("vpn", "AAAA")]).toEqual([["127.0.0.1"], [ipv6(0)]]);
    expect(JSON.parse((await world.hiveforge(["status", "acme", "--json"])).stdout).status).toBe("ACTIVE");
  });

  it("stay as they are under a new audit key, with which plain Pulumi goes on", async () => {
    const before = await zone.records();
    expect(await world.hiveforge(["audit", "rekey"])).toMatchObject({ code: 0 });
    await up({ servers: [main, split[1]], tls: { wildcard: true }, tier: "pro" });
    const verified = JSON.parse((await world.hiveforge(["audit", "verify", "acme", "--json"])).stdout);
    expect([verified.verdict, await zone.records()]).toEqual(["intact", before]);
  });

  it("are all deleted with the tenant", async () => {
    expect(await world.hiveforge(["destroy", "acme", "--yes"])).toMatchObject({ code: 0 });
    expect(await listed()).toEqual([]);
  });
});
