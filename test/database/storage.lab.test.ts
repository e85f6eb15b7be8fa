import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, it, onTestFinished, vi } from "vitest";
import { openTenantLog, tenantAuditLog, tenantsWithLogs } from "../../audit/locate";
import { AuditLog } from "../../audit/log";
import { runIdOf } from "../../core/managed-run";
import { capture } from "../../core/process";
import { waitFor } from "../../core/retry";
import { Backend } from "../../engine/backend";
import { objectsOf } from "../../engine/storage/objects";
import { keyOfStack } from "../../engine/storage/storage";
import { provisionTenant } from "../../tenants/provision";
import { prepareStorage } from "../../tenants/shared/database-keys";
import { type Session, withTenantLock } from "../../tenants/shared/session";
import { TenantStacks } from "../../tenants/stack/tenant-stacks";
import { listTenants, tenantStatus } from "../../tenants/status";
import { type TestDatabase, describePostgres } from "../support/postgres";
import { CHECKOUT, HIVEFORGE } from "../support/tenants";
import { newHome, storedTenant } from "../tenants/operation-support";

const KEYS = { PULUMI_CONFIG_PASSPHRASE: "the fleet's passphrase", HIVEFORGE_AUDIT_KEY: "the fleet's long audit key" };

const machine = ({ tcpUrl }: TestDatabase, keys: object = KEYS) => ({
  HIVEFORGE_HOME: newHome(),
  HIVEFORGE_DATABASE_URL: tcpUrl,
  ...keys,
});
const command = (env: Record<string, string>, ...args: string[]) => capture([...HIVEFORGE, ...args], { env });
const notes = (count: number) => Array.from({ length: count }, (_, n) => ({ kind: "note", n, text: "é\0\u2028'\\" }));

describePostgres("audit chains in a database", (newDatabase) => {
  it("take appends from many machines at once, and export to the lines that a file has", async () => {
    const database = await newDatabase();
    const env = machine(database);
    const writers = Array.from({ length: 6 }, () => openTenantLog("acme", machine(database)));
    await Promise.all(writers.flatMap((log) => notes(20).map((note) => log.append(note))));
    const log = tenantAuditLog("acme", { env });
    expect(await log.verifyChain()).toMatchObject({ verdict: "intact", records: 120 });
    expect(await log.findLast(({ seq }) => seq < 3)).toMatchObject({ seq: 2 });
    expect(await log.contains((await log.findLast(({ seq }) => seq === 70))!)).toBe(true);
    expect(await log.contains({ seq: 70, sig: "0".repeat(64) })).toBe(false);
    expect(readdirSync(env.HIVEFORGE_HOME)).toEqual([]);

    const path = join(newHome(), "copy.jsonl");
    expect((await command(env, "audit", "export", "acme", "--to", path)).code).toBe(0);
    const copy = new AuditLog({ path, key: KEYS.HIVEFORGE_AUDIT_KEY, tenant: "acme" });
    expect(await copy.verifyChain()).toMatchObject({ verdict: "intact", records: 120 });
    expect(await buffer(copy.lines())).toEqual(await buffer(log.lines()));
    expect((await command(env, "audit", "export", "acme", "--to", path)).stderr).toContain("is there already");
    const shown = JSON.parse((await command(env, "audit", "show", "acme", "--json")).stdout);
    expect(shown).toEqual(
      readFileSync(path, "utf8")
        .split("\n", 120)
        .map((line) => JSON.parse(line)),
    );
    expect((await command(env, "audit", "verify", "acme")).stdout).toContain("is intact: 120 records");
  });

  it("tell every kind of damage apart, and are not extended over it", async () => {
    const database = await newDatabase();
    const env = machine(database);
    const edit = (seq: number) =>
      `UPDATE hiveforge.audit_records SET line = replace(line, 'note', 'nope') WHERE seq = ${seq}`;
    const remove = (rows: string) => `DELETE FROM hiveforge.audit_records WHERE ${rows}`;
    const cases = [
      [edit(2), "altered", 2, undefined],
      [edit(4), "altered", 4, "altered"],
      [remove("seq = 1"), "altered", 1, undefined],
      [remove("seq > 2"), "truncated", 3, "truncated"],
      [remove("true"), "missing", null, "missing"],
      ["UPDATE hiveforge.audit_chains SET checkpoint = '{}' WHERE true", "no-checkpoint", null, "bad-checkpoint"],
      ["DELETE FROM hiveforge.audit_chains WHERE true", "no-checkpoint", null, undefined],
    ] as const;
    for (const [index, [damage, verdict, badIndex, refusal]] of cases.entries()) {
      const log = openTenantLog(`case-${index}`, env);
      await log.append(...notes(5));
      await database.query(`${damage} AND tenant = $1`, [log.tenant]);
      const found = await log.verifyChain();
      expect(found, damage).toMatchObject({ ok: false, verdict, badIndex });
      expect(found.message).not.toContain("file");
      expect(
        await log.append({ kind: "note" }).then(
          () => undefined,
          ({ problem }) => problem,
        ),
        damage,
      ).toBe(refusal);
    }
    expect((await openTenantLog("case-6", env).verifyChain()).message).toMatch(/intact.*lost checkpoint/);
    const stranger = { ...env, HIVEFORGE_AUDIT_KEY: "another key" };
    expect(await openTenantLog("case-0", stranger).verifyChain()).toMatchObject({ verdict: "wrong-key" });
    await expect(openTenantLog("new", stranger).append({ kind: "note" })).rejects.toMatchObject({
      problem: "wrong-key",
    });
  });

  it("have a record that every machine shares, which hides no later append or edit from a listing", async () => {
    const database = await newDatabase();
    const listed = async () => (await listTenants({ env: machine(database) }))[0];
    const log = openTenantLog("acme", machine(database));
    await log.append(...notes(3), { kind: "run", event: "finished", status: "ROLLED_BACK", error: "No room." });
    expect(await listed()).toMatchObject({ status: "ROLLED_BACK", error: { message: "No room." } });
    expect(await database.query("SELECT tenant FROM hiveforge.tenant_records")).toEqual([{ tenant: "acme" }]);
    await log.append({ kind: "destroy", event: "finished", status: "DESTROYED" });
    expect(await listed()).toMatchObject({ status: "DESTROYED", audit: { verdict: "intact", records: 5 } });
    await database.query("UPDATE hiveforge.audit_records SET line = replace(line, 'note', 'nope') WHERE seq = 1");
    expect(await listed()).toMatchObject({ status: "DESTROYED", audit: { verdict: "altered" } });
  });

  it("keep dry runs and other schemas apart from live tenants", async () => {
    const database = await newDatabase();
    const env = machine(database);
    const result = await provisionTenant({ name: "Acme", baseDomain: "example.test" }, { env, dryRun: true });
    expect(result).toMatchObject({ status: "ACTIVE", audit: { ok: true } });
    const elsewhere = tenantAuditLog("acme", { env: machine(database), dryRun: true });
    expect((await elsewhere.verifyChain()).records).toBe(result.audit.records);
    const lab = { ...env, HIVEFORGE_DATABASE_SCHEMA: "hiveforge_lab" };
    await openTenantLog("beta", lab).append({ kind: "note" });
    expect(await tenantsWithLogs(lab)).toEqual(["beta"]);
    expect(await listTenants({ env })).toEqual([]);
  });
});

