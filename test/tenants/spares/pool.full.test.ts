// Spares' stacks and clouds, on the real engine. Their servers run nothing; guests.full.test.ts has real ones.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { waitFor } from "../../../core/retry";
import { describePostgres } from "../../support/postgres";
import { HIVEFORGE } from "../../support/tenants";
import { HETZNER, LINODE, type SpareWorld, startSpareWorld } from "./world";

let world: SpareWorld;
const stacks = () => join(world.backend, ".pulumi", "stacks", "hiveforge");
const idOf = ({ servers }: { servers: { providerId?: string }[] }) => servers[0]!.providerId;
const states = async () => (await world.spares()).map(({ state }) => state);
const destroy = (slug: string) => world.ok("destroy", slug, "--yes");
const log = (name: string) =>
  readFileSync(join(world.env.HIVEFORGE_HOME, "audit", `${name}.jsonl`), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const resourcesOf = async (stack: string) =>
  JSON.parse((await world.pulumi(["stack", "export", "--show-secrets", "--stack", stack])).stdout).deployment.resources;

function withWorld(settings = async () => ({})) {
  beforeAll(async () => void (world = await startSpareWorld(await settings())));
  afterEach(() => {
    world.faults.clear();
    world.ssh.failing = "";
  });
  afterAll(() => world?.close());
}

async function expectOneSpareForOneOfTwo(changes = (): object => ({})) {
  const [spare] = (await world.fill(1)).spares;
  const runs = await Promise.all(["one", "two"].map((name) => world.json(["up", world.write(name)], changes())));
  for (const { code, said } of runs) expect(code, said).toBe(0);
  expect(runs.filter(({ result }) => idOf(result) === idOf(spare))).toHaveLength(1);
  expect([world.machines.all.size, await states()]).toEqual([2, []]);
}

// In each, a test carries on from the one before.
describe("a tenant from a spare", () => {
  withWorld();
  const SECRET = "a-secret-of-the-tenant-0123456789";
  const own = { servers: [LINODE, { ...HETZNER, label: "west" }], serverSecret: SECRET };
  const shapeOf = async () => (await resourcesOf("acme")).map(({ urn, parent }) => `${urn} ${parent}`).sort();
  let built: { clouds: object[]; stack: string[] };
  let spare: Awaited<ReturnType<SpareWorld["spares"]>>[number];

  it("leaves a tenant that is built as usual to compare with", async () => {
    await world.ok("up", world.write("acme", own));
    built = { clouds: await world.inClouds(), stack: await shapeOf() };
    await destroy("acme");
  });

  it("fills a pool with servers that hold nothing of the file's tenant, and are no tenant", async () => {
    world.scripts.length = 0;
    [spare] = (await world.fill(1, { ...own, tier: "pro" })).spares;
    expect(spare.monthlyCost.totals.map(({ currency }) => currency)).toEqual(["EUR", "USD"]);
    const held = JSON.stringify([await resourcesOf(spare.name), [...world.machines.all.values()], world.scripts]);
    for (const text of [SECRET, world.tenant({}).authorizedKey.split(" ")[1]]) expect(held).not.toContain(text);
    expect(world.scripts.map(({ phase }) => phase)).not.toContain("services");

    expect((await world.ok("status")).map(({ slug }) => slug)).toEqual(["acme"]);
    expect((await world.hiveforge(["status"])).stdout).toMatch(/1 spare, billed [\d.]+ EUR, [\d.]+ USD a month/);
    expect(await world.ok("sweep", "--yes")).toMatchObject({ orphans: [], spared: [], spares: { spares: [spare] } });
    for (const args of [
      ["destroy", spare.name, "--yes"],
      ["suspend", spare.name],
    ]) {
      expect(await world.json(args)).toMatchObject({ code: 2, said: expect.stringContaining("is a spare") });
    }
    expect(await world.fill(1, { ...own, tier: "pro" })).toMatchObject({ built: [], deleted: [] });
  });

  it("takes none in a preview, in a dry run or without an enrollment window", async () => {
    await world.ok("preview", world.write("acme", own));
    await world.ok("up", "acme.json", "--dry-run");
    const { code, said } = await world.json(["up", world.write("acme", { ...own, enrollment: "required" })]);
    expect([code, said]).toEqual([2, expect.stringContaining("no enrollment window is open")]);
    expect(await world.spares()).toEqual([spare]);
  });

  it("has the names, tags, firewalls and resources of the one that was built, and none of the spare's secrets", async () => {
    const secrets = (await resourcesOf(spare.name))
      .filter(({ urn, type }) => type.endsWith("RandomPassword") && !urn.endsWith("-root"))
      .map(({ outputs }) => JSON.parse(outputs.result.plaintext));
    const { servers, warnings } = await world.ok("up", world.write("acme", own));
    expect(warnings).toEqual([]);
    expect(servers.map(({ providerId }) => providerId)).toEqual(spare.servers.map(({ providerId }) => providerId));
    expect({ clouds: await world.inClouds(), stack: await shapeOf() }).toEqual(built);
    const resources = await resourcesOf("acme");
    expect(secrets).toHaveLength(5);
    for (const secret of secrets) expect(JSON.stringify(resources)).not.toContain(secret);
    const files = readdirSync(world.backend, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
    const paths = files.map(({ parentPath, name }) => join(parentPath, name));
    expect(
      paths.filter((path) => path.includes(".pulumi/") && path.includes(spare.name) && !/head/.test(path)),
    ).toEqual([]);
    for (const path of paths) expect(readFileSync(path, "utf8"), path).not.toContain(SECRET);

    const firstLogins = resources.filter(({ urn, type }) => type.startsWith("command:") && urn.endsWith("-ready"));
    const pins = firstLogins.map(({ inputs }) => JSON.parse(inputs.connection.plaintext).hostKey);
    expect(pins.map((pin) => (pin.plaintext ? JSON.parse(pin.plaintext) : pin))).toEqual(
      Array(2).fill(world.ssh.facts.hostKey),
    );
  });

  it("says in both audit logs where the servers went", async () => {
    expect(log("acme").find(({ operation }) => operation === "spare")).toMatchObject({
      ...{ event: "taken", spare: spare.name, pool: "pool", built_at: spare.createdAt },
      servers: spare.servers.map(({ label, providerId }) => ({ label, id: providerId })),
    });
    expect(log(spare.name).at(-1)).toMatchObject({ event: "taken", taken_by: "acme" });
    await world.ok("audit", "verify", spare.name);
  });

  it("is carried on by plain Pulumi", async () => {
    const config = { "hiveforge:tenant": world.tenant({ name: "acme", ...own }) };
    writeFileSync(join(world.folder, "Pulumi.acme.yaml"), JSON.stringify({ config }));
    world.scripts.length = 0;
    await world.pulumi(["up", "--stack", "acme", "--yes", "--skip-preview", "--expect-no-changes"]);
    expect(world.scripts).toEqual([]);
    await world.pulumi(["destroy", "--stack", "acme", "--yes", "--skip-preview"]);
    expect(await world.inClouds()).toEqual([]);
  });
});

describe("orders", () => {
  withWorld();

  it("pass over a spare that does not fit, or that they are told to leave", async () => {
    await world.fill(1);
    await world.ok("up", world.write("elsewhere", { servers: [{ ...LINODE, region: "eu-west" }] }));
    await world.ok("up", world.write("own"), "--no-spare");
    expect([await states(), world.machines.all.size]).toEqual([["ready"], 3]);
  });

  it("delete the spare of a new tenant that fails, and never put it back", async () => {
    world.ssh.failing = "services";
    const { result } = await world.json(["up", world.write("acme")]);
    expect(result).toMatchObject({ status: "ROLLED_BACK", leftovers: [] });
    expect([await states(), world.machines.all.size]).toEqual([[], 2]);
  });

  it("build their own servers if the handover fails, and leave that spare to nobody", async () => {
    const [spare] = (await world.fill(1)).spares;
    world.ssh.failing = "handover";
    const result = await world.ok("up", world.write("acme"));
    expect(idOf(result)).not.toBe(idOf(spare));
    expect(result.warnings).toEqual([expect.stringContaining("was passed over")]);
    expect(await states()).toEqual(["taken"]);
    expect(await world.ok("spares", "drain")).toMatchObject({ deleted: [spare.name], spares: [] });
    expect(world.machines.all.size).toBe(3);
  });
});

describe("racing orders", () => {
  withWorld();
  it("get one spare between them", () => expectOneSpareForOneOfTwo());
});

describePostgres("spares in a database", (newDatabase) => {
  withWorld(async () => ({
    HIVEFORGE_DATABASE_URL: (await newDatabase()).url,
    HIVEFORGE_AUDIT_KEY: "the-audit-key-of-every-machine-0123456789",
    PULUMI_BACKEND_URL: undefined,
  }));
  let machines = 0;

  it("go to one of two orders on other machines", () =>
    expectOneSpareForOneOfTwo(() => ({ HIVEFORGE_HOME: join(world.folder, `machine-${machines++}`) })));

  it("are drained, and leave the tenants alone", async () => {
    const { built } = await world.fill(1);
    expect(await world.ok("spares", "drain")).toMatchObject({ deleted: built, spares: [] });
    expect(world.machines.all.size).toBe(2);
    expect((await world.ok("status")).map(({ status, audit }) => [status, audit.verdict])).toEqual(
      Array(2).fill(["ACTIVE", "intact"]),
    );
  });
});

describe("a fill", () => {
  withWorld();

  it("deletes a spare that fails to build", async () => {
    world.ssh.failing = "hardening";
    const { code, result } = await world.json(["spares", "fill", world.write("pool"), "--count", "1"]);
    expect([code, result]).toMatchObject([1, { error: { phase: "hardening" }, spares: [], leftovers: [] }]);
    expect(await world.inClouds()).toEqual([]);
  });

  it("that is killed leaves its server in a stack, which the next fill deletes", async () => {
    const args = ["spares", "fill", world.write("pool"), "--count", "1"];
    const options = { env: world.env, cwd: world.folder, detached: true, stdio: "ignore" } as const;
    world.scripts.length = 0;
    const child = spawn(HIVEFORGE[0]!, [HIVEFORGE[1]!, ...args], options);
    await waitFor("the first phase", 300, () => world.scripts.length > 0);
    process.kill(-child.pid!, "SIGKILL");
    await once(child, "close");
    const [broken] = await world.spares();
    expect([broken!.state, world.machines.all.size]).toEqual(["broken", 1]);
    expect(await world.fill(1)).toMatchObject({ deleted: [broken!.name], spares: [{ state: "ready" }] });
    expect(world.machines.all.size).toBe(1);
  });

  it("replaces a spare whose server is gone", async () => {
    const [dead] = await world.spares();
    await world.api("linode", `linode/instances/${idOf(dead!)}`, "DELETE");
    expect(await world.fill(1)).toMatchObject({ deleted: [dead!.name], spares: [{ state: "ready" }] });
    expect(await world.inClouds()).toHaveLength(2);
  });

  it("replaces an old spare, but keeps it until there is a new one", async () => {
    const [old] = await world.spares();
    const path = join(stacks(), `${old!.name}.json`);
    writeFileSync(path, readFileSync(path, "utf8").replaceAll(old!.createdAt!, "2020-01-01T00:00:00.000Z"));
    world.ssh.failing = "packages";
    expect((await world.json(["spares", "fill", "pool.json", "--count", "1"])).code).toBe(1);
    expect(await states()).toEqual(["old"]);
    world.ssh.failing = "";
    expect(await world.fill(1)).toMatchObject({ deleted: [old!.name], spares: [{ state: "ready" }] });
  });

  it("replaces a spare that no longer fits its file", async () => {
    const [unfit] = await world.spares();
    expect(await world.fill(1, { servers: [HETZNER] })).toMatchObject({
      deleted: [unfit!.name],
      spares: [{ state: "ready", servers: [{ cloud: "hetzner" }] }],
    });
  });

  it("on a backend that was restored from before a spare was taken, leaves the tenant's server alone", async () => {
    const copy = join(world.folder, "copy");
    cpSync(world.backend, copy, { recursive: true });
    await world.ok("up", world.write("acme", { servers: [HETZNER] }));
    rmSync(world.backend, { recursive: true });
    cpSync(copy, world.backend, { recursive: true });
    const before = await world.inClouds();
    for (const args of [
      ["drain", "--force"],
      ["fill", "pool.json", "--count", "0"],
    ]) {
      const { code, said } = await world.json(["spares", ...args]);
      expect([code, said]).toEqual([1, expect.stringContaining("so it may be a tenant's")]);
    }
    expect(await world.inClouds()).toEqual(before);
  });
});

describe("an order that is killed", () => {
  withWorld();
  const SPARE = "hiveforge-spare-\\w+\\.json$";

  async function killedAt(name: string, at: { when: string; call: string; path: string }) {
    const [spare] = (await world.fill(1)).spares;
    const changes = { NODE_OPTIONS: `--import ${join(__dirname, "kill-at.mjs")}`, KILL_AT: JSON.stringify(at) };
    expect((await world.json(["up", world.write(name)], changes)).result).toBe("");
    expect(await states()).toEqual(["taken"]);
    expect(await world.ok("sweep")).toMatchObject({ orphans: [], spared: [] });
    return spare;
  }

  it.each([
    ["once the spare is marked", { when: "after", call: "renameSync", path: SPARE }],
    ["after the handover", { when: "before", call: "linkSync", path: "hiveforge/early\\.json$" }],
  ])("%s leaves a spare that a drain deletes", async (_, at) => {
    const { name } = await killedAt("early", at);
    expect(await world.ok("spares", "drain")).toMatchObject({ deleted: [name], spares: [] });
    expect(await world.inClouds()).toEqual([]);
  });

  it("with the server in both stacks leaves it to the tenant, whom plain Pulumi brings up", async () => {
    const spare = await killedAt("acme", { when: "after", call: "linkSync", path: "hiveforge/acme\\.json$" });
    expect(await world.ok("spares", "drain")).toMatchObject({ deleted: [], spares: [] });
    const config = { "hiveforge:tenant": world.tenant({ name: "acme", servers: [LINODE] }) };
    writeFileSync(join(world.folder, "Pulumi.acme.yaml"), JSON.stringify({ config }));
    await world.pulumi(["up", "--stack", "acme", "--yes", "--skip-preview"]);
    const tenant = await world.ok("status", "acme");
    expect([tenant.status, idOf(tenant), world.machines.all.size]).toEqual(["ACTIVE", idOf(spare), 1]);
  });

  it("while it removes the spare's stack is finished by the next `up`", async () => {
    const spare = await killedAt("late", { when: "before", call: "rmSync", path: SPARE });
    expect(idOf(await world.ok("up", "late.json"))).toBe(idOf(spare));
    expect([await states(), world.machines.all.size]).toEqual([[], 2]);
  });

  it("and then destroyed leaves only a stack for the drain to remove", async () => {
    await killedAt("gone", { when: "before", call: "rmSync", path: SPARE });
    await destroy("gone");
    expect(await world.ok("spares", "drain")).toMatchObject({ spares: [], error: null });
    expect(world.machines.all.size).toBe(2);
  });
});
