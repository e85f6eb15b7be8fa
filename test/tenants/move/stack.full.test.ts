// A move's stack, clouds and DNS, on the real engine. Its servers run nothing; guests.full.test.ts moves real data.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { cloudflareConsole } from "../../support/cloudflare";
import { watchDeletes } from "../../support/parking";
import { HETZNER, LINODE, type MoveWorld, startMoveWorld } from "./world";

const FLAGS = ["--yes", "--drain", "0"];

let world: MoveWorld;
let dns: ReturnType<typeof watchDeletes>;
const moveTo = (server: object, rest?: object) => ["move", world.write(server, rest), ...FLAGS];
const served = () => [...new Set(dns.contents())];

function withTenant(rest: object = {}) {
  beforeAll(async () => {
    world = await startMoveWorld();
    dns = watchDeletes(world);
    await world.ok("up", world.write(LINODE, rest));
  });
  afterEach(() => {
    world.faults.clear();
    world.settings.failingOnNew = "";
    dns.atDelete.length = 0;
  });
  afterAll(() => world?.close());
}

async function expectRefusal(args: string[], words: string) {
  const { code, said } = await world.json(...args);
  expect([code, said]).toEqual([2, expect.stringContaining(words)]);
}

async function storedTtl() {
  const { resources } = JSON.parse((await world.pulumi(["stack", "export", "--stack", "acme"])).stdout).deployment;
  return resources.find(({ type }) => type.endsWith("Charter")).outputs.move.ttlSeconds;
}

async function expectUpToChangeNothing() {
  const { servers } = await world.ok("up", "acme.json");
  for (const { phases } of servers) expect(phases.map(({ status }) => status)).toEqual(Array(6).fill("unchanged"));
}

// In each, a test carries on from the one before.
describe("a move", () => {
  withTenant();

  it("is what `up` points to, and refuses what it cannot do before it orders anything", async () => {
    const before = await world.inClouds();
    await expectRefusal(["up", world.write(HETZNER)], "`hiveforge move FILE` does it and keeps the data");
    await expectRefusal(moveTo(HETZNER, { sshPort: 2200 }), "This spec changes sshPort. Take that edit out");
    await expectRefusal(moveTo(LINODE, { tier: "pro" }), "It moves no server, so apply it with `hiveforge up`");
    await expectRefusal(moveTo({ ...HETZNER, region: "nowhere" }), "Hetzner has no location");
    await expectRefusal([...moveTo(HETZNER), "--repo", join(world.folder, "not", "mounted")], "Mount its disk");
    const { facts } = world.sshAt(world.addresses()[0]!);
    const survey = { bytes: 30e9, files: 1, architecture: "x86_64", leftOut: [] as object[] };
    facts.result = JSON.stringify(survey);
    await expectRefusal(moveTo({ ...LINODE, plan: "g6-nanode-1" }), "need a disk of 38 GB, and g6-nanode-1 has 26");
    facts.result = JSON.stringify({
      ...survey,
      bytes: 1,
      leftOut: [{ name: "/srv/x", reason: "it is a host's folder" }],
    });
    await expectRefusal(moveTo(HETZNER), "This would be lost with the old server: /srv/x");
    delete facts.result;
    expect(await world.ok(...moveTo(LINODE))).toMatchObject({ outcome: "unchanged", tenant: { status: "ACTIVE" } });
    expect(await world.ok("move", world.write(HETZNER), "--preview")).toMatchObject({
      servers: [{ label: "vpn", from: LINODE, to: HETZNER, oldServerId: expect.any(String) }],
      cost: { before: { totals: [{ currency: "USD" }] }, after: { totals: [{ currency: "EUR" }] } },
    });
    expect(await world.inClouds()).toEqual(before);
  });

  it.each([
    ["hardening", "build"],
    ["healthcheck", "switch"],
  ])("whose new server fails %s deletes that one, and leaves the tenant as it was", async (phase, failedStep) => {
    const before = [await world.inClouds(), await world.inStack(), served()];
    world.settings.failingOnNew = phase;
    const { code, result } = await world.json(...moveTo(HETZNER));
    expect([code, result]).toMatchObject([
      1,
      { outcome: "abandoned", failedStep, tenant: { status: "ACTIVE", error: { phase } } },
    ]);
    expect([await world.inClouds(), await world.inStack(), served()]).toEqual(before);
  });

  it("to another cloud keeps the secrets and peers, and leaves `up` nothing to do", async () => {
    await world.ok("vpn", "add", "acme", "laptop");
    const secrets = async () => {
      const { stdout } = await world.pulumi(["stack", "output", "--stack", "acme", "--show-secrets", "sshPrivateKey"]);
      return [stdout, await world.ok("vpn", "list", "acme")];
    };
    const before = await secrets();
    const { outcome } = await world.ok(...moveTo(HETZNER));
    expect([outcome, await secrets()]).toEqual(["moved", before]);
    await expectUpToChangeNothing();
    expect(await world.ok(...moveTo(HETZNER))).toMatchObject({ outcome: "unchanged" });
  });

  it("within a cloud ends with the stack and the names of a tenant that was built there", async () => {
    await world.ok(...moveTo({ ...HETZNER, region: "nbg1" }));
    await expectUpToChangeNothing();
    const moved = [await world.inClouds(), await world.inStack()];
    await world.ok("destroy", "acme", "--yes");
    await world.ok("up", "acme.json");
    expect(moved).toEqual([await world.inClouds(), await world.inStack()]);
  });
});

