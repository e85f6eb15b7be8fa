import { mkdirSync, readFileSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, expect, it } from "vitest";
import type { TenantResult } from "../../tenants/types";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";

const PASSWORD = "a password that the spec gives";
let world: EngineWorld;
let built: TenantResult;

/** On a machine with no engine, nowhere to get one, and no passphrase. */
async function status(...args: string[]) {
  const bare = { PATH: "", XDG_CACHE_HOME: join(world.folder, "no-cache"), PULUMI_CONFIG_PASSPHRASE: undefined };
  const { code, stdout, stderr } = await world.hiveforge(["status", ...args, "--json"], bare);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return JSON.parse(stdout);
}
const inHome = (...path: string[]) => join(world.env.HIVEFORGE_HOME, ...path);

beforeAll(async () => {
  world = await startEngineWorld();
  const spec = { servers: [{ role: "vpn" }], expiresAt: "2040-06-30", registryPassword: PASSWORD };
  writeFileSync(join(world.folder, "one.json"), JSON.stringify(world.tenant({ name: "One", ...spec })));
  built = JSON.parse((await world.hiveforge(["up", "one.json", "--json"])).stdout);
  await world.plainUp("staging", { name: "Two", ...spec });
});
afterAll(() => world?.close());

it("lists what the command and plain Pulumi built, with no engine and no passphrase", async () => {
  const [one, two] = await status();
  expect(built.status).toBe("ACTIVE");
  expect(one).toEqual({ ...built, warnings: [] });
  expect(two).toMatchObject({
    ...{ slug: "two", status: "ACTIVE", stack: "staging", expiresAt: "2040-06-30T00:00:00.000Z", warnings: [] },
    servers: [{ address: "127.0.0.1", hostKey: world.ssh.facts.hostKey, probes: [{ ok: true }] }],
    audit: { verdict: "intact" },
  });
  expect(await status("two")).toEqual(two);
});

it("keeps no secret in a record", async () => {
  const { stdout } = await world.pulumi(["stack", "export", "--stack", "one", "--show-secrets"]);
  const generated = JSON.parse(stdout).deployment.resources.flatMap(({ type, outputs }) =>
    type.endsWith("RandomPassword") ? JSON.parse(outputs.result.plaintext) : [],
  );
  expect(generated.length).toBeGreaterThan(4);
  const record = readFileSync(inHome("records", "one.json"), "utf8");
  for (const secret of [...generated, PASSWORD, "PRIVATE KEY"]) expect(record).not.toContain(secret);
});

it("rebuilds the records the same, and then reads no stack", async () => {
  const before = await status();
  rmSync(inHome("records"), { recursive: true });
  expect(await status()).toEqual(before);
  expect(readdirSync(inHome("records"))).toEqual(["one.json", "two.json"]);

  const spy = join(world.folder, "spy.js");
  const script = `const fs = require("node:fs/promises"), { readFile, open } = fs;
    fs.readFile = (path, ...rest) => (console.error(path), readFile(path, ...rest));
    fs.open = (path, ...rest) => (console.error(path), open(path, ...rest));`;
  writeFileSync(spy, script);
  const opened = async (...args: string[]) =>
    (await world.hiveforge(["status", ...args], { NODE_OPTIONS: `--require ${spy}` })).stderr;
  expect(await opened("one")).toMatch(/one\.json\n[^]*one\.jsonl\n/);
  expect(await opened()).toBe("");
});

it("lists the same where records and its cache can be neither read nor written", async () => {
  const before = await status();
  for (const folder of ["records", "index"]) {
    rmSync(inHome(folder), { recursive: true });
    writeFileSync(inHome(folder), "");
  }
  expect(await status()).toEqual(before);
  for (const folder of ["records", "index"]) rmSync(inHome(folder));
  mkdirSync(inHome("records", "one.json"), { recursive: true });
  expect(await status()).toEqual(before);
  rmSync(inHome("records"), { recursive: true });
});

it("names a stack that cannot be read", async () => {
  const path = join(fileURLToPath(world.env.PULUMI_BACKEND_URL), ".pulumi/stacks/hiveforge/broken.json");
  writeFileSync(path, "{");
  const { code, stderr } = await world.hiveforge(["status"]).finally(() => rmSync(path));
  expect([code, stderr]).toEqual([1, expect.stringMatching(/The stack \S+broken cannot be read.* restore it/)]);
});

it("stops only its own tenant when a tenant's stack is damaged", async () => {
  const before = await status();
  const path = join(fileURLToPath(world.env.PULUMI_BACKEND_URL), ".pulumi/stacks/hiveforge/one.json");
  const whole = readFileSync(path);
  writeFileSync(path, "{");
  try {
    const { stdout } = await world.hiveforge(["status", "--json"]);
    expect(JSON.parse(stdout)).toMatchObject([{ slug: "one", status: "FAILED" }, before[1]]);
    expect((await world.hiveforge(["status", "two"])).code).toBe(0);
    expect((await world.hiveforge(["up", "one.json"])).code).toBe(1);
    expect(readFileSync(path, "utf8")).toBe("{");
  } finally {
    writeFileSync(path, whole);
  }
  expect(await status()).toEqual(before);
});

it("takes from the stack the steps that a lost log had, and says so where it cannot open that", async () => {
  for (const ending of ["", ".checkpoint"]) rmSync(inHome("audit", `one.jsonl${ending}`));
  expect((await status())[0]).toMatchObject({
    ...{ status: "ACTIVE", audit: { verdict: "missing" }, servers: [{ probes: [] }] },
    warnings: [expect.stringContaining("passphrase")],
  });
  await world.hiveforge(["status"]);
  expect((await status())[0]).toMatchObject({ warnings: [], servers: [{ hostKey: world.ssh.facts.hostKey }] });
});

it("sees what plain Pulumi has done since", async () => {
  await world.pulumi(["destroy", "--stack", "staging", "--yes", "--skip-preview"]);
  expect((await status())[1]).toMatchObject({ slug: "two", status: "DESTROYED", servers: [] });
});

it("says that it is the audit key that is lacking, when it cannot tell how a tenant ended", async () => {
  await world.pulumi(["stack", "rm", "staging", "--yes"]);
  renameSync(inHome("audit.key"), inHome("audit.key.away"));
  const { stdout, stderr } = await world.hiveforge(["status", "--json"]);
  expect(JSON.parse(stdout)[1]).toMatchObject({
    slug: "two",
    audit: { verdict: "wrong-key", detail: expect.stringContaining("There is no audit key") },
  });
  expect(stderr).toMatch(/two: It has no stack, and how it ended is not known/);
});
