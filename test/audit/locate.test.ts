import { existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { hostname, userInfo } from "node:os";
import { join, resolve } from "node:path";
import { describe, expect, it } from "vitest";
import { auditKey, auditKeyPath } from "../../audit/key";
import * as locate from "../../audit/locate";
import { InputError } from "../../core/errors";
import { KEY, POSIX, checkpointOf, editLines, filledLog, recordsOf, scratch } from "./support";

const newHome = () => ({ HIVEFORGE_HOME: join(scratch(), "home") });

describe("the key", () => {
  it("is made on first use only when asked, and privately", () => {
    const env = newHome();
    expect(auditKey(env, { create: false })).toBeUndefined();
    expect(() => locate.openTenantLog("acme", env, { createKey: false })).toThrow(/no audit key.*HIVEFORGE_AUDIT_KEY/);
    expect(existsSync(env.HIVEFORGE_HOME)).toBe(false);
    const key = auditKey(env, { create: true });
    expect(key).toMatch(/^[0-9a-f]{64}$/);
    expect(auditKey(env, { create: true })).toBe(key);
    if (POSIX) expect(statSync(join(env.HIVEFORGE_HOME, "audit.key")).mode & 0o777).toBe(0o600);
  });

  it.each([
    ["CRLF", Buffer.from(`${KEY}\r\n`)],
    ["a BOM", Buffer.from(`\ufeff${KEY}\n`)],
    ["UTF-16LE", Buffer.from(`\ufeff${KEY}\r\n`, "utf16le")],
    ["UTF-16BE", Buffer.from(`\ufeff${KEY}`, "utf16le").swap16()],
  ])("reads the same from a file with %s, unless the variable gives one", (_, bytes) => {
    const env = { ...newHome(), HIVEFORGE_AUDIT_KEY_FILE: join(scratch(), "key") };
    writeFileSync(env.HIVEFORGE_AUDIT_KEY_FILE, bytes);
    expect(auditKey(env, { create: true })).toBe(KEY);
    expect(auditKey({ ...env, HIVEFORGE_AUDIT_KEY: "given" }, { create: true })).toBe("given");
  });

  it.each([Buffer.from("\n"), Buffer.from([0, 0, 0x82]), Buffer.alloc(1_100_000, "k")])(
    "is refused, not replaced, if its file is empty, binary or huge (%#)",
    (bytes) => {
      const env = newHome();
      mkdirSync(env.HIVEFORGE_HOME);
      writeFileSync(auditKeyPath(env), bytes);
      expect(() => auditKey(env, { create: true })).toThrow(InputError);
    },
  );
});

it("finds a log by the variable, else as remembered, else under the home", () => {
  const env = newHome();
  expect(locate.logPath("acme", env)).toBe(join(env.HIVEFORGE_HOME, "audit", "acme.jsonl"));
  locate.rememberLogPath("acme", "logs/a b.jsonl", env);
  expect(locate.logPath("acme", env)).toBe(resolve("logs/a b.jsonl"));
  expect(locate.logPath("acme", { ...env, HIVEFORGE_AUDIT_LOG: "x.jsonl" })).toBe(resolve("x.jsonl"));
  expect(() => locate.logPath("../acme", env)).toThrow(InputError);
});

it("lists the tenants that have a log", async () => {
  const env = newHome();
  expect(locate.loggedTenants(env)).toEqual([]);
  locate.rememberLogPath("beta", join(scratch(), "elsewhere.log"), env);
  locate.rememberLogPath("never-ran", join(scratch(), "none.log"), env);
  for (const slug of ["gone", "beta", "acme"]) await locate.openTenantLog(slug, env).append({ kind: "run" });
  rmSync(locate.logPath("gone", env));
  expect(locate.loggedTenants({ ...env, HIVEFORGE_AUDIT_LOG: "x" })).toEqual(["acme", "beta", "gone"]);
});

it("takes the run and the actor from the environment, or else makes them", async () => {
  const env = newHome();
  const log = locate.openTenantLog("acme", { ...env, HIVEFORGE_RUN: "r7", HIVEFORGE_ACTOR: "ci" });
  for (const each of [log, locate.openTenantLog("acme", env), locate.openTenantLog("acme", env)]) {
    await each.append({ kind: "run" });
  }
  const [given, first, second] = recordsOf(log);
  expect(given).toMatchObject({ run: "r7", actor: "ci" });
  expect(first.actor).toBe(`${userInfo().username}@${hostname()}`);
  expect(first.run).not.toBe(second.run);
});

it.each<[string, (lines: string[]) => unknown, string, string]>([
  ["untouched", () => undefined, "intact", "no-checkpoint"],
  ["whose first record is junk", (lines) => (lines[0] = "junk"), "altered", "altered"],
  ["whose first record names another", (lines) => (lines[0] = lines[0]!.replace("acme", "x")), "altered", "altered"],
  ["that is empty", (lines) => lines.splice(0), "truncated", "no-checkpoint"],
])("judges a file %s without being told its tenant", async (_, edit, withCheckpoint, without) => {
  const log = await filledLog(3);
  const judge = async () => (await locate.openLogFile(log.path, { HIVEFORGE_AUDIT_KEY: KEY })).verifyChain();
  editLines(log, edit);
  expect((await judge()).verdict).toBe(withCheckpoint);
  rmSync(checkpointOf(log));
  expect((await judge()).verdict).toBe(without);
});

it("tells a wrong key and a missing file without being told the tenant", async () => {
  const { path } = await filledLog(3);
  const env = { HIVEFORGE_AUDIT_KEY: "another" };
  expect((await (await locate.openLogFile(path, env)).verifyChain()).verdict).toBe("wrong-key");
  expect((await (await locate.openLogFile(`${path}x`, env)).verifyChain()).verdict).toBe("missing");
});