describe("a move that is killed", () => {
  withTenant();
  const THERE = { ...LINODE, region: "us-ord", image: "linode/debian13" };

  it("is shown, spared by a sweep, in the way of other runs, and abandoned by one command", async () => {
    const before = [await world.inClouds(), await world.inStack(), served()];
    await world.killAt(moveTo(THERE), { step: "commit" });
    const { code, result } = await world.json("status", "acme");
    expect([code, result.move.extraInstances]).toEqual([3, [{ cloud: "linode", id: expect.stringMatching(/^\d+$/) }]]);
    expect((await world.json("check", "acme")).result.findings[0].fix).toContain("hiveforge move acme --abandon");
    expect(result).toMatchObject({ status: "FAILED", move: { stage: "switching", servers: [{ to: THERE }] } });
    expect(await world.ok("sweep", "--yes")).toMatchObject({ orphans: [], spared: [] });
    await expectRefusal(moveTo(HETZNER), "This is not the move under way");
    for (const args of [
      ["up", world.write(LINODE)],
      ["rotate", "acme", "ssh-key"],
      ["suspend", "acme"],
      ["reboot", "acme"],
    ]) {
      await expectRefusal(args, "`hiveforge move acme --finish` or `hiveforge move acme --abandon`");
    }
    const config = { "hiveforge:tenant": world.tenant({ name: "Acme", servers: [{ role: "vpn", ...LINODE }] }) };
    writeFileSync(join(world.folder, "Pulumi.acme.yaml"), JSON.stringify({ config }));
    const plain = await world.pulumi(["up", "--stack", "acme", "--yes", "--skip-preview"]).catch((error) => error);
    expect(plain.stdout + plain.stderr).toContain("A move of acme is not finished");
    expect(world.machines.all.size).toBe(2);

    expect(await world.ok("move", "acme", "--abandon")).toMatchObject({
      outcome: "abandoned",
      tenant: { status: "ACTIVE" },
    });
    expect([await world.inClouds(), await world.inStack(), served()]).toEqual(before);
    await expectUpToChangeNothing();
  });

  it("at one step after another is finished by the same command, and not abandoned after its commit", async () => {
    const names = await world.inClouds();
    await world.killAt(moveTo(THERE), { kind: "intent", server: "vpn.new", phase: "packages" });
    for (const step of ["copy", "commit", "point-dns"]) await world.killAt(moveTo(THERE), { step });
    await expectRefusal(["move", "acme.json", "--abandon"], "only `hiveforge move acme --finish` ends it");
    for (const step of ["back-up", "delete", "settle"]) await world.killAt(moveTo(THERE), { step });
    expect(await world.ok(...moveTo(THERE))).toMatchObject({ tenant: { status: "ACTIVE" } });
    expect([await world.inClouds(), served()]).toEqual([names, world.addresses()]);
    await expectUpToChangeNothing();
  });

  it("goes on without a dead old server only if forced, and keeps that until the new one passes its probes", async () => {
    await world.killAt(moveTo(HETZNER), { step: "commit" });
    world.unplug(world.addresses()[0]!);
    expect((await world.json(...moveTo(HETZNER))).result).toMatchObject({ outcome: "unfinished", failedStep: "copy" });
    await world.killAt([...moveTo(HETZNER), "--force"], { step: "point-dns" });
    const fresh = world.sshAt(world.addresses()[2]!);
    fresh.failing = "healthcheck";
    const { code, result } = await world.json("move", "acme", "--finish", "--drain", "0");
    expect([code, result, world.machines.all.size]).toMatchObject([
      3,
      { outcome: "unfinished", failedStep: "prove" },
      2,
    ]);
  });

  it("is destroyed whole, by plain Pulumi too", async () => {
    await world.pulumi(["destroy", "--stack", "acme", "--yes", "--skip-preview"]);
    expect([await world.inClouds(), served()]).toEqual([[], []]);
    await world.ok("up", world.write(LINODE));
    await world.killAt(moveTo(HETZNER), { step: "seed" });
    await world.ok("destroy", "acme", "--yes");
    expect([await world.inClouds(), served()]).toEqual([[], []]);
  });
});