describePostgres("the index of a database's stacks", (newDatabase) => {
  it("saves a new machine from reading them, and hides no change of one", async () => {
    const database = await newDatabase();
    const stack = readFileSync(join(storedTenant().home, "stacks", keyOfStack("acme")), "utf8");
    const store = (name: string, slug: string) =>
      objectsOf(machine(database))!.write(keyOfStack(name), stack.replaceAll("acme", slug));
    const onNewMachine = async () => {
      const backend = new Backend(machine(database), () => undefined);
      const reads = vi.spyOn(backend, "export");
      return { slugs: await new TenantStacks(backend).slugs(), reads: reads.mock.calls.length };
    };
    for (const slug of ["one", "two"]) await store(slug, slug);
    expect(await onNewMachine()).toEqual({ slugs: ["one", "two"], reads: 2 });
    expect(await onNewMachine()).toEqual({ slugs: ["one", "two"], reads: 0 });
    await store("two", "other");
    expect(await onNewMachine()).toEqual({ slugs: ["one", "other"], reads: 1 });
  });
});

describePostgres("the keys of a database", (newDatabase) => {
  it("are made by one of the machines that start together, and the others are told what to set", async () => {
    const database = await newDatabase();
    const machines = Array.from({ length: 4 }, () => machine(database, {}));
    const outcomes = await Promise.allSettled(machines.map((env) => prepareStorage(env)));
    const files = machines.map(({ HIVEFORGE_HOME }) => readdirSync(HIVEFORGE_HOME).sort());
    expect(files.filter((names) => names.length > 0)).toEqual([["audit.key", "passphrase"]]);
    const refusals = outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason.problems] : []));
    expect(refusals).toMatchObject(
      Array(3).fill([{ path: "PULUMI_CONFIG_PASSPHRASE" }, { path: "HIVEFORGE_AUDIT_KEY" }]),
    );

    const first = machines[files.findIndex((names) => names.length > 0)]!.HIVEFORGE_HOME;
    await prepareStorage(
      machine(database, {
        PULUMI_CONFIG_PASSPHRASE: readFileSync(join(first, "passphrase"), "utf8").trim(),
        HIVEFORGE_AUDIT_KEY_FILE: join(first, "audit.key"),
      }),
    );
    await expect(prepareStorage(machine(database))).rejects.toThrow(/This is not the passphrase[^]*the key here is/);
  });

  it("are checked by doctor, which changes nothing, and env prints no password", async () => {
    const database = await newDatabase();
    const env = machine(database);
    const doctor = async (env: Record<string, string>) => (await command(env, "doctor", "--json")).stdout;
    const before = await doctor(env);
    expect(before).toContain("hiveforge of the database");
    expect(await database.query("SELECT FROM pg_namespace WHERE nspname = 'hiveforge'")).toEqual([]);
    const { stdout } = await command(env, "env", "--json");
    expect(statSync(JSON.parse(stdout).PGPASSFILE).mode & 0o777).toBe(0o600);
    expect(before + stdout).not.toContain(database.password.slice(-18));
    const lacking = machine(database, {});
    expect(await doctor(lacking)).toMatch(/"problem",\s+"detail": "PULUMI_CONFIG_PASSPHRASE: This machine lacks/);
    expect(existsSync(join(lacking.HIVEFORGE_HOME, "passphrase"))).toBe(false);
  });
});

