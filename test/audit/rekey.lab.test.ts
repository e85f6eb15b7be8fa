import { appendFileSync, cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { openTenantLog } from "../../audit/locate";
import type { Environment } from "../../core/home";
import { Database } from "../../database/database";
import { AuditLog, rekeyAudit, tenantAuditLog } from "../../library";
import { lockTenant } from "../../state/tenant-lock";
import { prepareStorage } from "../../tenants/shared/database-keys";
import { describePostgres } from "../support/postgres";
import { editLines, scratch, textOf } from "./support";

const [OLD, NEW] = ["0".repeat(40), "1".repeat(40)];
const SLUGS = ["acme", "globex", "hiveforge-sweep"];

const keyIn = ({ HIVEFORGE_HOME }: Environment) => readFileSync(join(HIVEFORGE_HOME!, "audit.key"), "utf8").trim();
const append = (slug: string, env: Environment) => openTenantLog(slug, env).append({ kind: "run" });
const verdicts = (env: Environment, slugs = SLUGS) =>
  Promise.all(slugs.map(async (slug) => (await tenantAuditLog(slug, { env }).verifyChain()).verdict));
const INTACT = SLUGS.map(() => "intact");

async function installation(settings = {}) {
  const env = { PATH: process.env.PATH, HIVEFORGE_HOME: scratch(), ...settings };
  await prepareStorage(env);
  for (const slug of SLUGS) await openTenantLog(slug, env).append(...Array(20).fill({ kind: "run" }));
  return env;
}

/** Leaves a change half done, as a kill would: one tenant is busy. */
async function interrupt(env: Environment) {
  const database = Database.of(env);
  const lock = await lockTenant("globex", "up", env, database);
  await expect(rekeyAudit({ env, waitSeconds: 0 })).rejects.toMatchObject({ code: "busy" });
  await lock.release();
  await database?.close();
}

describe("changing the audit key", () => {
  it("reaches every log, also one that is open, and leaves a copy of the home nothing to write with", async () => {
    const env = await installation();
    const [oldKey, open] = [keyIn(env), openTenantLog("acme", env)];
    const path = join(env.HIVEFORGE_HOME, "enrollment", "state-1", "audit.jsonl");
    await new AuditLog({ path, key: oldKey, tenant: "enrollment" }).append({ kind: "enrollment" });
    await open.append({ kind: "run" });
    appendFileSync(openTenantLog("globex", env).path, '{"torn');

    const result = await rekeyAudit({ env });
    expect([result.logs, readFileSync(result.oldKeyFile!, "utf8").trim()]).toEqual([4, oldKey]);
    await open.append({ kind: "run" });
    expect(await verdicts(env)).toEqual(INTACT);
    expect((await new AuditLog({ path, key: keyIn(env), tenant: "enrollment" }).verifyChain()).ok).toBe(true);
    await expect(append("acme", { ...env, HIVEFORGE_AUDIT_KEY: oldKey })).rejects.toMatchObject({
      problem: "wrong-key",
    });
    await expect(rekeyAudit({ env: { ...env, HIVEFORGE_NEW_AUDIT_KEY: oldKey } })).rejects.toThrow("is retired");
  });

  it("leaves every log working when it is interrupted, and is finished with the same key", async () => {
    const env = await installation();
    await interrupt(env);
    const next = readFileSync(join(env.HIVEFORGE_HOME, "audit.key.next"), "utf8").trim();
    for (const slug of [...SLUGS, "later"]) await append(slug, env);
    expect(await verdicts(env)).toEqual(INTACT);
    await expect(rekeyAudit({ env: { ...env, HIVEFORGE_NEW_AUDIT_KEY: NEW } })).rejects.toThrow("a change has begun");
    await rekeyAudit({ env });
    expect([keyIn(env), await verdicts(env, [...SLUGS, "later"])]).toEqual([next, [...INTACT, "intact"]]);
  });

  it("takes a key in the environment only with the new one beside it", async () => {
    const env = await installation({ HIVEFORGE_AUDIT_KEY: OLD });
    const refusals = { "": "is not set", short: "fewer than 32", [OLD]: "already", [`${NEW}\n`]: "white space" };
    for (const [HIVEFORGE_NEW_AUDIT_KEY, message] of Object.entries(refusals))
      await expect(rekeyAudit({ env: { ...env, HIVEFORGE_NEW_AUDIT_KEY } })).rejects.toThrow(message);
    expect((await rekeyAudit({ env: { ...env, HIVEFORGE_NEW_AUDIT_KEY: NEW } })).keyFile).toBeUndefined();
    expect(await verdicts({ ...env, HIVEFORGE_AUDIT_KEY: NEW })).toEqual(INTACT);
    expect(await verdicts(env)).toEqual(SLUGS.map(() => "wrong-key"));
    expect(existsSync(join(env.HIVEFORGE_HOME, "audit.key"))).toBe(false);
  });

  it("changes nothing while a log cannot be continued", async () => {
    const env = await installation();
    const [key, whole, cut] = [keyIn(env), openTenantLog("acme", env), openTenantLog("globex", env)];
    const text = textOf(whole);
    editLines(cut, (lines) => lines.pop());
    await expect(rekeyAudit({ env })).rejects.toThrow(/globex.*truncated.*audit restart globex/);
    expect([keyIn(env), textOf(whole), existsSync(join(env.HIVEFORGE_HOME, "audit.key.next"))]).toEqual([
      key,
      text,
      false,
    ]);
  });

  describePostgres("in PostgreSQL", (newDatabase) => {
    it("refuses another machine from its start, until that has taken the new key", async () => {
      const env = await installation({ HIVEFORGE_DATABASE_URL: (await newDatabase()).tcpUrl });
      const other = { ...env, HIVEFORGE_HOME: scratch() };
      cpSync(env.HIVEFORGE_HOME, other.HIVEFORGE_HOME, { recursive: true });
      await interrupt(env);
      await expect(prepareStorage(other)).rejects.toThrow("are signed with the key");
      await expect(rekeyAudit({ env: other })).rejects.toThrow("are signed with the key");
      await prepareStorage(env);
      for (const slug of [...SLUGS, "later"]) await append(slug, env);

      await rekeyAudit({ env });
      expect(await verdicts(env, [...SLUGS, "later"])).toEqual([...INTACT, "intact"]);
      for (const slug of ["globex", "new"])
        await expect(append(slug, other)).rejects.toMatchObject({ problem: "wrong-key" });
      await rekeyAudit({ env: { ...other, HIVEFORGE_NEW_AUDIT_KEY: keyIn(env) } });
      await append("globex", other);
      expect([keyIn(other), await verdicts(other)]).toEqual([keyIn(env), INTACT]);
    });
  });
});
