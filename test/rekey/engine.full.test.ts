import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { capture, start } from "../../core/process";
import { waitFor } from "../../core/retry";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";
import { describePostgres } from "../support/postgres";
import { filesUnder } from "../support/secrets";
import { CHECKOUT, HIVEFORGE, scratch } from "../support/tenants";
import { NEW, openedBy, put, saltsIn } from "./support";

const VPN = { servers: [{ role: "vpn" }] };
type Query = (text: string) => Promise<{ key: string; data: { data: string } }[]>;

/** Each test carries on from the one before. */
function define(newDatabase?: () => Promise<{ url: string; query: Query }>) {
  let world: EngineWorld;
  let query: Query | undefined;
  let old: string;
  let before: Record<string, string>;
  const own = scratch();

  async function stored() {
    if (!query) return filesUnder(world.backend);
    const rows = await query("SELECT key, data FROM hiveforge.pulumi_state");
    return Object.fromEntries(rows.map(({ key, data }) => [key, Buffer.from(data.data, "base64").toString()]));
  }
  async function hiveforge(...args: string[]) {
    const { code, stdout, stderr } = await world.hiveforge([...args, "--json"]);
    expect(code, stdout + stderr).toBe(0);
    return JSON.parse(stdout);
  }
  /** A database gives its settings only to a machine with its passphrase, so they are asked for once. */
  let settings: string;
  const pulumi = (script: string, env = {}, cwd = world.folder) =>
    capture(["/bin/sh", "-ec", `${settings}${script}`], {
      env: { ...world.env, PULUMI_SKIP_CONFIRMATIONS: "true", ...env },
      cwd,
    });
  async function printed(...args: Parameters<typeof pulumi>) {
    const { code, stdout, stderr } = await pulumi(...args);
    expect(code, stdout + stderr).toBe(0);
    return stdout.trim();
  }
  const spec = (name: string, more = {}) =>
    put(join(world.folder, `${name}.json`), JSON.stringify(world.tenant({ name, ...VPN, ...more })));
  const config = (name: string) =>
    put(
      join(world.folder, `Pulumi.${name}.yaml`),
      JSON.stringify({ config: { "hiveforge:tenant": world.tenant({ name, ...VPN }) } }),
    );

  beforeAll(async () => {
    world = await startEngineWorld();
    old = world.env.PULUMI_CONFIG_PASSPHRASE;
    const database = await newDatabase?.();
    query = database?.query;
    if (database) Object.assign(world.env, { HIVEFORGE_DATABASE_URL: database.url });
    await hiveforge("rollout", spec("one"), "--yes", "--watch", "0");
    settings = (await world.hiveforge(["env"])).stdout;
    config("plain");
    await printed("pulumi stack init plain; pulumi config set --secret other:word hidden; pulumi up --skip-preview");

    const runtime = { name: "nodejs", options: { typescript: false } };
    put(join(own, "Pulumi.yaml"), JSON.stringify({ name: "own", runtime }));
    const sdk = JSON.stringify(join(CHECKOUT, "node_modules", "@pulumi", "pulumi"));
    put(join(own, "index.js"), `exports.word = new (require(${sdk}).Config)().requireSecret("word");`);
    await printed(`ln -s ${CHECKOUT}/node_modules .`, {}, own);
    const make = (name: string) =>
      `pulumi stack init ${name}; pulumi config set --secret word ${name}; pulumi up --skip-preview`;
    await printed(make("dev"), {}, own);
    await printed(make("apart"), { PULUMI_CONFIG_PASSPHRASE: "its own" }, own);
    before = await stored();
  });
  afterAll(() => world?.close());

  it("waits for a run in hand, holds a new one back, and leaves nothing that the old passphrase opens", async () => {
    const stall = world.faults.add({
      service: "linode",
      method: "POST",
      path: "/linode/instances$",
      effect: "stall",
      seconds: 45,
    });
    const racing = hiveforge("up", spec("two"));
    await waitFor("the create", 600, () => world.faults.hits(stall) > 0);
    const file = put(join(scratch(), "new"), NEW);
    const command = start([...HIVEFORGE, "rekey", "--new-passphrase-file", file, "--json"], {
      env: world.env,
      cwd: world.folder,
    });
    const rekeying = command.output();
    let said = "";
    command.process.stderr!.on("data", (text) => (said += text));
    await waitFor("the rekey to wait", 600, () => said.includes("two is in use") || command.process.exitCode !== null);
    expect((await world.hiveforge(["destroy", "one", "--yes"])).stderr).toContain("The passphrase is being changed by");

    expect(await racing).toMatchObject({ status: "ACTIVE" });
    const { code, stdout, stderr } = await rekeying;
    expect(code, stderr).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({
      ...{ stacks: 5, passphraseFile: null, skipped: ["organization/own/apart"] },
      configFiles: [join(world.folder, "Pulumi.plain.yaml")],
    });
    expect(stdout + stderr).not.toContain(NEW);
    const after = await stored();
    expect(openedBy(old, after, saltsIn(before))).toEqual({});
    const history = Object.entries(openedBy(old, before)).filter(([name]) => /history|backups/.test(name));
    expect(history.length).toBeGreaterThan(6);
    expect(openedBy(NEW, after)).toMatchObject(Object.fromEntries(history));
  });

  it("refuses a machine that has only the old passphrase, also under plain Pulumi", async () => {
    const [tenants, instances] = [Object.keys(await stored()), world.machines.all.size];
    for (const name of ["one", "three"]) {
      const refused = await world.hiveforge(["up", spec(name)]);
      expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining("This is a former passphrase")]);
    }
    expect((await pulumi("pulumi up --skip-preview --stack plain")).stderr).toContain("incorrect passphrase");
    expect(Object.keys(await stored()).sort()).toEqual(tenants.sort());

    config("late");
    const late = await pulumi("pulumi stack init late; pulumi up --skip-preview");
    expect(late.stdout + late.stderr).toContain("This is a former passphrase");
    expect(world.machines.all.size).toBe(instances);
    await printed("pulumi stack rm --force late");
  });

  it("changes nothing in an unchanged `up`, with the command or plain Pulumi, and is in each log", async () => {
    world.env.PULUMI_CONFIG_PASSPHRASE = NEW;
    const { servers } = await hiveforge("up", spec("two"));
    expect(new Set(servers[0].phases.map(({ status }: { status: string }) => status))).toEqual(new Set(["unchanged"]));
    await printed("pulumi up --stack plain --skip-preview --expect-no-changes");
    expect(await printed("pulumi stack history --stack plain --json --show-secrets")).toContain('"hidden"');
    for (const slug of ["one", "two", "plain"]) {
      expect(await hiveforge("audit", "verify", slug)).toMatchObject({ verdict: "intact" });
      const { stdout } = await world.hiveforge(["audit", "show", slug, "--json"]);
      expect(stdout.match(/"operation": ?"rekey"/g), slug).toHaveLength(1);
    }
  });

  it("converts another project's config file later, and leaves a stack with its own passphrase alone", async () => {
    const apart = readFileSync(join(own, "Pulumi.apart.yaml"), "utf8");
    expect(await hiveforge("rekey", "--finish", "--config", own)).toMatchObject({
      configFiles: [join(own, "Pulumi.dev.yaml")],
    });
    await printed("pulumi up --stack dev --skip-preview --expect-no-changes", {}, own);
    expect(await printed("pulumi stack output word --show-secrets --stack dev", {}, own)).toBe("dev");
    expect(readFileSync(join(own, "Pulumi.apart.yaml"), "utf8")).toBe(apart);
    const env = { PULUMI_CONFIG_PASSPHRASE: "its own" };
    expect(await printed("pulumi stack output word --show-secrets --stack apart", env, own)).toBe("apart");
  });

  it("keeps a rollout's specs, and gives a new stack the common salt", async () => {
    await hiveforge("rollout", "revert", "--yes");
    await hiveforge("up", spec("three"));
    const tenants = Object.entries(await stored()).filter(([name]) => /stacks\/hiveforge\/\w+\.json$/.test(name));
    expect([tenants.length, saltsIn(Object.fromEntries(tenants)).length]).toEqual([4, 1]);
  });
}

describe("a rekey of files", () => define());
describePostgres("a rekey of PostgreSQL", define);
