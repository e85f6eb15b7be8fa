import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { ownerComment } from "../../clouds/dns/record-mark";
import { ID_TYPE, TENANT_TYPE, dynamicType } from "../../components/resource-names";
import { keyPairFromSeed } from "../../core/key-pair";
import { cloudLabel } from "../../spec/slug";
import { withTenantLock } from "../../tenants/shared/session";
import { sweepClouds } from "../../tenants/sweep";
import { workspace } from "../cli/support";
import { type MemoryClouds, startMemoryClouds } from "../support/memory-world";
import { writeStack } from "./operation-support";

const [OURS, THEIRS] = ["a".repeat(16), "b".repeat(16)];
const [LIVE, LOST, NEWER] = ["1".repeat(16), "2".repeat(16), "3".repeat(16)];

let world: MemoryClouds;
let serial = 0;
beforeEach(async () => void (world = await startMemoryClouds()));
afterEach(() => world.close());

async function api(cloud: "linode" | "hetzner" | "cloudflare", path: string, body?: object) {
  const { env } = world;
  const [base, token] = {
    linode: [`${env.LINODE_URL}/v4`, env.LINODE_TOKEN],
    hetzner: [env.HCLOUD_ENDPOINT, env.HCLOUD_TOKEN],
    cloudflare: [env.CLOUDFLARE_BASE_URL, env.CLOUDFLARE_API_TOKEN],
  }[cloud];
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(base + path, { method: body ? "POST" : "GET", body: JSON.stringify(body), headers });
  const text = await response.text();
  expect(response.ok, text).toBe(true);
  return JSON.parse(text);
}

const label = () => cloudLabel([`${++serial}`], 32);
const tagsOf = (tenant: string, installation: string) => [
  `hiveforge-${tenant}`,
  `hiveforge-installation-${installation}`,
];
const labelsOf = (tenant: string) => ({ "hiveforge-tenant": tenant, "hiveforge-installation": OURS });

async function instance(tenant: string, { installation = OURS, name = label() } = {}) {
  const body = { region: "us-east", type: "g6-nanode-1", image: "linode/debian12", root_pass: "a-Long-r00t-password" };
  return `${(await api("linode", "/linode/instances", { ...body, interface_generation: "legacy_config", label: name, tags: tagsOf(tenant, installation) })).id}`;
}

const firewall = (tenant: string) =>
  api("linode", "/networking/firewalls", {
    label: label(),
    tags: tagsOf(tenant, OURS),
    rules: { inbound_policy: "DROP", outbound_policy: "ACCEPT" },
  });

async function record(zoneName: string, comment: string) {
  const [zone] = (await api("cloudflare", `/zones?name=${zoneName}`)).result;
  await api("cloudflare", `/zones/${zone.id}/dns_records`, { type: "A", name: label(), content: "192.0.2.1", comment });
}

/** A backend of the installation, and the command that sweeps it. */
function installation(id: string | null = OURS) {
  const { home, env, run } = workspace({ ...world.env, PATH: "", HIVEFORGE_NO_DOWNLOADS: "1" });
  const markers = join(home, "stacks/.pulumi/stacks/hiveforge-installation");
  mkdirSync(markers, { recursive: true });
  if (id) writeFileSync(join(markers, `hiveforge-installation.${id}.json`), '{"version":3,"checkpoint":{}}');
  // What `pulumi stack rm --force` leaves.
  writeStack(home, "lost.json.bak", { resources: [{ type: ID_TYPE, outputs: { hex: LOST } }] });
  const stack = (instances: string[], rest = {}, { protect = false, healthy = false } = {}) =>
    writeStack(home, "acme.json", {
      resources: [
        { urn: "a::b::c::tenant", type: TENANT_TYPE },
        { urn: "a::b::c::tenant", type: ID_TYPE, outputs: { hex: LIVE }, protect },
        { urn: "a::b::c::tenant", type: dynamicType("Charter"), outputs: { outline: { slug: "acme", servers: [] } } },
        ...(healthy ? [{ urn: "a::b::c::tenant", type: dynamicType("Healthy"), outputs: { executions: [] } }] : []),
        ...instances.map((id) => ({ urn: `a::b::c::${id}`, type: "linode:index/instance:Instance", id })),
      ],
      ...rest,
    });
  const lockStack = (pid: number) => {
    const locks = join(home, "stacks/.pulumi/locks/organization/hiveforge/acme");
    mkdirSync(locks, { recursive: true });
    writeFileSync(join(locks, "1.json"), JSON.stringify({ username: "op", hostname: hostname(), pid }));
  };
  return { home, env, run, stack, lockStack, sweep: (options = {}) => sweepClouds({ env, delete: true, ...options }) };
}