/** Holds a tenant's lock in this process until `finish`. */
async function hold(env: Record<string, string>) {
  let finish!: () => void;
  let ended!: Promise<unknown>;
  const session = await new Promise<Session>((resolve, reject) => {
    ended = withTenantLock("acme", "up", { env }, (session) => {
      resolve(session);
      return new Promise<void>((done) => (finish = done));
    }).catch((error) => (reject(error), error));
  });
  return { session, finish: () => (finish(), ended) };
}

describePostgres("a tenant's lock in a database", (newDatabase) => {
  it("goes to one of many, names it to the others, and is free again afterwards", async () => {
    const database = await newDatabase();
    const attempts = Array.from({ length: 5 }, (_, n) => hold({ ...machine(database), HIVEFORGE_ACTOR: `actor-${n}` }));
    const outcomes = await Promise.allSettled(attempts);
    const winner = await Promise.any(attempts);
    const [actor, run] = [winner.session.env.HIVEFORGE_ACTOR, runIdOf(winner.session.env)];
    expect(outcomes.filter(({ status }) => status === "rejected")).toMatchObject(
      Array(4).fill({ reason: { code: "busy", holder: { actor, run, doing: "up", pid: process.pid } } }),
    );
    const status = () => tenantStatus("acme", { env: machine(database) });
    expect(await status()).toMatchObject({ status: "RUNNING", owner: expect.stringContaining(actor!) });
    expect(await winner.finish()).toBeUndefined();
    expect((await status()).status).toBe("PENDING");
    await waitFor("every connection to end", 60, async () => {
      return (
        (await database.query("SELECT FROM pg_stat_activity WHERE datname = current_database() AND usename = 'forge'"))
          .length === 0
      );
    });
  });

  it("is taken over from a process that was killed", async () => {
    const database = await newDatabase();
    const script = `require("./dist/tenants/shared/session").withTenantLock("acme", "backup", {}, () => new Promise(() => console.log()))`;
    const child = spawn(process.execPath, ["-e", script], { cwd: CHECKOUT, env: machine(database) });
    onTestFinished(() => void child.kill("SIGKILL"));
    await once(child.stdout, "data");
    await expect(hold(machine(database))).rejects.toMatchObject({ holder: { pid: child.pid } });
    child.kill("SIGKILL");
    const successor = await waitFor("the takeover", 50, () => hold(machine(database)).catch(() => undefined));
    expect(successor.session.lock?.predecessor).toMatchObject({ doing: "backup", pid: child.pid });
    await successor.finish();
  });

  it("is taken over from a holder that has fallen silent, whose writes then fail", async () => {
    const database = await newDatabase();
    const silent = await hold(machine(database));
    const log = openTenantLog("acme", silent.session.env);
    await log.append({ kind: "note" });
    const successor = await waitFor("the takeover", 60, async () => {
      await database.query("UPDATE hiveforge.tenant_locks SET heard_at = now() - interval '61 seconds'");
      return hold(machine(database)).catch(() => undefined);
    });
    await expect(log.append({ kind: "note" })).rejects.toThrow("lost its lock");
    expect(await silent.finish()).toMatchObject({ code: "lock-lost" });
    await expect(hold(machine(database))).rejects.toMatchObject({ code: "busy" });
    await successor.finish();
  });

  it("stops its holder when the connection is cut", async () => {
    const database = await newDatabase();
    const { session, finish } = await hold(machine(database));
    await database.query(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND usename = 'forge'",
    );
    await waitFor("the holder to notice", 60, () => session.signal?.aborted);
    expect(await finish()).toMatchObject({ code: "lock-lost" });
  });
});
