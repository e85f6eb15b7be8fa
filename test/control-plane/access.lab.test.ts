import { createHash } from "node:crypto";
import { afterAll, beforeAll, expect, it } from "vitest";
import { startControlPlane } from "../../control-plane";
import { MIGRATIONS } from "../../control-plane/db/schema";
import { Vault } from "../../state/vault";
import { createToken, listTokens, revokeToken } from "../../control-plane/tokens";
import { Database } from "../../database/database";
import { migrate } from "../../database/migrate";
import { databaseSettings } from "../../database/settings";
import { type MemoryClouds, startMemoryClouds } from "../support/memory-world";
import { type TestDatabase, describePostgres } from "../support/postgres";
import { scratch } from "../support/tenants";
import { Client, SHARED_KEYS, dryRunService } from "./support";

const OLD_TOKEN = `hf_${"o".repeat(43)}`;
const SCHEMA = "hiveforge_dry";
const NAMES = { zurich: "Café Zürich", nfd: "Cre\u0300me Straße", moscow: "МОСКВА Ёж", odd: "a.b [x]^ \\ (50%)" };

/** A database as the release before named tokens left it. */
async function fillAsEarlierRelease(url: string) {
  const db = new Database({ ...databaseSettings({ HIVEFORGE_DATABASE_URL: url })!, schema: SCHEMA });
  await migrate(db, { schema: SCHEMA, owner: "control-plane", migrations: MIGRATIONS.slice(0, 1) });
  const check = new Vault(SHARED_KEYS.PULUMI_CONFIG_PASSPHRASE, "salt").digest("key check");
  const hash = createHash("sha256").update(OLD_TOKEN).digest("hex");
  await db.query("INSERT INTO plane_installation (salt, key_check, token_hash) VALUES ('salt', $1, $2)", [check, hash]);
  for (const [index, name] of Object.values(NAMES).entries()) {
    await db.query(
      `INSERT INTO plane_tenants (slug, name, tier, url, sealed_spec, spec_digest, protect, outcome, cost)
       VALUES ($1, $2, 'solo', $3, '', '', false, $4, $5)`,
      [
        ...[`t${index}`, name, `https://t${index}.example.com`, index === 3 ? "FAILED" : "ACTIVE"],
        index === 2 ? null : { totals: [{ amount: 10 ** index, currency: "USD" }], complete: index !== 1 },
      ],
    );
  }
  await db.close();
}

