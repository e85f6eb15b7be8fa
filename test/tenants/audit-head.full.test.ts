import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";
import { CHECKOUT } from "../support/tenants";

const vpn = (name: string) => ({ name, servers: [{ role: "vpn" }] });
const advice = (slug: string) => expect.stringContaining(`hiveforge audit restart ${slug}`);

describe("a lost audit log, on the engine", () => {
  let world: EngineWorld;
  const json = async (args: string[], env = {}) => {
    const { code, stdout, stderr } = await world.hiveforge([...args, "--json"], env);
    return { code, stderr, ...JSON.parse(stdout) };
  };
  const logOf = (slug: string) => join(world.env.HIVEFORGE_HOME, "audit", `${slug}.jsonl`);
  const copy = (from: string, to: string) => ["", ".checkpoint"].forEach((end) => cpSync(from + end, to + end));

  beforeAll(async () => void (world = await startEngineWorld()));
  afterAll(() => world?.close());

  it("stops a user's own program of two tenants, which goes on after a restart of the second's log", async () => {
    const { folder, pulumi } = world;
    mkdirSync(join(folder, "node_modules"));
    symlinkSync(CHECKOUT, join(folder, "node_modules", "hiveforge"));
    symlinkSync(join(CHECKOUT, "node_modules", "@pulumi"), join(folder, "node_modules", "@pulumi"));
    const tenants = ["first", "second"].map(
      (name) => `exports.${name} = new Tenant("${name}", ${JSON.stringify(world.tenant(vpn(name)))}).audit;`,
    );
    writeFileSync(join(folder, "main.js"), `const { Tenant } = require("hiveforge"); ${tenants.join("")}`);
    const runtime = { name: "nodejs", options: { typescript: false } };
    writeFileSync(join(folder, "Pulumi.yaml"), JSON.stringify({ name: "shop", runtime, main: "main.js" }));
    await pulumi(["stack", "init", "production"]);
    const up = () => pulumi(["up", "--yes", "--skip-preview", "--stack", "production"]);
    await up();

    // Only the saved head knows of the record that is cut off.
    const older = join(folder, "older.jsonl");
    copy(logOf("second"), older);
    expect((await world.hiveforge(["vpn", "list", "second"])).code).toBe(0);
    const head = JSON.parse(readFileSync(`${logOf("second")}.checkpoint`, "utf8")).head;
    copy(older, logOf("second"));
    expect(await json(["status", "second"])).toMatchObject({ slug: "second", audit: { verdict: "truncated" } });
    await expect(up()).rejects.toMatchObject({ stdout: advice("second") });

    const restarted = await json(["audit", "restart", "second", "--yes", "--reason", "disk"], {
      HIVEFORGE_ACTOR: "ops",
    });
    expect(restarted).toMatchObject({ code: 0, verdict: "restarted", records: 1, stackHead: 0 });
    expect(readFileSync(restarted.kept, "utf8")).toBe(readFileSync(older, "utf8"));
    const record = JSON.parse(readFileSync(logOf("second"), "utf8"));
    expect(record).toMatchObject({ kind: "restart", actor: "ops", reason: "disk", last_head: head });
    await up();
    const outputs = JSON.parse((await pulumi(["stack", "output", "--json", "--stack", "production"])).stdout);
    expect(outputs.second).toMatchObject({ seq: 0, sig: record.sig });
    const listed = JSON.parse((await world.hiveforge(["status", "--json"])).stdout);
    expect(listed).toMatchObject([
      { slug: "first", status: "ACTIVE", audit: { ok: true, verdict: "intact" } },
      { slug: "second", status: "ACTIVE", audit: { ok: true, verdict: "restarted" } },
    ]);
    copy(older, logOf("second"));
    expect((await json(["audit", "verify", "second"])).verdict).toBe("replaced");
  });

  it("or its key is restarted again after an interruption, and that begins no second chain", async () => {
    rmSync(join(world.env.HIVEFORGE_HOME, "audit.key"));
    expect(await world.hiveforge(["vpn", "list", "first"])).toMatchObject({ code: 1, stderr: advice("first") });
    const stack = join(world.backend, ".pulumi", "stacks", "shop", "production.json");
    const before = readFileSync(stack);
    const { kept } = await json(["audit", "restart", "first", "--yes"]);
    writeFileSync(stack, before);
    expect(await json(["audit", "restart", "first", "--yes"])).toMatchObject({ code: 0, verdict: "restarted", kept });
    expect((await world.hiveforge(["vpn", "list", "first"])).code).toBe(0);
  });
});
