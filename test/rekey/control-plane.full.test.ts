import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { openPlane } from "../../control-plane/plane";
import { rekey } from "../../control-plane/rekey";
import { SEALED_COLUMNS } from "../../control-plane/rekey/stored-vault";
import { run } from "../../core/process";
import { waitFor } from "../../core/retry";
import { Vault } from "../../state/vault";
import { listVpnPeers } from "../../tenants/vpn";
import { type Client, SHARED_KEYS, TOKEN, dryRunService, launch } from "../control-plane/support";
import { IN_DATABASE, TEST_KEYS, unpack } from "../release/support";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";
import { describePostgres } from "../support/postgres";
import { scratch } from "../support/tenants";
import { NEW, OLD, fixture, passphraseIn, put } from "./support";

const QUIET = ["--watch-seconds", "0", "--check-hours", "0", "--backup-hours", "0"];
const VPN = { servers: [{ role: "vpn" }] };

let world: EngineWorld;
beforeAll(async () => void (world = await startEngineWorld()));
afterAll(() => world?.close());

function machine(more: Record<string, string | undefined>) {
  const HIVEFORGE_HOME = scratch();
  put(join(HIVEFORGE_HOME, "passphrase"), OLD);
  const keys = { HIVEFORGE_AUDIT_KEY: SHARED_KEYS.HIVEFORGE_AUDIT_KEY, HIVEFORGE_API_TOKEN: TOKEN };
  const unset = { PULUMI_CONFIG_PASSPHRASE: undefined, PULUMI_BACKEND_URL: undefined };
  return { ...world.env, ...unset, ...keys, HIVEFORGE_HOME, ...more };
}

async function order(api: Client, name: string) {
  const { status, text } = await api.send("POST", "/tenants", world.tenant({ name, ...VPN }));
  expect(status, text).toBeLessThan(300);
}

/** Its job has the tenant's lock, and its stack exists. */
const untilUnderWay = (api: Client, slug: string) =>
  api.until(slug, ({ servers }) => servers[0]?.phases.some(({ status }) => status === "ok"), 600);

/** An edit is dropped if the stack's digest is not the row's, so one that arrives shows that the digests still fit. */
async function expectEditable(api: Client, slug: string, port: number) {
  const patch = { servers: [{ role: "vpn", openPorts: [`${port}/tcp`] }] };
  expect((await api.send("PATCH", `/tenants/${slug}`, patch)).status).toBe(202);
  expect(await api.settled(slug, 600)).toMatchObject({ status: "ACTIVE", error: null });
  expect(await api.get(`/tenants/${slug}`)).toMatchObject(patch);
  expect(JSON.stringify(await api.events(slug))).not.toContain("It was changed with");
}

describe("a rekey under `serve` with its embedded database", () => {
  it("is done by the command while a job runs, and by the API, and the service goes on", async () => {
    const env = machine({ PULUMI_CONFIG_PASSPHRASE: OLD });
    const service = await launch(["serve", "--port", "0", ...QUIET], env);
    const { api } = service;
    expect(await api.get("/rekey")).toMatchObject({ state: "never" });
    await order(api, "Early");
    await untilUnderWay(api, "early");

    const ran = await world.hiveforge(["rekey", "--new-passphrase-file", put(join(scratch(), "new"), NEW)], env);
    expect(ran.code, ran.stderr).toBe(0);
    expect(await api.settled("early", 600)).toMatchObject({ status: "ACTIVE", error: null });
    await order(api, "Early");
    await expectEditable(api, "early", 8001);

    expect((await api.send("POST", "/rekey", {})).body).toMatchObject({
      status: 422,
      problems: [{ path: "passphrase" }],
    });
    expect((await api.send("PUT", "/passphrase", { passphrase: OLD })).status).toBe(422);
    const third = `${NEW}-again`;
    expect((await api.send("POST", "/rekey", { passphrase: third })).status).toBeLessThan(300);
    await waitFor("the rekey", 600, async () => (await api.get("/rekey")).state !== "running");
    expect(await api.get("/rekey")).toMatchObject({ state: "done", actor: "api", error: null });
    await expectEditable(api, "early", 8002);
    const { records } = await api.get("/tenants/early/audit?limit=1000");
    expect(records.filter(({ operation }: { operation?: string }) => operation === "rekey")).toHaveLength(2);
    await service.signal("SIGTERM");
    expect(service.output() + ran.stdout + ran.stderr).not.toContain(NEW);

    for (const PULUMI_CONFIG_PASSPHRASE of [OLD, NEW]) {
      await expect(openPlane({ env: { ...env, PULUMI_CONFIG_PASSPHRASE } })).rejects.toThrow(/former passphrase/);
    }
    await (await openPlane({ env: { ...env, PULUMI_CONFIG_PASSPHRASE: third } })).close();
  });
});

