import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { cloudLabel } from "../../spec/slug";
import type { SweepResult } from "../../tenants/sweep/types";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";
import { waitFor } from "../support/lab";
import { type TestDatabase, describePostgres } from "../support/postgres";

const ACME = {
  name: "Acme",
  servers: [
    { role: "vpn", label: "a" },
    { role: "vpn", label: "b", cloud: "hetzner" },
  ],
};

// Each test carries on from the one before.
describePostgres("an installation in PostgreSQL, on the real engine", (newDatabase) => {
  let world: EngineWorld;
  let database: TestDatabase;
  const sweep = async (env = {}) => {
    const { code, stdout, stderr } = await world.hiveforge(["sweep", "--yes", "--json"], env);
    expect(code, stdout + stderr).toBe(0);
    return JSON.parse(stdout) as SweepResult;
  };

  beforeAll(async () => {
    [world, database] = await Promise.all([startEngineWorld(), newDatabase()]);
    Object.assign(world.env, { HIVEFORGE_DATABASE_URL: database.url });
    Object.assign(world.env, JSON.parse((await world.hiveforge(["env", "--json"])).stdout));
  });
  afterAll(() => world?.close());

  it("is swept without harm to the server that plain `pulumi up` is creating", async () => {
    const { create } = world.machines;
    let release: (() => void) | undefined;
    world.machines.create = async (request) => {
      if (request.id.includes("linode")) await new Promise<void>((resolve) => (release = resolve));
      return create(request);
    };
    const run = world.plainUp("acme", ACME);
    await Promise.race([run, waitFor("the instance", 600, () => release)]);
    const during = await sweep().finally(() => release?.());
    await run;
    expect(during.orphans).toEqual([]);
    expect(during.spared).toContainEqual(
      expect.objectContaining({
        cloud: "linode",
        kind: "instance",
        slug: "acme",
        reason: expect.stringContaining("pulumi, pid"),
      }),
    );
    expect(world.machines.all.size).toBe(2);
  });

  it("is the same to a reviewer who reaches it by another address, as a user that can only read", async () => {
    await database.query("CREATE ROLE reviewer LOGIN PASSWORD 'reviewer' IN ROLE pg_read_all_data");
    const serverSecret = "a-secret-that-no-step-uses";
    const url = Object.assign(new URL(database.tcpUrl), { username: "reviewer", password: "reviewer" });
    const reviewer = { HIVEFORGE_DATABASE_URL: url.href, HIVEFORGE_HOME: join(world.folder, "reviewer") };
    writeFileSync(join(world.folder, "acme.json"), JSON.stringify(world.tenant({ ...ACME, serverSecret })));
    const { stdout } = await world.hiveforge(["preview", "acme.json", "--json"], reviewer);
    expect(JSON.parse(stdout)).toMatchObject([
      { status: "update", error: null, resources: [], phases: [{ phase: "healthcheck" }, { phase: "healthcheck" }] },
    ]);
  });

  it("spares what a newer copy of it made for a healthy tenant", async () => {
    const firewalls = `${world.env.LINODE_URL}/v4/networking/firewalls`;
    const headers = { authorization: `Bearer ${world.env.LINODE_TOKEN}` };
    const { data } = (await (await fetch(firewalls, { headers })).json()) as { data: { tags: string[] }[] };
    const rules = { inbound_policy: "DROP", outbound_policy: "ACCEPT" };
    const label = cloudLabel(["newer"], 32);
    await fetch(firewalls, { method: "POST", headers, body: JSON.stringify({ label, tags: data[0]!.tags, rules }) });
    expect(await sweep()).toMatchObject({
      orphans: [],
      spared: [{ label, reason: expect.stringContaining("ended well") }],
    });
  });

  it("is rid of all of a tenant whose stack is lost, but not by a sweep from another database", async () => {
    await world.pulumi(["stack", "rm", "acme", "--force", "--yes"]);
    expect((await sweep({ HIVEFORGE_DATABASE_URL: (await newDatabase()).url })).orphans).toEqual([]);

    const kinds = new Set((await sweep()).deleted.map(({ cloud, kind }) => `${cloud} ${kind}`));
    expect([...kinds]).toEqual([
      "cloudflare record",
      "linode instance",
      "linode firewall",
      "hetzner instance",
      "hetzner firewall",
      "hetzner key",
    ]);
    expect([world.machines.all.size, world.names.zones.get("ctfhive.test")]).toEqual([0, []]);
    expect((await world.hiveforge(["audit", "verify", "hiveforge-sweep"])).code).toBe(0);
  });
});
