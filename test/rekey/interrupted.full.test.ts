import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { rekey } from "../../control-plane/rekey";
import { capture } from "../../core/process";
import { lockTenant } from "../../state/tenant-lock";
import { tenantAuditLog } from "../../tenants/audit/verify";
import { tenantCredentials } from "../../tenants/logins";
import { withTenantLock } from "../../tenants/shared/session";
import { IN_FILES } from "../release/support";
import { filesUnder } from "../support/secrets";
import { HIVEFORGE, scratch } from "../support/tenants";
import { NEW, OLD, fixture, openedBy, passphraseIn, put, releasedHome, saltsIn } from "./support";

const { credentials } = JSON.parse(readFileSync(fixture("facts.json"), "utf8"));

/** Copies the home before each change of a name in it. A copy is what a kill at that moment would have left. */
const COPY_AT_EACH_WRITE = `
const fs = require("node:fs");
let [count, isCopying] = [100, false];
for (const name of ["renameSync", "linkSync"]) {
  const original = fs[name];
  fs[name] = (...args) => {
    if (!isCopying) {
      isCopying = true;
      fs.cpSync(process.env.HIVEFORGE_HOME, process.env.COPIES + "/" + count++, { recursive: true });
      isCopying = false;
    }
    return original(...args);
  };
}`;

const stacksIn = (home: string) =>
  Object.fromEntries(
    Object.entries(filesUnder(join(home, "stacks", ".pulumi"))).map(([path, text]) => [path.slice(home.length), text]),
  );

async function rekeyRecords(env: Record<string, string>) {
  const records = [];
  for await (const record of tenantAuditLog(IN_FILES, { env }).records()) records.push(record);
  return records.filter(({ operation }) => operation === "rekey");
}

describe.each([
  ["hiveforge's file", undefined],
  ["the environment", NEW],
])("a rekey of a passphrase from %s", (_, given) => {
  it("leaves every stack readable wherever it is killed, and the same call finishes it", async () => {
    const { home } = releasedHome();
    const [before, copies] = [stacksIn(home), scratch()];
    const variable = given ? { PULUMI_CONFIG_PASSPHRASE: OLD } : {};
    const flags = given ? ["--new-passphrase-file", put(join(scratch(), "new"), `${given}\r\n`)] : [];
    const NODE_OPTIONS = `--require ${put(join(scratch(), "copy.cjs"), COPY_AT_EACH_WRITE)}`;
    const ran = await capture([...HIVEFORGE, "rekey", ...flags], {
      env: { ...variable, HIVEFORGE_HOME: home, NODE_OPTIONS, COPIES: copies },
      cwd: scratch(),
    });
    expect(ran.code, ran.stderr).toBe(0);
    expect(ran.stdout + ran.stderr).not.toContain(passphraseIn(home));

    const states = new Set<string>();
    for (const copy of readdirSync(copies).map((name) => join(copies, name))) {
      const path = join(copy, "stacks", "hiveforge-passphrase.json");
      const state = existsSync(path) ? JSON.parse(readFileSync(path, "utf8")).state : "not begun";
      states.add(state);
      const env = { HIVEFORGE_HOME: copy };
      expect(await tenantCredentials(IN_FILES, { env }), copy).toMatchObject(credentials);
      const changing = withTenantLock(IN_FILES, "up", { env }, async () => "ran").catch(({ message }) => message);
      expect(await changing, copy).toMatch(state === "switching" ? /Run that `hiveforge rekey` again/ : "ran");

      await rekey({ env: { ...env, ...variable }, passphrase: given });
      const passphrase = passphraseIn(copy);
      if (given || state !== "not begun") expect(passphrase).toBe(passphraseIn(home));
      expect(openedBy(passphrase, stacksIn(copy)), copy).toEqual(openedBy(OLD, before));
      expect(openedBy(OLD, filesUnder(copy), saltsIn(before)), copy).toEqual({});
      expect(await rekeyRecords(env), copy).toHaveLength(1);
      expect(Object.keys(filesUnder(copy)).filter((name) => /\.draft$|\.new$|rekey\.json$/.test(name))).toEqual([]);
    }
    expect([...states]).toEqual(["not begun", "switching", "finishing"]);
  });
});

describe("a rekey that cannot be done", () => {
  it.each([
    [{ passphrase: "short" }, {}, /at least 16 characters/],
    [{ passphrase: `${NEW}\n${NEW}` }, {}, /one line/],
    [{ passphrase: OLD }, {}, /is the present passphrase/],
    [{ finish: true }, {}, /nothing to finish/],
    [{ config: ["/nowhere/Pulumi.dev.yaml"] }, {}, /no such file/],
    [{}, { PULUMI_CONFIG_PASSPHRASE: OLD }, /--new-passphrase-file: is needed/],
    [{ passphrase: NEW }, { PULUMI_CONFIG_PASSPHRASE: "mistyped" }, /opens none of the stacks/],
    [{}, { HIVEFORGE_AUDIT_KEY_FILE: "/nowhere" }, /no audit key/],
    [{}, { PULUMI_BACKEND_URL: "s3://bucket" }, /change-secrets-provider/],
    [{}, { PULUMI_BACKEND_URL: "file:///nowhere" }, /holds no stack and no control plane/],
  ])("changes nothing: %j with %j", async (request, settings, message) => {
    const { home, env } = releasedHome();
    const before = filesUnder(home);
    await expect(rekey({ ...request, env: { ...env, ...settings } })).rejects.toThrow(message);
    expect(filesUnder(home)).toEqual(before);
  });

  it("waits for a run and for plain Pulumi, and changes nothing if it is stopped meanwhile", async () => {
    const { home, at, env } = releasedHome();
    const holder = { pid: 1, username: "ann", hostname: "elsewhere", timestamp: new Date().toISOString() };
    put(at("locks", "organization", "hiveforge", IN_FILES, "id.json"), JSON.stringify(holder));
    const before = filesUnder(home);
    const lock = await lockTenant("other", "backup", env, undefined);
    const stop = new AbortController();
    const onProgress = (event: object) => {
      if (/other is in use by .*backup/.test(JSON.stringify(event))) void lock.release();
      if (JSON.stringify(event).includes("ann@elsewhere")) stop.abort(new Error("Stopped."));
    };
    await expect(rekey({ env, onProgress, signal: stop.signal })).rejects.toMatchObject({ name: "AbortError" });
    expect(filesUnder(home)).toEqual(before);
  });

  it("never goes back to a former passphrase, and converts a stack that is restored from before two changes", async () => {
    const { home, at, env } = releasedHome();
    const path = at("stacks", "hiveforge", `${IN_FILES}.json`);
    const original = readFileSync(path);
    await rekey({ env, passphrase: NEW });
    await rekey({ env });
    for (const passphrase of [OLD, NEW]) {
      await expect(rekey({ env, passphrase })).rejects.toThrow(/or a former one/);
      const stale = { ...env, PULUMI_CONFIG_PASSPHRASE: passphrase };
      await expect(rekey({ env: stale, passphrase: `${NEW}-of-the-leaver` })).rejects.toThrow(/former passphrase/);
    }
    put(path, original);
    const passphrase = passphraseIn(home);
    expect(await rekey({ env, finish: true })).toMatchObject({ stacks: 1, copies: 0 });
    expect([passphraseIn(home), openedBy(OLD, filesUnder(home))]).toEqual([passphrase, {}]);
    expect(await rekeyRecords(env)).toHaveLength(2);
  });
});
