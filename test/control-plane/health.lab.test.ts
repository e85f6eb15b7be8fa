import { afterEach, expect, it } from "vitest";
import { type ServeOptions, startControlPlane } from "../../control-plane";
import { columnsOf } from "../../control-plane/fleet/requests";
import { type Changes, insertTenants } from "../../control-plane/fleet/rows";
import { announce } from "../../control-plane/health/announce";
import { HISTORY_LENGTH, addToHistory } from "../../control-plane/health/watches";
import type { Runner } from "../../control-plane/jobs/tasks";
import { OperationWorker } from "../../control-plane/operations/worker";
import { openPlane } from "../../control-plane/plane";
import { waitFor } from "../../core/retry";
import { Database } from "../../database/database";
import { parseRequest } from "../../spec/defaults";
import { placementOf } from "../../spec/placement";
import { type TenantRecord, TenantRecords, emptyRecord } from "../../state/record";
import { lockTenant } from "../../state/tenant-lock";
import type { Finding } from "../../tenants/check/findings";
import { describePostgres } from "../support/postgres";
import { scratch } from "../support/tenants";
import { certificate, receiver, standIn } from "./health-support";
import { Client, SHARED_KEYS, TOKEN, specOf } from "./support";

const cleanUps: (() => Promise<unknown>)[] = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