describePostgres("two services on a database of the release before", (newDatabase) => {
  let database: TestDatabase;
  let services: Awaited<ReturnType<typeof dryRunService>>[];
  /** The first has HIVEFORGE_API_TOKEN. */
  let [one, two] = ["", ""];
  let admin: Client;
  let clouds: MemoryClouds;
  const settings = () => ({ ...SHARED_KEYS, DATABASE_URL: database.url, STRIPE_WEBHOOK_SECRET: "" });
  const place = () => ({ env: { ...settings(), HIVEFORGE_ACTOR: "root@ops" }, target: { mode: "dry-run" as const } });
  const make = async (name: string, access?: string) =>
    (await admin.send("POST", "/tokens", { name, access })).body.token;
  const statusOf = async (url: string, token: string) => (await new Client(url, token).send("GET", "/tenants")).status;

  beforeAll(async () => {
    database = await newDatabase();
    await fillAsEarlierRelease(database.url);
    await expect(listTokens(place())).rejects.toThrow(/holds no control plane of this release/);
    clouds = await startMemoryClouds();
    services = [
      await dryRunService({ jobs: 1, env: { ...settings(), ...clouds.env } }),
      await dryRunService({ jobs: 0, env: { ...settings(), HIVEFORGE_API_TOKEN: "" } }),
    ];
    admin = services[0]!.api;
    [one, two] = services.map(({ api }) => api.url) as [string, string];
  });
  afterAll(() => Promise.all(services.map((service) => service.stop())).then(clouds.close));

  it.each([
    ["cafe zurich", ["t0"]],
    ["ZÜRICH  café", ["t0"]],
    ["creme strasse", ["t1"]],
    ["crème straße", ["t1"]],
    ["москва еж", ["t2"]],
    ["[x]^ \\ (50%)", ["t3"]],
    ["a.b", ["t3"]],
    [".*", []],
    ["example", []],
    ["T1.example", ["t1"]],
    ["https://registry.t2.example.com:443/v2/", ["t2"]],
  ])("finds %s", async (search, slugs) => {
    const { tenants, total } = await admin.get(`/tenants?search=${encodeURIComponent(search)}`);
    expect([tenants.map(({ slug }: { slug: string }) => slug), total]).toEqual([slugs, slugs.length]);
  });

  it("says where a page is, and goes back from it", async () => {
    const page = async (query: string) => {
      const { tenants, offset, total, previous, next } = await admin.get(`/tenants?limit=2&${query}`);
      return [tenants.map(({ slug }: { slug: string }) => slug).join(), offset, total, previous, next];
    };
    expect(await page("after=t1")).toEqual(["t2,t3", 2, 4, "t2", null]);
    expect(await page("before=t3")).toEqual(["t1,t2", 1, 4, "t1", "t2"]);
    expect(await page("before=t1")).toEqual(["t0,t1", 0, 4, null, "t1"]);
    const [slugs, offset, , previous] = await page("after=t3");
    expect([slugs, offset, await page(`before=${previous}`)]).toEqual(["", 4, ["t2,t3", 2, 4, "t2", null]]);
    expect((await admin.send("GET", "/tenants?after=a&before=b")).status).toBe(400);
  });

  it("filters by health, and adds up the cost of what matches", async () => {
    const health = (state: string, problems: object[]) => ({ state, since: new Date(), detail: null, problems });
    const set = `UPDATE ${SCHEMA}.plane_tenants SET health = $2 WHERE slug = $1`;
    await database.query(set, ["t0", health("down", [])]);
    await database.query(set, ["t1", health("up", [{ kind: "disk", message: "Full." }])]);
    const totals = async (query: string) => {
      const { tenants, total, monthlyCost, unpriced } = await admin.get(`/tenants?${query}`);
      return [tenants.length, total, monthlyCost[0]?.amount, unpriced];
    };
    expect(await totals("")).toEqual([4, 4, 1011, 2]);
    expect(await totals("status=ACTIVE")).toEqual([3, 3, 11, 2]);
    expect(await totals("health=down")).toEqual([1, 1, 1, 0]);
    expect(await totals("health=problems")).toEqual([1, 1, 10, 1]);
    expect(await admin.get("/tenants?health=down")).toMatchObject({
      counts: { ACTIVE: 1, FAILED: 0 },
      healthCounts: { up: 1, down: 1, unknown: 0, problems: 1 },
    });
  });

  it("takes the token that was made then, unless the variable replaces it", async () => {
    expect([await statusOf(one, OLD_TOKEN), await statusOf(two, OLD_TOKEN)]).toEqual([401, 200]);
  });

  it("keeps the last full token, and the variable's", async () => {
    const old = new Client(two, OLD_TOKEN);
    expect((await old.send("DELETE", "/tokens/api")).body.detail).toMatch(/last full token/);
    expect((await admin.send("DELETE", "/tokens/api")).body.detail).toMatch(/is HIVEFORGE_API_TOKEN/);
    const heir = new Client(two, await make("heir", "full"));
    const answers = await Promise.all([old.send("DELETE", "/tokens/api"), heir.send("DELETE", "/tokens/heir")]);
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 409]);
  });

  it("refuses a bad, reserved or taken name", async () => {
    await make("taken");
    const names = ["", "Two Words", "api", "self", "taken"];
    const answers = await Promise.all(names.map((name) => admin.send("POST", "/tokens", { name })));
    expect(answers.map(({ status }) => status)).toEqual([400, 400, 422, 422, 409]);
    await expect(revokeToken("nobody", place())).rejects.toThrow(/^name: There is no token named "nobody"/);
  });

  it("gives a read-only token no change and no secret, on any route", async () => {
    const reader = new Client(two, await make("viewer"));
    expect(await reader.get("/tokens/self")).toEqual({ name: "viewer", access: "read" });
    const { paths } = await reader.get("/openapi.json");
    const [closed, changing]: [string[], string[]] = [[], []];
    for (const [path, methods] of Object.entries<object>(paths)) {
      for (const method of Object.keys(methods)) {
        const isRefused = (await reader.send(method.toUpperCase(), path)).status === 403;
        if (method === "get" && isRefused) closed.push(path);
        if (method !== "get" && !isRefused) changing.push(path);
      }
    }
    expect(changing).toEqual(["/billing/webhook"]);
    expect(closed.sort()).toEqual([
      "/tenants/{slug}/credentials",
      "/tenants/{slug}/logs",
      "/tenants/{slug}/ssh-config",
      "/tokens",
    ]);
  });

  it("stores a hash alone, and a revocation ends the token's stream in the other service", async () => {
    const { token } = await createToken({ name: "ann" }, place());
    expect(JSON.stringify(await database.query(`SELECT * FROM ${SCHEMA}.plane_tokens`))).not.toContain(token);
    const stream = await fetch(`${two}/tenants/t0/events`, { headers: { authorization: `Bearer ${token}` } });
    const ended = stream.text().catch(() => "cut");
    expect((await admin.send("DELETE", "/tokens/ann")).body).toMatchObject({
      createdBy: "root@ops",
      lastUsedAt: expect.any(String),
      revokedAt: expect.any(String),
    });
    expect([await statusOf(two, token), await ended]).toEqual([401, "cut"]);
    const again = await make("ann");
    expect([await statusOf(two, token), await statusOf(two, again)]).toEqual([401, 200]);
  });

  it("names the token in the audit log, and keeps no login that it has shown", async () => {
    const bob = new Client(two, await make("bob", "full"));
    await bob.create("Shop");
    const { body, headers } = await bob.send("GET", "/tenants/shop/credentials");
    expect([body.app.user, headers.get("cache-control")]).toEqual(["admin", "no-store"]);
    const { records, verdict } = await admin.get("/tenants/shop/audit?limit=1000");
    expect([verdict.ok, records[0].actor]).toEqual([true, "bob"]);
    expect(records.at(-1)).toMatchObject({ operation: "credentials", actor: "bob" });
    expect(await database.query(`SELECT FROM ${SCHEMA}.plane_operations WHERE kind = 'credentials'`)).toEqual([]);
    // The stack under this slug is not known to be this tenant's.
    expect((await bob.send("GET", "/tenants/t0/credentials")).status).toBe(409);
  });

  it("makes a full token at a start that finds none", async () => {
    for (const { name } of await listTokens(place())) await revokeToken(name, place());
    const start = () =>
      startControlPlane({ ...place(), env: { ...settings(), HIVEFORGE_HOME: scratch() }, port: 0, jobs: 0 });
    const started = await Promise.all([start(), start()]);
    await Promise.all(started.map((service) => service.stop()));
    const made = started.flatMap(({ newToken }) => newToken ?? []);
    expect([made.length, await statusOf(two, made[0]!), await statusOf(two, OLD_TOKEN)]).toEqual([1, 200, 401]);
  });

  it("has a worker ask again for a price that is not known", async () => {
    const { monthlyCost } = await admin.status("shop");
    expect(monthlyCost).toMatchObject({ complete: true, totals: [{ currency: "USD" }] });
    const forget = `UPDATE ${SCHEMA}.plane_tenants SET cost = $1 WHERE slug = 'shop'`;
    await database.query(forget, [{ totals: [], complete: false }]);
    // It has no cloud's token itself.
    services.push(await dryRunService({ jobs: 0, env: settings() }));
    expect((await admin.until("shop", (status) => status.monthlyCost?.complete)).monthlyCost).toEqual(monthlyCost);
  });
});