describePostgres("a rekey under `serve` and workers on PostgreSQL", (newDatabase) => {
  it("stops each process until it has the new passphrase, and loses no order", async () => {
    const { url } = await newDatabase();
    const on = (more = {}) => machine({ HIVEFORGE_DATABASE_URL: url, ...more });
    const [operator, withFile] = [on(), on()];
    const service = await launch(
      ["serve", "--port", "0", "--jobs", "0", ...QUIET],
      on({ PULUMI_CONFIG_PASSPHRASE: OLD }),
    );
    const workers = await Promise.all(
      [withFile, on({ PULUMI_CONFIG_PASSPHRASE: OLD })].map((env) => launch(["worker"], env)),
    );
    const { api } = service;
    await order(api, "First");
    await untilUnderWay(api, "first");

    const rekeying = world.hiveforge(["rekey"], operator);
    await waitFor("the rekey to start", 600, async () => (await api.get("/rekey")).state === "running");
    await order(api, "Second");
    const { code, stderr } = await rekeying;
    expect(code, stderr).toBe(0);
    const passphrase = passphraseIn(operator.HIVEFORGE_HOME);

    const refused = await api.send("POST", "/tenants", world.tenant({ name: "Third", ...VPN }));
    expect([refused.status, refused.body.detail]).toEqual([503, expect.stringContaining("only a former one")]);
    await waitFor("the workers to stop", 60, () =>
      workers.every(({ output }) => output().includes("only a former one")),
    );
    expect((await api.send("PUT", "/passphrase", { passphrase })).status).toBe(200);
    put(join(withFile.HIVEFORGE_HOME, "passphrase"), passphrase);

    const heardBefore = workers[1]!.output().length;
    expect(await api.settled("second", 600)).toMatchObject({ status: "ACTIVE", error: null });
    await expectEditable(api, "first", 8003);
    expect(workers[1]!.output().slice(heardBefore)).not.toContain("ended");
    for (const each of [service, ...workers]) {
      await each.signal("SIGTERM");
      expect(each.output()).not.toContain(passphrase);
    }
  });

  it("converts every encrypted column and digest, and a stopped rollout still goes on and back", async () => {
    const { url, query } = await newDatabase();
    const env = machine({ HIVEFORGE_DATABASE_URL: url });
    let failing = ["b"];
    const target = {
      mode: "dry-run" as const,
      failOn: (slug: string) => (isBuilt && failing.includes(slug) ? [/./] : []),
    };
    let isBuilt = false;
    const { api, stop } = await dryRunService({ env, target });
    for (const name of ["a", "b", "c"]) await api.create(name);
    isBuilt = true;
    const [{ salt }] = await query("SELECT salt FROM hiveforge_dry.plane_installation");
    const [oldVault, operation] = [new Vault(OLD, salt), randomUUID()];
    await query(
      `INSERT INTO hiveforge_dry.plane_operations
         (id, slug, kind, actor, scheduled, exclusive, sealed_input, sealed_outcome, state, finished_at)
       VALUES ($1, 'a', 'backup', 'api', false, false, $2, $3, 'failed', now())`,
      [
        operation,
        ...[{ input: {} }, { thrown: { message: "No room." } }].map((value) => oldVault.encrypt(value, operation)),
      ],
    );
    const request = { select: { slugs: ["a", "b", "c"] }, patch: { adminEmail: "new@example.com" }, waveSize: 1 };
    const { id } = (await api.send("POST", "/rollouts", request)).body;
    const until = (state: string) =>
      waitFor(`the rollout to be ${state}`, 300, async () => (await api.get(`/rollouts/${id}`)).state === state);
    await until("stopped");
    // With another version, the digest decides whether the rollout may overwrite this tenant.
    await api.send("PATCH", "/tenants/c", { wallClockCapSeconds: 777 });
    await api.settled("c");

    const columns = await query(`SELECT table_name AS "table", column_name AS "column" FROM information_schema.columns
      WHERE table_schema = 'hiveforge_dry' AND column_name LIKE 'sealed%'`);
    expect(new Set(columns)).toEqual(new Set(SEALED_COLUMNS.map(({ table, column }) => ({ table, column }))));
    const values = async () => {
      const digests = ["spec_digest FROM plane_tenants", "member->'planned'->>'digest' FROM plane_rollout_tenants"];
      const sources = [...columns.map(({ table, column }) => `${column} FROM ${table}`), ...digests];
      const results = await Promise.all(
        sources.map((source) => query(`SELECT ${source.replace("FROM ", "FROM hiveforge_dry.")}`)),
      );
      return results.map((rows) => rows.flatMap((row) => Object.values(row)).filter(Boolean));
    };
    const before = await values();
    expect(before.map(({ length }) => length)).not.toContain(0);

    expect((await api.send("POST", "/rekey", {})).status).toBe(409);
    await rekey({ env });
    const after = await values();
    expect(after.map(({ length }) => length)).toEqual(before.map(({ length }) => length));
    expect(after.flat().filter((value) => before.flat().includes(value))).toEqual([]);
    expect((await api.send("GET", `/tenants/a/operations/${operation}`)).text).toContain("No room.");
    const [row] = await query("SELECT sealed_spec FROM hiveforge_dry.plane_tenants WHERE slug = 'a'");
    expect(() => oldVault.decrypt(row.sealed_spec, "a")).toThrow();
    const stale = query("UPDATE hiveforge_dry.plane_tenants SET sealed_spec = $1", [oldVault.encrypt({}, "a")]);
    await expect(stale).rejects.toThrow(/sealed_spec_is_current/);

    failing = [];
    await api.send("POST", `/rollouts/${id}/resume`);
    await until("done");
    expect(await api.get("/tenants/c")).toMatchObject({ adminEmail: "new@example.com", wallClockCapSeconds: 777 });
    await api.send("POST", `/rollouts/${id}/revert`);
    await until("reverted");
    expect((await api.get("/tenants/a")).adminEmail).not.toBe("new@example.com");
    await stop();
  });

  it("converts the database of release 0.1.0", async () => {
    const { tcpUrl } = await newDatabase();
    await run(["psql", "--quiet", "--set=ON_ERROR_STOP=1", tcpUrl], { input: unpack(fixture("database.sql.br")) });
    const env = { ...TEST_KEYS, HIVEFORGE_DATABASE_URL: tcpUrl, HIVEFORGE_HOME: scratch() };
    const peers = await listVpnPeers(IN_DATABASE, { env });
    expect(await rekey({ env, passphrase: NEW })).toMatchObject({ stacks: 2, skipped: [] });

    await expect(openPlane({ env })).rejects.toThrow(/former passphrase/);
    const withNew = { env: { ...env, PULUMI_CONFIG_PASSPHRASE: NEW } };
    expect(await listVpnPeers(IN_DATABASE, withNew)).toEqual(peers);
    const plane = await openPlane(withNew);
    const { rows } = await plane.db
      .query<Record<string, string>>("SELECT * FROM plane_tenants")
      .finally(() => plane.close());
    const digests = rows.map(({ slug, sealed_spec }) => plane.vault.digest(plane.vault.decrypt(sealed_spec!, slug!)));
    expect([rows.length, digests]).toEqual([2, rows.map(({ spec_digest }) => spec_digest)]);
  });
});