describePostgres("health", (newDatabase) => {
  async function fleet() {
    const [{ url }, hook] = await Promise.all([newDatabase(), receiver()]);
    const env = { PATH: process.env.PATH, HIVEFORGE_HOME: scratch(), ...SHARED_KEYS, DATABASE_URL: url };
    const plane = await openPlane({ env });
    cleanUps.push(() => plane.close());
    const lines: string[] = [];
    const serve = async (options: ServeOptions = {}) => {
      const service = await startControlPlane({
        ...{ port: 0, jobs: 0, watchSeconds: 0.25, checkHours: 0, backupHours: 0, log: (line) => lines.push(line) },
        env: { ...env, ...hook.env, HIVEFORGE_API_TOKEN: TOKEN },
        ...options,
      });
      let stopped: Promise<void> | undefined;
      const stop = () => (stopped ??= service.stop());
      cleanUps.push(stop);
      return { api: new Client(service.url), stop };
    };
    const tenant = async (slug: string, more: Changes = {}, daysLeft?: number) => {
      const identity = await certificate(daysLeft);
      const site = await standIn(identity);
      const request = parseRequest(specOf(slug), { env: {}, keyOptional: true });
      request.spec.tls.trustedCa = identity.cert;
      request.spec.app.healthPath = "/is-well";
      const built: Changes = { outline: placementOf(request.spec), outcome: "ACTIVE", owned: true, url: site.origin };
      const cost = { totals: [], complete: true };
      await insertTenants(plane.db, [{ slug, row: { ...columnsOf(plane, request), ...built, cost, ...more } }], "");
      return site;
    };
    const sql = async (text: string) => (await plane.db.query<Record<string, unknown>>(text, [])).rows;
    /** Messages keep their order, so all that were queued before this one have come once it has. */
    const told = async () => {
      const type = `mark ${hook.taken.length}`;
      await announce(plane.db, { type, text: "" });
      await hook.hears(type);
      return hook.told().filter((each) => !each.startsWith("mark"));
    };
    return { plane, hook, lines, serve, tenant, sql, told };
  }

  const stateIs = (api: Client, slug: string, state: string | undefined) =>
    api.until(slug, ({ health }) => health?.state === state, 90);

  it("tells once of an outage and once of its end, with two services and over a restart, and not of a lost fetch", async () => {
    const { plane, hook, serve, tenant, sql, told } = await fleet();
    const [acme, other] = [await tenant("acme"), await tenant("other", { manager: "command" }, 5)];
    const [first, second] = [await serve(), await serve()];
    await Promise.all(["acme", "other"].map((slug) => stateIs(first.api, slug, "up")));
    expect(acme.paths[0]).toBe("/is-well");
    const version = () => sql("SELECT xmin::text FROM plane_tenants WHERE slug = 'acme'");
    const before = await version();
    acme.next.push(502);
    await acme.fetched(3);
    expect(await version()).toEqual(before);

    acme.status = 502;
    expect((await hook.hears("site.down acme")).text).toBe(`acme is down. ${acme.origin} answers 502.`);
    expect(await first.api.status("acme")).toMatchObject({ status: "ACTIVE", health: { state: "down" } });
    const { text: metrics } = await first.api.send("GET", "/metrics");
    expect(metrics).toContain('hiveforge_sites{state="down"} 1');
    expect(metrics).toContain('hiveforge_tenants_in_trouble{reason="certificate_expiring"} 1');
    expect(metrics).toContain('hiveforge_rollouts{state="stopped"} 0');
    expect(metrics).not.toContain("acme");
    await Promise.all([first.stop(), second.stop()]);
    const { api } = await serve();
    await Promise.all([acme.fetched(2), other.fetched(2)]);
    acme.status = 200;
    await hook.hears("site.up acme");
    expect(await told()).toEqual(["certificate.expiring other", "site.down acme", "site.up acme"]);
    expect(await api.get("/tenants/acme/health")).toMatchObject({
      ...{ fetchedAt: expect.any(String), certificateExpiresAt: expect.any(String), lastCheck: null },
      history: [{ state: "up" }, { state: "down" }, { state: "up" }],
    });

    const at = new Date().toISOString();
    for (let n = 0; n < HISTORY_LENGTH; n++) await addToHistory(plane.db, "acme", { state: "up", detail: `${n}` }, at);
    const { history } = await api.get("/tenants/acme/health");
    expect([history.length, history.at(-1).detail]).toEqual([HISTORY_LENGTH, "0"]);
  });

  it("says once that our network is out, and still tells of a tenant that stays down, be it the only one", async () => {
    const { hook, serve, tenant, sql, told } = await fleet();
    const sites = [await tenant("one"), await tenant("two"), await tenant("three")];
    const { api } = await serve();
    await Promise.all(["one", "two", "three"].map((slug) => stateIs(api, slug, "up")));
    for (const site of sites) site.isSilent = true;
    await Promise.all(["one", "two", "three"].map((slug) => stateIs(api, slug, "unknown")));
    expect((await api.send("GET", "/metrics")).text).toContain('hiveforge_network{state="out"} 1');
    for (const site of sites.slice(1)) site.isSilent = false;
    await hook.hears("site.down one");

    await sql("UPDATE plane_tenants SET outcome = 'DESTROYED' WHERE slug <> 'two'");
    sites[1]!.isSilent = true;
    await hook.hears("site.down two");
    expect(await told()).toEqual(["network.down", "network.up", "site.down one", "site.down two"]);
    expect(await api.get("/tenants/one/health")).toMatchObject({ health: null, history: [] });
  });

  it("raises no alert for a reboot, a suspension or a teardown, and leaves nobody down", async () => {
    const { plane, hook, serve, tenant, sql, told } = await fleet();
    const [rebooted, unpaid, leaving] = [await tenant("rebooted"), await tenant("unpaid"), await tenant("leaving")];
    const { api } = await serve();
    await Promise.all(["rebooted", "unpaid", "leaving"].map((slug) => stateIs(api, slug, "up")));
    const database = Database.of(plane.env)!;
    cleanUps.push(() => database.close());
    // As the command does, of which the row knows nothing.
    const lock = await lockTenant("rebooted", "reboot", plane.env, database);
    await sql("UPDATE plane_tenants SET teardown = 'destroy' WHERE slug = 'leaving'");
    rebooted.isSilent = leaving.isSilent = true;
    unpaid.status = 503;
    expect((await stateIs(api, "rebooted", "unknown")).health?.detail).toBe("Its reboot is under way.");
    rebooted.isSilent = false;
    await lock.release();
    await stateIs(api, "rebooted", "up");

    // The command has suspended it, and the row has not caught up.
    const records = new TenantRecords(plane.env, database);
    const stack = { suspendedAt: new Date().toISOString() } as TenantRecord["stack"];
    await records.save({ ...emptyRecord("rebooted"), stack });
    rebooted.status = 503;
    expect((await stateIs(api, "rebooted", "unknown")).health?.detail).toBe("It is suspended.");

    await hook.hears("site.down unpaid");
    await sql("UPDATE plane_tenants SET suspension = 'billing', suspended_at = now() WHERE slug = 'unpaid'");
    await waitFor(
      "its health to be cleared",
      60,
      async () => (await sql("SELECT FROM plane_tenants WHERE health IS NULL")).length === 2,
    );
    await rebooted.fetched(1);
    const fetches = [unpaid.fetches, leaving.fetches];
    await rebooted.fetched(2);
    expect([unpaid.fetches, leaving.fetches]).toEqual(fetches);
    unpaid.status = 200;
    await sql("UPDATE plane_tenants SET suspension = NULL, suspended_at = NULL");
    await stateIs(api, "unpaid", "up");
    expect(await told()).toEqual(["site.down unpaid"]);
  });

  it("spreads the checks over the day, makes up for missed ones in turn, and tells once of a full disk", async () => {
    const { plane, serve, tenant, sql, told } = await fleet();
    const slugs = ["a1", "a2", "a3", "a4", "a5", "a6"];
    for (const slug of slugs) await tenant(slug);
    const { api } = await serve({ checkHours: 24 });
    await stateIs(api, "a1", "up");
    const [{ hours }] = (await sql(
      "SELECT extract(epoch FROM max(check_at) - min(check_at))::int / 3600.0 AS hours FROM plane_watches",
    )) as [{ hours: string }];
    expect(Number(hours)).toBeGreaterThan(0.5);

    await sql("UPDATE plane_watches SET check_at = now() - interval '3 days'");
    await waitFor("a check", 60, async () => (await sql("SELECT FROM plane_operations")).length > 0);
    await api
      .get("/tenants/a1/health")
      .then(({ fetchedAt }) =>
        waitFor(
          "more turns",
          60,
          async () => Date.parse((await api.get("/tenants/a1/health")).fetchedAt) > Date.parse(fetchedAt) + 700,
        ),
      );
    expect(await sql("SELECT kind, scheduled FROM plane_operations")).toEqual([{ kind: "check", scheduled: true }]);

    const full: Finding = { kind: "disk", server: "app", detail: "Disk space is low on /: 95% used.", fix: "" };
    const runner = (): Runner => ({
      ...{ abort: () => undefined, kill: () => undefined },
      run: async ({ spec: { slug } }) => {
        const findings = slug === "a2" ? [full] : [];
        return { value: { slug, ok: findings.length === 0, servers: [], findings } };
      },
    });
    const worker = new OperationWorker(plane, "worker", 2, runner);
    cleanUps.push(() => worker.stop());
    await waitFor(
      "all checks",
      60,
      async () => (await sql("SELECT FROM plane_watches WHERE last_check IS NULL")).length === 0,
    );
    const { status, body } = await api.send("POST", "/tenants/a2/check");
    expect(status).toBe(202);
    await waitFor("the check", 60, async () => (await api.get(`/tenants/a2/operations/${body.id}`)).state === "done");
    expect(await sql("SELECT count(*)::int FROM plane_operations")).toEqual([{ count: slugs.length + 1 }]);
    expect(await api.get("/tenants/a2/health")).toMatchObject({
      health: { state: "up", problems: [{ kind: "disk" }] },
      lastCheck: { ok: false, findings: ["app: Disk space is low on /: 95% used."] },
    });
    expect(await told()).toEqual(["disk.full a2"]);
    expect((await api.send("POST", "/tenants/nobody/check")).status).toBe(404);
  });

  it("delivers in order with the same id at each try, logs no URL, and keeps nothing without a webhook", async () => {
    const { plane, hook, lines, serve, sql } = await fleet();
    await sql(`INSERT INTO plane_notifications (body, created_at) VALUES ('{}', now() - interval '2 minutes')`);
    const withoutHook = await serve({ env: { ...plane.env, HIVEFORGE_API_TOKEN: TOKEN } });
    await waitFor("it to be dropped", 60, async () => (await sql("SELECT FROM plane_notifications")).length === 0);
    await withoutHook.stop();

    hook.next.push(503);
    await plane.db.transaction(async (tx) => {
      for (const type of ["first", "second", "third"]) await announce(tx, { type, text: type });
    });
    await Promise.all([serve(), serve()]);
    await hook.hears("third");
    expect(hook.told()).toEqual(["first", "second", "third"]);
    expect(hook.tried).toEqual([hook.taken[0]!.id, ...hook.taken.map(({ id }) => id)]);
    expect(lines.join()).toContain("It answers 503");
    expect(lines.join()).not.toContain("the-secret-path");
  });
});
