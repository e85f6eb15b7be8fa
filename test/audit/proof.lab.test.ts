import { spawnSync } from "node:child_process";
import { appendFileSync, existsSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { openTenantLog } from "../../audit/locate";
import { auditPublicKey, proveAuditLog, tenantAuditLog } from "../../library";
import { HIVEFORGE } from "../support/tenants";
import { checked, isSigned, read } from "./auditor";
import { checkpointOf, editLines, linesOf, scratch, textOf } from "./support";

async function tenant() {
  const env = { PATH: process.env.PATH, HIVEFORGE_HOME: scratch() };
  const log = openTenantLog("acme", env);
  await log.append({ kind: "run" }, { kind: "command", output: "ünïcödé" }, { kind: "run" });
  const hiveforge = (...args: string[]) =>
    spawnSync(HIVEFORGE[0]!, [...HIVEFORGE.slice(1), ...args], { env, encoding: "utf8" });
  return { env, log, hiveforge, to: join(scratch(), "new", "proof") };
}

describe("a proof for an auditor", () => {
  it("is written by the command, and checked by OpenSSL with the key that was printed beforehand", async () => {
    const { env, log, hiveforge, to } = await tenant();
    const pinned = hiveforge("audit", "public-key").stdout;
    expect(hiveforge("audit", "prove", "Acme", "--to", to).status).toBe(0);
    const { statement, text, last } = checked(to, pinned);
    expect(statement).toMatchObject({
      tenant: "acme",
      records: 4,
      verdict: "intact",
      time: expect.stringMatching(/Z$/),
    });
    expect([text, last.operation]).toEqual([textOf(log), "prove"]);

    const key = read(env.HIVEFORGE_HOME, "audit.key").trim();
    expect(readdirSync(to).filter((name) => read(to, name).includes(key))).toEqual([]);
    expect(auditPublicKey({ env: { HIVEFORGE_HOME: scratch(), HIVEFORGE_AUDIT_KEY: key } })).toBe(pinned);
    expect(auditPublicKey({ env: { HIVEFORGE_AUDIT_KEY: `${key}0` } })).not.toBe(pinned);

    expect(hiveforge("audit", "verify", "--log", join(to, "audit.jsonl")).stderr).toContain("openssl pkeyutl -verify");
    await expect(proveAuditLog("acme", { env, to })).rejects.toThrow("is there already");
    writeFileSync(join(to, "statement.json"), read(to, "statement.json").replace("acme", "acmf"));
    expect(isSigned(to)).toBe(false);
  });

  type Log = Awaited<ReturnType<typeof tenant>>["log"];
  it.each<[string, (log: Log, older: Buffer) => unknown]>([
    ["altered", (log) => editLines(log, (lines) => (lines[1] = lines[1]!.replace("command", "comment")))],
    ["truncated", (log) => editLines(log, (lines) => lines.pop())],
    ["truncated", (log, older) => (editLines(log, (lines) => lines.pop()), writeFileSync(checkpointOf(log), older))],
    ["torn", (log) => appendFileSync(log.path, linesOf(log)[0]!.slice(0, 20))],
    ["no-checkpoint", (log) => rmSync(checkpointOf(log))],
  ])("is refused for a log that is %s, which stays as it was", async (verdict, damage) => {
    const { env, log, to } = await tenant();
    const older = readFileSync(checkpointOf(log));
    await log.append({ kind: "run" });
    damage(log, older);
    await expect(proveAuditLog("acme", { env, to })).rejects.toThrow("Nothing was signed.");
    expect([existsSync(to), (await tenantAuditLog("acme", { env }).verifyChain()).verdict]).toEqual([false, verdict]);
  });
});
