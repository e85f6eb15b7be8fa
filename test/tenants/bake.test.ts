import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { tenantAuditLog } from "../../audit/locate";
import { CLOUDS, clientOf } from "../../clouds";
import { CLOUD_RESOURCES } from "../../components/clouds";
import { keyPairFromSeed } from "../../core/key-pair";
import { formatReport } from "../../host/report";
import type { CloudName } from "../../spec/types";
import { bakeImages } from "../../tenants/bake";
import { builderLabel } from "../../tenants/bake/labels";
import type { BakeResult } from "../../tenants/bake/types";
import { workspace } from "../cli/support";
import { withScopes } from "../support/console";
import { type MemoryClouds, startMemoryClouds } from "../support/memory-world";

const OURS = "a".repeat(16);
const NAMES = ["linode", "hetzner"] as const;

/** The builder's side of SSH. The clouds are the lab's own stand-ins, with no guests behind them. */
const builder = vi.hoisted(() => ({
  scripts: [] as string[],
  failing: undefined as string | undefined,
  lastReported: undefined as string | undefined,
  during: undefined as (() => Promise<unknown>) | undefined,
}));

vi.mock("../../ssh/client", async (original) => ({
  ...(await original<object>()),
  firstAnswering: async () => ({ port: 22, hostKey: "ssh-ed25519 AAAA" }),
  firstWorking: async ([login]: unknown[]) => login,
  async execute(_login: unknown, _command: string, input: string) {
    builder.scripts.push(input);
    await builder.during?.();
    const ids = [...input.matchAll(/^ {2}step (?:'([^']+)'|(\S+))/gm)].map(([, quoted, bare]) => (quoted ?? bare)!);
    const last = ids.findIndex((id) => id === builder.failing || id === builder.lastReported);
    const results = ids.slice(0, last === -1 ? undefined : last + 1).map((step) => ({
      ...{ step, durationMs: 1, facts: {}, warnings: [] },
      ...(step === builder.failing
        ? { status: "failed" as const, exitCode: 1, output: "it went wrong" }
        : { status: "ok" as const, exitCode: 0, output: "" }),
    }));
    return { exitCode: 0, output: formatReport(results) };
  },
}));

// The pauses between attempts would be most of this file's time.
vi.mock("node:timers/promises", async (original) => {
  const timers = await original<typeof import("node:timers/promises")>();
  return { ...timers, setTimeout: (ms: number, ...rest: []) => timers.setTimeout(ms / 20, ...rest) };
});

let world: MemoryClouds;
beforeEach(async () => {
  world = await startMemoryClouds();
  Object.assign(builder, { scripts: [], failing: undefined, lastReported: undefined, during: undefined });
});
afterEach(() => world.close());

const client = (cloud: CloudName) => clientOf(CLOUDS[cloud], world.env)!;
const builders = async (cloud: CloudName) => (await CLOUDS[cloud].tagged(client(cloud), OURS)).map(({ kind }) => kind);
const specOf = (servers: object[], rest = {}) => ({ name: "Acme", baseDomain: "x.test", servers, ...rest });

function operator(settings = {}) {
  const { home, env, run, write } = workspace({ ...world.env, PATH: "", HIVEFORGE_NO_DOWNLOADS: "1", ...settings });
  const markers = join(home, "stacks/.pulumi/stacks/hiveforge-installation");
  mkdirSync(markers, { recursive: true });
  writeFileSync(join(markers, `hiveforge-installation.${OURS}.json`), '{"version":3,"checkpoint":{}}');
  const json = async (...argv: string[]) => {
    const outcome = await run([...argv, "--json"]);
    return { ...outcome, result: JSON.parse(outcome.out) };
  };
  const file = (servers: object[], rest = {}) => write("tenant.json", JSON.stringify(specOf(servers, rest)));
  const bake = async (servers: object[], rest = {}): Promise<{ code: number; result: BakeResult; err: string }> =>
    json("bake", file(servers, rest));
  return { env, run, json, file, bake };
}

async function expectNothingLeft(cloud: CloudName) {
  expect(await builders(cloud)).toEqual([]);
  expect(world.machines.all.size).toBe(0);
  expect(await CLOUDS[cloud].images.list(client(cloud))).toEqual([]);
}

describe.each(NAMES)("a bake on %s", (cloud) => {
  it("captures a builder that is off, says what to write and what it costs, and is listed until it is deleted", async () => {
    const { run, json, file, env } = operator();
    const { code, out } = await run(["bake", file([{ cloud }])]);
    expect(code).toBe(0);
    const [image, ...others] = (await json("bake", "--list")).result.images;
    expect(others).toEqual([]);
    expect(out).toContain(`image: "${image.image}"`);
    expect(out).toContain(cloud === "linode" ? "2.00 GB, 0.20 USD a month" : "2.00 GB, 0.02 EUR a month");
    expect([...world.machines.snapshots.values()]).toMatchObject([
      { off: true, firewall: [{ protocol: "tcp", ports: [[22, 22]] }] },
    ]);
    expect(await builders(cloud)).toEqual([]);

    expect((await run(["bake", "--delete", image.image])).code).toBe(0);
    await expectNothingLeft(cloud);
    expect(world.machines.snapshots.size).toBe(0);
    const log = tenantAuditLog("hiveforge-bake", { env });
    const told: unknown[] = [];
    for await (const record of log.records()) told.push(record.event ?? record.step);
    expect(told).toEqual(expect.arrayContaining(["started", "packages", "sealed", "baked", "deleted"]));
    expect((await run(["audit", "verify", "hiveforge-bake"])).code).toBe(0);
    expect((await json("status")).out).not.toContain("hiveforge-bake");
  });

  it.each(["packages", "sealed"])("captures nothing and leaves nothing if the step %s fails", async (step) => {
    builder.failing = step;
    const { code, result } = await operator().bake([{ cloud }]);
    expect({ code, ...result }).toMatchObject({ code: 1, images: [], error: { step, output: "it went wrong" } });
    await expectNothingLeft(cloud);
  });

  it("makes one of each thing when every create takes effect and loses its reply", async () => {
    const fault = world.faults.add({ service: cloud, method: "POST", effect: "lose-reply" });
    const { code, result } = await operator().bake([{ cloud }]);
    expect({ code, error: result.error }).toEqual({ code: 0, error: null });
    expect(world.faults.hits(fault)).toBe(cloud === "linode" ? 4 : 5);
    expect(world.machines.snapshots.size).toBe(1);
    expect(await builders(cloud)).toEqual([]);
  });

  it("leaves nothing when it is interrupted while a create is on its way", async () => {
    const fault = world.faults.add({
      service: cloud,
      method: "POST",
      path: "(instances|servers)$",
      effect: "stall",
      seconds: 0.3,
    });
    const stop = new AbortController();
    const baking = bakeImages(specOf([{ cloud }]), { env: operator().env, signal: stop.signal });
    await vi.waitUntil(() => world.faults.hits(fault) > 0, { interval: 5, timeout: 20_000 });
    stop.abort();
    expect(await baking).toMatchObject({ images: [], error: { message: "The run was interrupted." }, leftovers: [] });
    await expectNothingLeft(cloud);
  });

  it("deletes an image that it was interrupted in making", async () => {
    const stop = new AbortController();
    vi.spyOn(world.machines, "snapshot").mockImplementation(async () => {
      stop.abort();
      await new Promise((resolve) => setTimeout(resolve, 200));
      return 1;
    });
    const result = await bakeImages(specOf([{ cloud }]), { env: operator().env, signal: stop.signal });
    expect(result).toMatchObject({ images: [], error: { message: "The run was interrupted." }, leftovers: [] });
    await expectNothingLeft(cloud);
  });

  it("spares a builder that is in use, while sweep and the next bake delete one that was forgotten", async () => {
    const { bake, json } = operator();
    const forget = (id: string, installation = OURS) =>
      CLOUDS[cloud].images.createBuilder(client(cloud), {
        ...{ id, installation, label: builderLabel(id), userData: "#cloud-config\n" },
        ...{ publicKey: keyPairFromSeed(Buffer.from(id + id)).publicKey },
        ...(cloud === "linode"
          ? { region: "us-east", plan: "g6-nanode-1", image: "linode/debian12" }
          : { region: "fsn1", plan: "cx23", image: "debian-12" }),
      });
    const parts = Object.keys(CLOUD_RESOURCES[cloud].types);
    await forget("1".repeat(16));
    expect((await json("sweep", "--yes")).result.deleted).toHaveLength(parts.length);

    await forget("2".repeat(16));
    const theirs = await forget("3".repeat(16), "b".repeat(16));
    let swept: unknown;
    builder.during = async () => {
      builder.during = undefined;
      swept = (await json("sweep", "--yes")).result;
      expect((await bake([{ cloud }])).code).toBe(0);
    };
    expect((await bake([{ cloud }])).result.error).toBeNull();
    expect(swept).toMatchObject({
      orphans: [],
      spared: parts.map((kind) => ({ kind, reason: expect.stringContaining("is baking") })),
    });
    expect([...world.machines.all.keys()]).toEqual([`${cloud}-${theirs.id}`]);
  });
});

describe("a bake", () => {
  it("takes a seal that was never checked for a failure", async () => {
    builder.lastReported = "seal";
    expect((await operator().bake([{}])).result.error).toMatchObject({ phase: "seal" });
    await expectNothingLeft("linode");
  });

  it("waits for as long as the cloud has the builder locked", async () => {
    world.faults.add({ service: "hetzner", method: "DELETE", path: "servers", effect: "fail", status: 423, times: 7 });
    expect(await operator().bake([{ cloud: "hetzner" }])).toMatchObject({ code: 0, result: { leftovers: [] } });
    expect(await builders("hetzner")).toEqual([]);
  });

  it("names the scope that a token lacks, to bake and to boot from an image", async () => {
    world.env.LINODE_TOKEN = withScopes(world.env.LINODE_TOKEN, [
      "linodes:read_write",
      "firewall:read_write",
      "events:read_only",
    ]);
    expect(await operator().bake([{}])).toMatchObject({
      code: 2,
      err: expect.stringContaining("lacks images:read_write"),
    });
    const server = { region: "us-east", plan: "g6-nanode-1", image: "private/1" } as never;
    expect(await CLOUDS.linode.checkServer(client("linode"), server)).toEqual([
      { path: "image", message: expect.stringContaining("lacks images:read_only") },
    ]);
  });

  it("names Linode's limit when an image is too large", async () => {
    world.machines.snapshotMegabytes = 7000;
    expect((await operator().bake([{}])).result.error?.message).toContain("6 GB");
    await expectNothingLeft("linode");
  });

  it("exits 3 and names a builder that it cannot delete, along with the image that it made", async () => {
    world.faults.add({ service: "linode", method: "DELETE", path: "instances", effect: "fail", status: 400 });
    const { code, result, err } = await operator().bake([{}]);
    expect({ code, ...result }).toMatchObject({
      code: 3,
      images: [{ ready: true }],
      leftovers: [{ kind: "instance" }, { kind: "firewall" }],
    });
    expect(err).toContain("hiveforge sweep --yes");
  });

  it("makes as few images as serve the servers, each on the smallest disk among its own", async () => {
    const { result } = await operator().bake([
      { role: "vpn" },
      { role: "registry", cloud: "hetzner", plan: "cx43" },
      { role: "app", label: "one", cloud: "hetzner", plan: "cx33", region: "nbg1" },
      { role: "app", label: "two", cloud: "hetzner", plan: "cx43", image: "debian-12" },
      { role: "app", label: "three", region: "eu-west" },
    ]);
    expect(result.images.map(({ cloud, region, base, servers }) => [cloud, region, base, servers])).toEqual([
      ["linode", "us-east", "linode/debian13", ["vpn"]],
      ["linode", "eu-west", "linode/debian13", ["three"]],
      ["hetzner", "nbg1", "debian-13", ["registry", "one"]],
      ["hetzner", "fsn1", "debian-12", ["two"]],
    ]);
    expect(builder.scripts[0]).not.toMatch(/step packages .*docker/);
  });

  it("starts again from the stock image when the spec names a baked one", async () => {
    const { bake } = operator();
    const [first] = (await bake([{ image: "linode/debian13" }])).result.images;
    expect((await bake([{ image: first!.image }])).result.images).toMatchObject([{ base: "linode/debian13" }]);
    expect([...world.machines.snapshots.values()].map(({ suite, snapshot }) => [suite, snapshot])).toEqual([
      ["trixie", undefined],
      ["trixie", undefined],
    ]);
  });

  it("pulls the app's public images, and tells the builder nothing else of the tenant", async () => {
    const services = {
      web: { image: "example/web:${TAG}", ports: ["8000:80"] },
      cache: { image: "redis:${CACHE:-7}" },
      own: { image: "${REGISTRY_HOST}/own:1" },
      named: { image: "registry.acme.x.test/named:1" },
      hidden: { image: "example/hidden:${HIDDEN:-1}" },
    };
    const app = { compose: { services }, env: { TAG: "2" }, secretEnv: { HIDDEN: "a-secret-tag-value" } };
    const { result } = await operator().bake([{}], { app, serverSecret: "a-long-server-secret-of-the-tenant" });
    const sent = JSON.stringify([
      builder.scripts,
      [...world.machines.snapshots.values()].map(({ userData }) => userData),
    ]);
    expect([...builder.scripts[0]!.matchAll(/^ {2}step 'image (.*?)'/gm)].map(([, image]) => image)).toEqual([
      "distribution/distribution:3",
      "example/web:2",
      "redis:7",
    ]);
    expect(sent).not.toMatch(/a-secret-tag|a-long-server|acme/i);
    expect(result.warnings).toHaveLength(3);
  });

  it("refuses bad input before it creates anything", async () => {
    const { run, bake } = operator({ HCLOUD_TOKEN: "" });
    const fault = world.faults.add({ service: "linode", method: "POST", effect: "fail" });
    for (const [servers, says] of [
      [[{ plan: "g6-none" }], "servers[all-in-one].plan"],
      [[{ image: "private/1" }], 'has no image "private/1"'],
      [[{ role: "vpn" }, { role: "app", cloud: "hetzner" }], "HCLOUD_TOKEN"],
      [[{ ssh: { host: "192.0.2.1", password: "a-password" } }], "exist already"],
    ] as const) {
      expect(await bake([...servers])).toMatchObject({ code: 2, err: expect.stringContaining(says) });
    }
    for (const argv of [[], ["x.yaml", "--list"], ["--list", "--delete", "1"], ["--delete", ""]]) {
      expect((await run(["bake", ...argv])).code).toBe(2);
    }
    expect(world.faults.hits(fault)).toBe(0);
  });

  it("neither lists nor deletes an image that it did not make", async () => {
    const { run, json } = operator();
    const linode = client("linode");
    const request = { region: "us-east", type: "g6-nanode-1", image: "linode/debian12", root_pass: "a-Long-password" };
    const { id } = await linode.post<{ id: number }>("/linode/instances", {
      ...request,
      interface_generation: "legacy_config",
    });
    const { data } = (await linode.get<{ data: { id: number }[] }>(`/linode/instances/${id}/disks`)).body;
    const theirs = await linode.post<{ id: string }>("/images", { disk_id: data[1]!.id });
    expect((await json("bake", "--list")).result).toEqual({ images: [] });
    for (const image of [theirs.id, "linode/debian12", "201", "../linode/instances/1001"]) {
      expect(await run(["bake", "--delete", image])).toMatchObject({
        code: 2,
        err: expect.stringContaining("left alone"),
      });
    }
    expect(await linode.find(`/images/${theirs.id}`)).toBeDefined();
    const server = { cloud: "linode", region: "us-east", plan: "g6-nanode-1", image: theirs.id } as never;
    expect(await CLOUDS.linode.checkServer(linode, server)).toEqual([
      { path: "image", message: expect.stringContaining("does not run cloud-init") },
    ]);
  });

  it("makes a snapshot that Hetzner's smaller disks and other architecture are refused for", async () => {
    const { image } = (await operator().bake([{ cloud: "hetzner", plan: "cx33" }])).result.images[0]!;
    const check = async (plan: string) =>
      (await CLOUDS.hetzner.checkServer(client("hetzner"), { region: "hel1", plan, image } as never)).map(
        ({ message }) => message,
      );
    expect(await check("cx43")).toEqual([]);
    expect(await check("cx23")).toEqual([expect.stringContaining("needs a disk of 80 GB, and cx23 has 40")]);
    expect(await check("cax11")).toEqual([expect.stringContaining("is for x86, and cax11 is arm")]);
  });
});
