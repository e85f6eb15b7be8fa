import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { openTenantLog } from "../../audit/locate";
import { dynamicType } from "../../components/resource-names";
import { labHome } from "../../lab/paths";
import { tenantAuditLog } from "../../tenants/audit/verify";
import { writeStack } from "../tenants/operation-support";
import { workspace } from "./support";

async function logIn(home: string) {
  const log = openTenantLog("acme", { HIVEFORGE_HOME: home, HIVEFORGE_ACTOR: "ops@desk" });
  const command = { kind: "command", server: "web", phase: "system", duration_ms: 1500 };
  await log.append(
    { kind: "run", event: "started" },
    { ...command, step: "update", command: "apt-get update", exit_code: 0, changed: true, output: "quiet" },
    { ...command, step: "upgrade", command: "apt-get upgrade", exit_code: 100, output: "\x1b[2JE: broken" },
  );
  return log.path;
}

it("verifies an intact log, and fails an edited or a deleted one", async () => {
  const { run, home } = workspace();
  const path = await logIn(home);
  expect(await run(["audit", "verify", "Acme"])).toMatchObject({ code: 0, out: expect.stringContaining("intact") });

  writeFileSync(path, readFileSync(path, "utf8").replace("apt-get update", "true"));
  const { code, out } = await run(["audit", "verify", "acme", "--json"]);
  expect(code).toBe(1);
  expect(JSON.parse(out)).toMatchObject({ ok: false, verdict: "altered", badIndex: 1, path });

  rmSync(path);
  for (const verb of ["verify", "show"]) expect((await run(["audit", verb, "acme"])).code).toBe(1);
});

it("names the retired key's file for a copy from before a change of the key", async () => {
  const { run, home, folder, env } = workspace();
  await logIn(home);
  const copy = join(folder, "copy.jsonl");
  await run(["audit", "export", "acme", "--to", copy]);
  await run(["audit", "rekey"]);
  const { message } = JSON.parse((await run(["audit", "verify", "--log", copy, "--json"])).out);
  const [retired] = /audit\.key\.retired-\w+/.exec(message)!;
  Object.assign(env, { HIVEFORGE_AUDIT_KEY_FILE: join(home, retired), HIVEFORGE_HOME: join(folder, "empty") });
  expect((await run(["audit", "verify", "--log", copy])).code).toBe(0);
});

it("changes the key of an altered log too, and says that it is altered", async () => {
  const { run, home } = workspace();
  const path = await logIn(home);
  expect(await run(["audit", "rekey"])).toMatchObject({ code: 0, err: "" });
  writeFileSync(path, readFileSync(path, "utf8").replace("apt-get update", "true"));
  const { code, out, err } = await run(["audit", "rekey", "--json"]);
  expect(code).toBe(0);
  expect(err).toContain(`${path} is altered at record 1`);
  expect(JSON.parse(out)).toMatchObject({ logs: 1, warnings: [expect.stringContaining("is altered")] });
  expect((await run(["audit", "verify", "acme"])).out).toContain("is altered at record 1");
});

it.runIf(process.platform === "linux")("refuses a proof's folder where none can be made", async () => {
  const { run, home } = workspace();
  await logIn(home);
  const refused = await run(["audit", "prove", "acme", "--to", "/proc/no/such"]);
  expect(refused).toMatchObject({ code: 2, err: expect.stringContaining("cannot be made") });
});

it("shows a table with the output of what failed, or the whole records", async () => {
  const { run, home } = workspace();
  const path = await logIn(home);
  const rows = (await run(["audit", "show", "acme"])).out.trimEnd().split("\n");
  expect(rows.slice(1).map((row) => row.replace(/\d{4}-\S+ \S+/, "").replace(/ +/g, " "))).toEqual([
    " 0 run started by ops@desk",
    " 1 command changed web/system/update (1.5s): apt-get update",
    " 2 command exit 100 web/system/upgrade (1.5s): apt-get upgrade",
    " │ E: broken",
  ]);
  const records = readFileSync(path, "utf8").trimEnd().split("\n");
  const { out } = await run(["audit", "show", "--log", path, "--json"]);
  expect(JSON.parse(out)).toEqual(records.map((line) => JSON.parse(line)));
});

it("finds a lab's log and key with the lab down, whether or not the home has a key", async () => {
  const { run, env, home } = workspace();
  const path = await logIn(labHome(env));
  expect(await run(["audit", "verify", "acme"])).toMatchObject({ code: 2, err: expect.stringContaining("use --lab") });
  expect((await run(["audit", "verify", "acme", "--lab"])).code).toBe(0);
  expect((await run(["audit", "verify", "--log", path])).code).toBe(0);
  expect(existsSync(join(home, "audit.key"))).toBe(false);
  await logIn(home);
  expect((await run(["audit", "verify", "--log", path])).code).toBe(0);
});

it("fails a log whose key is not here", async () => {
  const path = await logIn(workspace().home);
  const { run, home } = workspace();
  const verify = ["audit", "verify", "--log", path, "--json"];
  expect(await run(verify)).toMatchObject({ code: 1, err: expect.stringContaining("no audit key") });
  await logIn(home);
  expect(await run(verify)).toMatchObject({ code: 1, out: expect.stringContaining('"wrong-key"') });
});

it.each(["", "acme --log a.jsonl", "--log nowhere.jsonl", "--log .", "nobody"])("refuses verify %s", async (words) => {
  expect((await workspace().run(["audit", "verify", ...words.split(" ").filter(Boolean)])).code).toBe(2);
});

