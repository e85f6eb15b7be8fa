import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { MIGRATIONS } from "../../control-plane/db/schema";
import { openPlane } from "../../control-plane/plane";
import { parseSpec } from "../../spec/parse";
import { placementOf } from "../../spec/placement";
import { describePostgres } from "../support/postgres";
import { scratch } from "../support/tenants";
import { type Client, SHARED_KEYS, dryRunService, specOf } from "./support";

/** By slug, what is wrong with its row. */
const DAMAGE = {
  "year-27": "spec_expires_at = '0027-03-04'",
  "year-1": "spec_expires_at = '0001-02-03'",
  "year-far": "spec_expires_at = '20000-01-01'",
  endless: "billing_expires_at = '-infinity', paid_until = 'infinity', created_at = 'infinity'",
  costly: `cost = '{"totals": 7}'`,
  great: "outcome = 'GREAT'",
  odd: "action = 'dance', job_state = 'asleep', options = 'null'",
  sealed: "sealed_spec = 'v1:AAAA'",
  overflown: "spec_expires_at = '2020-01-01', revision = 2147483647",
  "a-due": "spec_expires_at = '2020-01-01'",
  plain: "tier = tier",
  masked: "tier = tier",
};

/** Leaves rows as the first release stored them, with Debian 12 by default, and damages them. */
async function storeRows(env: Record<string, string>) {
  const migrations = MIGRATIONS as string[][];
  // Today's code reads this column as it opens the database. It is dropped again below.
  const first = [...migrations[0]!, "ALTER TABLE plane_installation ADD COLUMN digest_keys text"];
  const all = migrations.splice(0, Infinity, first);
  const plane = await openPlane({ env, target: { mode: "dry-run" } }).finally(() => migrations.splice(0, 1, ...all));
  const { db, vault, queue } = plane;
  for (const [slug, damage] of Object.entries({ ...DAMAGE, jammed: "last_event = 0", aimless: "action = 'dance'" })) {
    const keys = { servers: [{ image: "linode/debian12" }], registryPassword: slug === "masked" ? "[redacted]" : null };
    const spec = parseSpec(specOf(slug, keys), { env: {}, keyOptional: true, accepted: true });
    const outline = placementOf(spec);
    for (const server of outline.servers) delete server.plan;
    await db.query(
      `INSERT INTO plane_tenants (slug, name, tier, sealed_spec, spec_digest, outline, protect, owned, outcome)
       VALUES ($1, $1, 'standard', $2, $3, $4, false, true, 'ACTIVE')`,
      [slug, vault.encrypt(spec, slug), vault.digest(spec), outline],
    );
    if (!(slug in DAMAGE)) {
      const id = randomUUID();
      await db.query("UPDATE plane_tenants SET action = 'up', job_state = 'queued', job_id = $2 WHERE slug = $1", [
        slug,
        id,
      ]);
      await queue.send(db, [{ slug, id }]);
    }
    await db.query(`UPDATE plane_tenants SET ${damage} WHERE slug = $1`, [slug]);
  }
  await db.query("INSERT INTO plane_events (slug, id, event) VALUES ('jammed', 1, '{}')");
  await db.query(`INSERT INTO plane_reports VALUES ('odd', '{"servers": 1}')`);
  await db.query("INSERT INTO plane_orders (id, state, name, created_at) VALUES ('cs_odd', 'lost', 'Odd', 'infinity')");
  await db.query("ALTER TABLE plane_installation DROP COLUMN digest_keys");
  await plane.close();
}

function suite(databaseUrl?: () => Promise<string>) {
  let service: Awaited<ReturnType<typeof dryRunService>>;
  let api: Client;
  beforeAll(async () => {
    const env = {
      HIVEFORGE_HOME: scratch(),
      ...SHARED_KEYS,
      ...(databaseUrl && { DATABASE_URL: await databaseUrl() }),
    };
    await storeRows(env);
    service = await dryRunService({ jobs: 1, env });
    ({ api } = service);
  });
  afterAll(() => service?.stop());

  it("lists every tenant and order, and says what it cannot read", async () => {
    const { tenants, counts } = await api.get("/tenants");
    expect(tenants).toHaveLength(14);
    expect(Object.values<number>(counts).reduce((sum, count) => sum + count)).toBe(14);
    for (const { slug } of tenants) expect((await api.status(slug)).slug).toBe(slug);
    const messageOf = async (slug: string) => (await api.status(slug)).error?.message;
    expect(await messageOf("costly")).toMatch(/no readable monthlyCost/);
    expect(await messageOf("endless")).toMatch(/no readable .*createdAt/);
    expect(await messageOf("year-far")).toMatch(/no readable expiresAt/);
    expect(await messageOf("odd")).toMatch(/no readable job/);
    expect(await messageOf("great")).toMatch(/no readable status/);
    expect((await api.get("/orders")).orders).toMatchObject([{ id: "cs_odd", state: "held" }]);
    expect((await api.send("GET", "/metrics")).status).toBe(200);
  });

  it("goes on with the others' jobs and expiries, and destroys nothing for a bad value", async () => {
    await api.until("a-due", ({ status }) => status === "DESTROYED");
    for (const slug of ["jammed", "overflown"]) {
      expect((await api.until(slug, ({ error }) => error)).error?.message).toMatch(/row in the database is damaged/);
    }
    for (const slug of ["year-27", "year-1", "endless", "aimless"]) {
      expect((await api.settled(slug)).status).toBe("ACTIVE");
    }
    expect(await api.status("year-27")).toMatchObject({
      expiresAt: null,
      error: { message: expect.stringContaining("before 1970") },
    });
  });

  it("keeps the Debian 12 that a tenant took by default", async () => {
    expect((await api.send("POST", "/tenants", specOf("plain"))).status).toBe(200);
    expect((await api.send("PUT", "/tenants/plain", specOf("plain"))).status).toBe(200);
    expect((await api.send("PUT", "/tenants/plain", specOf("plain", { servers: [{}, { role: "vpn" }] }))).status).toBe(
      202,
    );
    expect(await api.settled("plain")).toMatchObject({ status: "ACTIVE", error: null });
    expect((await api.get("/tenants/plain")).servers).toMatchObject([
      { label: "vpn", image: "linode/debian13" },
      { label: "all-in-one", image: "linode/debian12" },
    ]);
  });

  it("lets a PUT mend a mistyped year, and a DELETE destroy what holds a mask or does not open", async () => {
    await api.send("PUT", "/tenants/year-27", specOf("year-27", { expiresAt: "2099-03-04" }));
    expect(await api.settled("year-27")).toMatchObject({ expiresAt: "2099-03-04T00:00:00.000Z", error: null });
    expect((await api.get("/tenants/masked")).registryPassword).toBe("[redacted]");
    for (const slug of ["masked", "sealed"]) {
      await api.send("DELETE", `/tenants/${slug}`);
      expect((await api.settled(slug)).status).toBe("DESTROYED");
    }
  });
}

describe("rows from the first release, some of them bad, on the embedded database", () => suite());
describePostgres("the same on PostgreSQL", (newDatabase) => suite(async () => (await newDatabase()).url));