const running = () => world.machines.all.size;

describe("sweep", () => {
  it("reports what is in no stack, and with --yes deletes that alone and records it", async () => {
    const { home, run, stack } = installation();
    stack([await instance(LIVE)]);
    const lost = await instance(LOST);
    await instance(LOST, { installation: THEIRS });
    await record("one.test", ownerComment(LOST, OURS));
    for (const comment of [ownerComment(LOST, THEIRS), ownerComment(LOST, ""), `mine, not ${OURS}`])
      await record("one.test", comment);

    const report = await run(["sweep"]);
    expect(report).toMatchObject({ code: 0, out: expect.stringContaining("2 orphans. To delete them") });
    expect(running()).toBe(3);

    const swept = await run(["sweep", "--yes", "--json"]);
    expect(swept.code).toBe(0);
    expect(JSON.parse(swept.out).deleted).toMatchObject([
      { kind: "record" },
      { kind: "instance", id: lost, tenantId: LOST },
    ]);
    expect(running()).toBe(2);
    expect(world.names.zones.get("one.test")).toHaveLength(3);
    const records = readFileSync(join(home, "audit", "hiveforge-sweep.jsonl"), "utf8")
      .trim()
      .split("\n");
    expect(JSON.parse(records.at(-1)!)).toMatchObject({
      operation: "sweep",
      event: "deleted",
      id: lost,
      resource: "instance",
    });
    expect((await run(["audit", "verify", "hiveforge-sweep"])).code).toBe(0);
    expect((await run(["sweep"])).out).toContain("No orphans.");
  });

  it.each([
    ["cannot be listed", "GET"],
    ["cannot be deleted", "DELETE"],
  ])("keeps a server while the names that may point at it %s", async (_, method) => {
    const { sweep } = installation();
    await instance(LOST);
    await record("one.test", ownerComment(LOST, OURS));
    world.faults.add({ service: "cloudflare", method, effect: "fail", status: 400 });
    const { spared, leftovers } = await sweep();
    expect([...spared, ...leftovers]).toContainEqual(
      expect.objectContaining({ kind: "instance", reason: expect.stringMatching(/still points? at it/) }),
    );
    expect(running()).toBe(1);
    world.faults.clear();
    await sweep();
    expect(running()).toBe(0);
  });

  it("reads every page of every listing", async () => {
    const { sweep } = installation();
    await Promise.all(Array.from({ length: 26 }, () => firewall(LOST)));
    for (let made = 0; made < 6; made++) await record("one.test", ownerComment(LOST, OURS));
    for (let made = 0; made < 5; made++) await api("cloudflare", `/zones?name=zone${made}.test`);
    await record("last.test", ownerComment(LOST, OURS));
    for (let made = 0; made < 6; made++) {
      const public_key = keyPairFromSeed(Buffer.alloc(32, made)).publicKey;
      await api("hetzner", "/ssh_keys", { name: label(), public_key, labels: labelsOf(LOST) });
    }

    // The smallest pages that the clouds give, and from Hetzner no total, as its documentation allows.
    const { fetch } = globalThis;
    const spy = vi.spyOn(globalThis, "fetch").mockImplementation(async (address, options) => {
      const url = new URL(`${address}`);
      if (url.href.startsWith(`${world.env.LINODE_URL}/v4/`)) url.searchParams.set("page_size", "25");
      else url.searchParams.set("per_page", "5");
      const answer = await fetch(url, options);
      return new Response((await answer.text()).replace(/"last_page":\s*\d+/, '"last_page":null'), answer);
    });
    onTestFinished(() => spy.mockRestore());

    const { orphans } = await sweep({ delete: false });
    const counts = ["firewall", "record", "key"].map((wanted) => orphans.filter(({ kind }) => kind === wanted).length);
    expect(counts).toEqual([26, 7, 6]);
  });

  it("finds nothing from an empty backend or another installation's", async () => {
    await instance(LIVE);
    expect(await installation(null).sweep()).toMatchObject({
      orphans: [],
      warnings: [expect.stringContaining("PULUMI_BACKEND_URL")],
    });
    expect((await installation(THEIRS).sweep()).orphans).toEqual([]);
    expect(running()).toBe(1);
  });

  it("spares, from an older copy of the backend, a newer tenant and an old one's newer server", async () => {
    const { stack, sweep, run } = installation();
    stack([], {}, { healthy: true });
    await Promise.all([instance(LIVE), instance(NEWER), firewall(NEWER), instance(LIVE, { name: "a-clone" })]);
    await record("one.test", ownerComment(NEWER, OURS));
    const { deleted, spared } = await sweep({ copies: true });
    expect(deleted).toMatchObject([{ label: "a-clone" }]);
    expect(spared.map(({ reason }) => reason)).toEqual(Array(4).fill(expect.stringContaining("--unknown")));
    expect(running()).toBe(2);

    expect((await run(["sweep", "--unknown"])).out).toContain("sweep --yes --unknown");
    expect((await run(["sweep", "--yes", "--unknown"])).code).toBe(0);
    expect(running()).toBe(0);
  });

  it("deletes nothing while a stack cannot be read", async () => {
    const { home, sweep } = installation();
    await instance(LIVE);
    writeStack(home, "acme.json", {});
    writeFileSync(join(home, "stacks/.pulumi/stacks/hiveforge/acme.json"), '{"version":3,"checkp');
    await expect(sweep()).rejects.toThrow("organization/hiveforge/acme cannot be read");
    expect(running()).toBe(1);
  });

  it("spares what a job or plain Pulumi may be creating, until that has died", async () => {
    const { env, stack, lockStack, sweep } = installation();
    stack([], { pending_operations: [{}] });
    await instance(LIVE);
    const during = await withTenantLock("acme", "up", { env }, () => sweep());
    expect(during).toMatchObject({
      orphans: [],
      spared: [{ slug: "acme", reason: expect.stringContaining("(up, pid") }],
    });
    lockStack(process.pid);
    expect((await sweep()).spared).toMatchObject([{ reason: expect.stringContaining("(pulumi, pid") }]);
    expect(running()).toBe(1);

    lockStack(2 ** 22 + 1);
    expect((await sweep()).deleted).toMatchObject([{ slug: "acme" }]);
    expect(running()).toBe(0);
  });

  it("spares a tenant that began after the sweep did, and one whose engine has stored nothing yet", async () => {
    const { home, stack, lockStack, sweep } = installation();
    const id = await instance(LIVE);
    const take = world.faults.take.bind(world.faults);
    world.faults.take = (service, request) => (stack([id]), take(service, request));
    expect(await sweep()).toMatchObject({ orphans: [], spared: [] });

    world.faults.take = take;
    writeStack(home, "acme.json", undefined);
    lockStack(process.pid);
    expect(await sweep()).toMatchObject({ orphans: [], spared: [{ id }] });
    expect(running()).toBe(1);
  });

  it("spares a protected tenant's, and a copy unless asked", async () => {
    const { stack, sweep } = installation();
    stack([], {}, { protect: true });
    await instance(LIVE);
    await instance(LOST, { name: "safety-copy" });
    expect((await sweep()).spared.map(({ reason }) => reason)).toEqual([
      "Its tenant is protected.",
      expect.stringContaining("--copies"),
    ]);
    expect((await sweep({ copies: true })).deleted).toMatchObject([{ label: "safety-copy" }]);
    expect(running()).toBe(1);
  });

  it("exits 3 for what it could not delete, 1 for a cloud that it could not list, and 2 with no token", async () => {
    const { run } = installation();
    await Promise.all([instance(LOST), firewall(LOST)]);
    world.faults.add({ service: "linode", method: "DELETE", path: "instances", effect: "fail", status: 403 });
    const refused = await run(["sweep", "--yes"]);
    expect(refused).toMatchObject({ code: 3, out: expect.stringContaining("1 of 2 orphans may still be there") });
    world.faults.add({ service: "linode", effect: "fail", status: 401 });
    expect(await run(["sweep"])).toMatchObject({ code: 1, out: expect.stringContaining("linode was not swept") });
    expect(await workspace().run(["sweep"])).toMatchObject({ code: 2, err: expect.stringContaining("HCLOUD_TOKEN") });
  });
});