describe("held against its stack", () => {
  /** A tenant whose stack has record 2 as its anchor, and whose log has gone on to record 3. */
  async function tenant() {
    const space = workspace({ HIVEFORGE_NO_DOWNLOADS: "1", PATH: "" });
    const { home, folder, env, run } = space;
    const path = await logIn(home);
    const log = openTenantLog("acme", env);
    const outputs = { outline: { slug: "acme" }, anchor: { keyId: log.keyId, ...(await log.head()) } };
    const urn = "urn:pulumi:acme::hiveforge::hiveforge:index:Tenant$Charter::tenant";
    writeStack(home, "acme.json", { resources: [{ urn, type: dynamicType("Charter"), outputs }] });
    const copy = (from: string, to: string) => ["", ".checkpoint"].forEach((end) => cpSync(from + end, to + end));
    const older = join(folder, "older.jsonl");
    copy(path, older);
    await log.append({ kind: "operation", operation: "ssh" });
    const verify = async (...args: string[]) => {
      const { code, out } = await run(["audit", "verify", ...(args.length > 0 ? args : ["acme"]), "--json"]);
      return { code, ...JSON.parse(out) };
    };
    const erase = () => rmSync(join(home, "audit"), { recursive: true });
    return { ...space, path, older, copy, verify, erase };
  }
  type Tenant = Awaited<ReturnType<typeof tenant>>;

  const otherChain = async ({ env, folder, path, copy }: Tenant, dryRun: boolean) => {
    const elsewhere = {
      HIVEFORGE_HOME: join(folder, "other"),
      HIVEFORGE_AUDIT_KEY_FILE: join(env.HIVEFORGE_HOME, "audit.key"),
    };
    const log = openTenantLog("acme", elsewhere, { dryRun });
    await log.append(...Array.from({ length: 9 }, () => ({ kind: "run" })));
    copy(log.path, path);
  };
  const withoutSavedHead = ({ home }: Tenant) => rmSync(join(home, "stacks", "hiveforge-heads"), { recursive: true });

  it("is intact up to its last record, which no run of the engine has seen", async () => {
    const found = await (await tenant()).verify();
    expect(found).toMatchObject({ code: 0, verdict: "intact", stackHead: 3 });
    expect(found.message).toMatch(/is intact: 4 records\.$/);
  });

  it.each<[string, string, (tenant: Tenant) => unknown]>([
    ["erased", "missing", ({ erase }) => erase()],
    ["erased, with a stack that has no saved head", "missing", (each) => [each.erase(), withoutSavedHead(each)]],
    ["cut back with an old checkpoint", "truncated", ({ copy, older, path }) => copy(older, path)],
    ["swapped for the dry run's", "replaced", (each) => otherChain(each, true)],
    ["swapped for an earlier life's", "replaced", (each) => otherChain(each, false)],
    ["swapped, with no saved head", "replaced", (each) => otherChain(each, false).then(() => withoutSavedHead(each))],
    ["begun again", "truncated", (each) => (each.erase(), openTenantLog("acme", each.env).append({ kind: "run" }))],
    ["under another key", "wrong-key", ({ home }) => writeFileSync(join(home, "audit.key"), "another key")],
  ])("a log that was %s is %s, and is not extended", async (_case, verdict, damage) => {
    const each = await tenant();
    await damage(each);
    const advice = expect.stringContaining("hiveforge audit restart acme");
    expect(await each.verify()).toMatchObject({ code: 1, ok: false, verdict, message: advice });
    const append = tenantAuditLog("acme", { env: each.env }).append({ kind: "operation" });
    await expect(append).rejects.toMatchObject({ name: "AuditError", message: advice });
    expect((await each.verify()).verdict).toBe(verdict);
    expect((await each.run(["audit", "show", "acme"])).err).toEqual(advice);
  });

  it("a copy is too, and says what was not checked where there is no stack", async () => {
    const { verify, older, home } = await tenant();
    expect(await verify("--log", older)).toMatchObject({ code: 1, verdict: "truncated", records: 3 });
    rmSync(join(home, "stacks"), { recursive: true });
    const message = expect.stringContaining("held against no stack");
    expect(await verify("--log", older)).toMatchObject({ code: 0, stackHead: null, message });
  });

  it("is not intact while the stack cannot be read", async () => {
    const { verify, home } = await tenant();
    writeFileSync(join(home, "stacks", ".pulumi", "stacks", "hiveforge", "acme.json"), "{");
    expect(await verify()).toMatchObject({ code: 1, verdict: "unverified", records: 4 });
  });

  it("a destroyed tenant's is held against the saved head, and its next life notes a log that is gone", async () => {
    const { verify, home, env, copy, older, path, erase } = await tenant();
    rmSync(join(home, "stacks", ".pulumi"), { recursive: true });
    expect(await verify()).toMatchObject({ verdict: "intact", stackHead: 3 });
    copy(older, path);
    expect(await verify()).toMatchObject({ verdict: "truncated" });
    erase();
    await tenantAuditLog("acme", { env }).append({ kind: "run" });
    expect(await verify()).toMatchObject({ verdict: "intact", message: expect.stringContaining("an earlier log") });
  });

  it("is restarted only on a yes, and only if it is lost", async () => {
    const { run, home, path } = await tenant();
    rmSync(join(home, "stacks", ".pulumi"), { recursive: true });
    const before = readFileSync(path, "utf8");
    const refused = (text: string) => ({ code: 2, err: expect.stringContaining(text) });
    expect(await run(["audit", "restart", "acme"])).toMatchObject(refused("--yes"));
    expect(await run(["audit", "restart", "acme"], { typed: "y\n" })).toMatchObject(refused("Nothing was changed"));
    expect(await run(["audit", "restart", "acme", "--yes"])).toMatchObject(refused("is not lost"));
    expect(await run(["audit", "restart", "acne", "--yes"])).toMatchObject(refused("no tenant"));
    expect(readFileSync(path, "utf8")).toBe(before);
  });
});