describe("a move under `dns: manual`", () => {
  const MANUAL = { dns: "manual", wallClockCapSeconds: 60 };
  withTenant(MANUAL);

  it("says which records to change, and deletes the old server only once they have", async () => {
    const { records } = await world.ok("status", "acme");
    const publish = ([ipv4, ipv6]: string[]) =>
      world.names.publish(
        "ctfhive.test",
        records.map(({ name, type }) => ({ name, type, ttl: 300, content: type === "A" ? ipv4 : ipv6 })),
      );
    publish(world.addresses());
    const { code, result, said } = await world.json(...moveTo(HETZNER, MANUAL));
    expect([code, result.failedStep, world.machines.all.size]).toEqual([3, "point-dns", 2]);
    expect(said).toContain(`${records[0].name}  A  ${world.addresses()[2]}`);

    publish(world.addresses().slice(2));
    await world.killAt(["move", "acme", "--finish"], { step: "drain" });
    expect(await storedTtl()).toBe(300);
    await world.ok("move", "acme", "--finish", "--drain", "0");
    expect(world.machines.all.size).toBe(1);
  });
});

describe("a move of a tenant with a record from Cloudflare's console", () => {
  const BRIEF = { wallClockCapSeconds: 60 };
  withTenant(BRIEF);

  it("keeps the old server while that has its address behind the proxy, and then for the automatic TTL", async () => {
    const zone = await cloudflareConsole(world.env).zone("ctfhive.test");
    const name = "shop.acme.ctfhive.test";
    const record = await zone.add({ name, type: "A", content: world.addresses()[0], proxied: true });
    const { result, said } = await world.json(...moveTo(HETZNER, BRIEF));
    expect([result.failedStep, await storedTtl(), world.machines.all.size]).toEqual(["point-dns", 300, 2]);
    expect(said).toContain(`${name}  A  ${world.addresses()[2]}`);

    await zone.edit(record, { content: world.addresses()[2] });
    await world.ok("move", "acme", "--finish", "--drain", "0");
    expect(world.machines.all.size).toBe(1);
  });
});

describe("a move of two servers out of three", () => {
  const three = (first: object, second: object) => ({
    servers: [first, second, LINODE].map((server, index) => ({ role: "vpn", label: "abc"[index], ...server })),
  });
  withTenant(three(LINODE, LINODE));

  it("leaves the third alone", async () => {
    const before = world.addresses();
    const { servers } = await world.ok(...moveTo({}, three(HETZNER, { ...LINODE, region: "us-ord" })));
    expect(servers.map(({ label }) => label)).toEqual(["a", "b"]);
    const kept = before.filter((address) => world.addresses().includes(address));
    expect([world.machines.all.size, kept.length]).toEqual([3, 2]);
    expect(served().sort()).toEqual(world.addresses().sort());
    await expectUpToChangeNothing();
  });
});
