// Each thing that engine/ relies on and Pulumi does not promise, held against the real engine and the real SDK.
import { linkSync, mkdirSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { satisfies } from "semver";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { run, start } from "../../core/process";
import { waitFor } from "../../core/retry";
import type { Backend } from "../../engine/backend";
import { type StoredResource, contentsOf, nameOf } from "../../engine/checkpoint";
import type { EngineEvent } from "../../engine/events";
import { TESTED_ENGINES } from "../../engine/install/programs";
import { saltOf } from "../../engine/storage/decode";
import { StackFiles, writeStackFile } from "../../engine/storage/files";
import type { TenantSpec } from "../../spec/types";
import type { TenantStack } from "../../tenants/stack/tenant-stack";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";

// The engine runs the compiled program, which the library looks for beside itself.
const built = createRequire(join(__dirname, "../../dist/library.js"));
const NAME = "organization/hiveforge/acme";
const PASSWORD = "a password that the spec gives";
const SPEC = { name: "Acme", servers: [{ role: "vpn" }], registryPassword: PASSWORD };

let world: EngineWorld;
let backend: Backend;
let stack: TenantStack;
let spec: TenantSpec;
const firstEvents: EngineEvent[] = [];
const stackFile = () => join(world.backend, ".pulumi/stacks/hiveforge/acme.json");
const exported = async (...flags: string[]) =>
  JSON.parse((await world.pulumi(["stack", "export", "--stack", NAME, ...flags])).stdout);
const named = async (name: string, type = "") =>
  contentsOf(await exported("--show-secrets")).resources.find(
    (each) => nameOf(each.urn) === name && each.type.includes(type),
  ) as StoredResource;
const open = (env = {}): Backend =>
  new (built("./engine/backend").Backend)(
    built("./core/managed-run").inManagedRun({ ...world.env, ...env }, { id: "r" }),
    console.log,
  );

beforeAll(async () => {
  world = await startEngineWorld();
  backend = open();
  spec = built("./library").parseSpec(world.tenant(SPEC), { env: {} });
  const first = new (built("./tenants/stack/tenant-stack").TenantStack)(backend, "acme", false);
  await first.configure(spec);
  await first.up({ onEvent: (event: EngineEvent) => firstEvents.push(event) });
  stack = first;
});
afterAll(async () => {
  backend?.close();
  await world?.close();
});

it("runs on an engine of the range that the command accepts", async () => {
  expect(satisfies((await world.pulumi(["version"])).stdout.trim(), TESTED_ENGINES)).toBe(true);
});

describe("the engine's files", () => {
  it("list and decrypt as the engine does, secrets within secrets too", async () => {
    const files = new StackFiles(world.env);
    const listed = JSON.parse(
      (await world.pulumi(["stack", "ls", "--all", "--json", "--fully-qualify-stack-names"])).stdout,
    );
    expect((await files.list())?.map(({ name }) => name).sort()).toEqual(listed.map(({ name }) => name).sort());
    expect(await files.read(NAME, false)).toEqual(await exported());
    const decrypted = contentsOf((await files.read(NAME, true))!);
    expect(decrypted).toEqual(contentsOf(await exported("--show-secrets")));
    expect(JSON.stringify(decrypted)).toContain(PASSWORD);
    expect(readFileSync(stackFile(), "utf8")).not.toContain(PASSWORD);
  });

  it("do not open with another passphrase, which the engine says in words", async () => {
    const other = open({ PULUMI_CONFIG_PASSPHRASE: "another" });
    expect(await other.decrypted(NAME)).toBeUndefined();
    expect((await other.contents(NAME, false)).resources.length).toBeGreaterThan(20);
    await expect(other.contents(NAME, true)).rejects.toThrow("does not open the stack");
    other.close();
  });

  it("are left to the engine once it compresses them, and read by it when we write them", async () => {
    const root = join(world.folder, "copy");
    writeStackFile(root, NAME, await exported());
    const env = { PULUMI_BACKEND_URL: `file://${root}`, PULUMI_DIY_BACKEND_GZIP: "true" };
    const [copy, files] = [open(env), new StackFiles({ ...world.env, ...env })];
    const input = await copy.launch(["stack", "export", "--stack", NAME]);
    await copy.launch(["stack", "import", "--stack", NAME], { input });
    expect([await files.list(), await files.read(NAME, false)]).toEqual([undefined, undefined]);
    expect((await copy.list()).map(({ name }) => name)).toEqual([NAME]);
    expect(await copy.contents(NAME, true)).toEqual(await backend.contents(NAME, true));
    copy.close();
    expect(await new StackFiles({ PULUMI_BACKEND_URL: "s3://bucket" }).list()).toBeUndefined();
  });

  it("are replaced whole and never written into, so a hard link keeps the old state and the stamp changes", async () => {
    const kept = join(world.folder, "kept");
    linkSync(stackFile(), kept);
    const [text, stamps] = [readFileSync(kept, "utf8"), await backend.list()];
    await stack.edit(() => undefined);
    expect(readFileSync(kept, "utf8")).toBe(text);
    expect(statSync(stackFile()).ino).not.toBe(statSync(kept).ino);
    expect(await backend.list()).not.toEqual(stamps);
  });
});

describe("an update's events", () => {
  it("tell each step's start and end, with secrets masked", () => {
    const steps = firstEvents.flatMap((event) =>
      event.kind === "step" && event.urn.endsWith("Command::tenant-vpn-ready") ? `${event.op} ${event.stage}` : [],
    );
    expect(steps).toEqual(["create started", "create done"]);
    expect(JSON.stringify(firstEvents)).not.toContain(PASSWORD);
  });

  it("give the reason of a failure, which standard error does not", async () => {
    await stack.configure({ ...spec, sshPort: 0 });
    await expect(stack.up({})).rejects.toMatchObject({ messages: [expect.stringContaining("sshPort")] });
    await expect(stack.preview({})).rejects.toMatchObject({ messages: [expect.stringContaining("sshPort")] });
    await stack.configure(spec);
  });
});

describe("an edited checkpoint", () => {
  it("keeps a new secret encrypted, and the engine then leaves it as it is", async () => {
    const { urn } = await named("tenant-admin-password");
    await stack.edit((editor) => editor.setSecretOutput(urn, "result", "the rotated value"));
    expect(readFileSync(stackFile(), "utf8")).not.toContain("the rotated value");
    await expect(stack.edit((editor) => editor.setSecretOutput(urn, "length", 1))).rejects.toThrow("has no secret");
    expect((await stack.preview({})).filter((step) => step.urn === urn && step.op !== "same")).toEqual([]);
    expect((await named("tenant-admin-password")).outputs?.result).toBe("the rotated value");
  });

  it("has a marked Command run again, and no earlier one", async () => {
    const [before, earlier] = [
      await named("tenant-vpn-healthcheck", "Command"),
      await named("tenant-vpn-ready", "Command"),
    ];
    await stack.edit((editor) => editor.markForReplacement([before.urn]));
    await stack.up({});
    expect((await named("tenant-vpn-healthcheck", "Command")).id).not.toBe(before.id);
    expect((await named("tenant-vpn-ready", "Command")).id).toBe(earlier.id);
    expect((await named("tenant-admin-password")).outputs?.result).toBe("the rotated value");
  });

  it("lets a detached resource be destroyed alone, and a forgotten one go without a delete", async () => {
    const [peers, healthy] = [await named("tenant", "Peers"), await named("tenant", "Healthy")];
    const before = (await stack.contents()).resources;
    expect(before.some(({ dependencies }) => dependencies?.includes(peers.urn))).toBe(true);
    await stack.edit((editor) => (editor.detach([peers.urn]), editor.forget([healthy.urn])));
    await stack.destroy({ target: [peers.urn] });
    const after = (await stack.contents()).resources.map(({ urn }) => urn);
    expect(before.map(({ urn }) => urn).filter((urn) => !after.includes(urn))).toEqual([peers.urn, healthy.urn]);
  });
});

describe("a stack's lock", () => {
  it("names a live engine, and is taken over from a dead one with its pending operations", async () => {
    const folder = join(world.folder, "waiting");
    mkdirSync(folder);
    const runtime = { name: "nodejs", options: { typescript: false } };
    writeFileSync(join(folder, "Pulumi.yaml"), JSON.stringify({ name: "hiveforge", runtime, main: "waiting.js" }));
    writeFileSync(join(folder, "waiting.js"), "setTimeout(() => undefined, 120_000);");
    const args = ["up", "--stack", NAME, "--yes", "--skip-preview", "--non-interactive"];
    const env = { ...world.env, NODE_PATH: dirname(dirname(dirname(built.resolve("@pulumi/pulumi")))) };
    // Pulumi's own language host would outlive a killed engine by five minutes.
    const engine = start(["pulumi", ...args], { cwd: folder, env, stdio: "ignore", dieWithParent: true });
    const { pid } = engine.process;
    try {
      const holder = await waitFor("the lock", 60, async () => (await backend.plainHolders()).get(NAME));
      expect(holder.pid).toBe(pid);
      await expect(stack.edit(() => undefined)).rejects.toMatchObject({ code: "busy", holder: { pid } });
    } finally {
      engine.kill();
      await engine.ended;
    }
    expect(await backend.plainHolders()).toEqual(new Map());
    await stack.edit((editor) => editor.dropPendingOperations());
    expect((await stack.contents()).pending).toEqual([]);
    expect(readdirSync(join(world.backend, ".pulumi/locks", NAME)).filter((file) => file.endsWith(".json"))).toEqual(
      [],
    );
  });
});

it("builds in a stack that we made, from a secret that we encrypted, with one launch", async () => {
  const name = "organization/hiveforge/beta";
  const launches = vi.spyOn(backend, "launch");
  const second = new (built("./tenants/stack/tenant-stack").TenantStack)(backend, "beta", false);
  await second.configure(built("./library").parseSpec(world.tenant({ ...SPEC, name: "Beta" }), { env: {} }));
  await second.up({});
  expect(launches.mock.calls.map(([[command]]) => command)).toEqual(["up"]);
  launches.mockRestore();

  const { stdout } = await world.pulumi(["stack", "export", "--stack", name, "--show-secrets"]);
  expect(stdout).toContain(PASSWORD);
  expect(saltOf(JSON.parse(stdout))).toBe((await backend.encryptionOf((await backend.list())[0]!.name))?.salt);
  for (const key of await backend.objects!.keysUnder(".pulumi/")) {
    expect(`${await backend.objects!.read(key)}`).not.toContain(PASSWORD);
  }
  // A stack that is there is never written over.
  expect(await backend.create(name)).toBe(false);
  expect((await backend.contents(name, false)).resources.length).toBeGreaterThan(20);
});

it("leaves a removed stack's last state behind", async () => {
  const { resources } = await backend.contents(NAME, false);
  await stack.remove();
  expect(await backend.removedStacks()).toMatchObject([{ resources }]);
  rmSync(`${stackFile()}.bak`);
  expect(await backend.removedStacks()).toEqual([]);
});

it("loads less of the SDK with lazy loading, and all of it on first use", async () => {
  const loaded = async (script: string) => {
    const count = `Object.keys(require.cache).filter((path) => /node_modules.(typescript|@npmcli.arborist|@opentelemetry.exporter-zipkin)\\b/.test(path)).length`;
    return Number(await run([process.execPath, "-e", `${script}.then(() => process.stdout.write(String(${count})))`]));
  };
  const sdk = 'const { runtime } = require("@pulumi/pulumi");';
  const lazily = `require(${JSON.stringify(built.resolve("./engine/lazy-loading"))}); ${sdk}`;
  expect(await loaded(`${sdk} Promise.resolve()`)).toBeGreaterThan(0);
  expect(await loaded(`${lazily} Promise.resolve()`)).toBe(0);
  expect(await loaded(`${lazily} runtime.serializeFunction(() => 1)`)).toBeGreaterThan(0);
  // All that the runner asks of the debugger's module is what lazy loading puts in its place.
  const runner = readFileSync(built.resolve("@pulumi/pulumi/cmd/run"), "utf8");
  expect(runner).toContain('v8Hooks = require("../../runtime/closure/v8Hooks")');
  expect(runner.match(/v8Hooks\.\w+/g)).toEqual(["v8Hooks.isInitializedAsync"]);
});
