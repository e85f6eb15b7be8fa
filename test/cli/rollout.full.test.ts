import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { waitFor } from "../../core/retry";
import { FakeExecutor, type Rollout, rollOut } from "../../library";
import { withSession } from "../../tenants/shared/session";
import { readStoredInput } from "../../tenants/shared/stored-spec";
import { newVpnKeys } from "../../tenants/vpn/client-config";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";
import { describeLab, hostEnv } from "../support/lab";
import { describePostgres } from "../support/postgres";
import { versionAt } from "../support/releases";
import { destroy, healthy, hiveforgeJson, onGuest, specFile } from "../support/tenants";
import { trafficApp } from "../support/traffic";
import { MAIN, workspace } from "./support";

const SECRET = "a-secret-of-the-customer";
const KEYS = { PULUMI_CONFIG_PASSPHRASE: "the stacks' passphrase", HIVEFORGE_AUDIT_KEY: "k".repeat(64) };
const outcomesOf = ({ state, tenants }: Rollout) => [
  state,
  ...tenants.map(({ slug, outcome }) => `${slug} ${outcome}`),
];

/** The command as a process, once it has printed `awaited`. */
async function started(args: string[], env: Record<string, string | undefined>, awaited: string) {
  const child = spawn(process.execPath, [MAIN, "rollout", ...args], { env });
  let printed = "";
  child.stderr.on("data", (text) => (printed += text));
  const ended = once(child, "exit").then(([code]) => code as number | null);
  await waitFor(awaited, 600, () => printed.includes(awaited) || child.exitCode !== null);
  expect(printed).toContain(awaited);
  return { ended, signal: (name: NodeJS.Signals) => (child.kill(name), ended) };
}

function rehearsal(settings: Record<string, string> = {}) {
  const { run, write, env, home } = workspace(settings);
  const files = ["a", "b", "c"].map((name) =>
    write(
      `${name}.json`,
      JSON.stringify({ name, baseDomain: "a.test", serverSecret: SECRET, servers: [{ role: "vpn" }] }),
    ),
  );
  const rollout = async (...args: string[]) => {
    const { code, out, err } = await run(["rollout", ...args, "--dry-run", "--json"]);
    return { code, err, result: JSON.parse(out) };
  };
  return { run, write, env, home, files, rollout };
}

describe("a rollout in a dry run", () => {
  it("stops at a failed canary, resumes and reverts, and stores no secret in the clear", async () => {
    const { env, home, files, rollout } = rehearsal();
    const stopped = await rollOut({ files }, { env, executor: new FakeExecutor({ failOn: ["ufw"] }) });
    expect(outcomesOf(stopped)).toEqual(["stopped", "a failed", "b pending", "c pending"]);
    const stored = readdirSync(join(home, "rollouts")).filter((name) => name.endsWith(".json"));
    expect(stored).toHaveLength(2);
    for (const name of stored) expect(readFileSync(join(home, "rollouts", name), "utf8")).not.toContain(SECRET);

    expect(outcomesOf((await rollout("resume")).result)).toEqual(["done", "a ok", "b ok", "c ok"]);
    expect((await rollout("resume")).code).toBe(2);
    expect(await rollout("revert", stopped.id)).toMatchObject({ code: 0, result: { state: "reverted" } });
  });

  it("refuses bad input whole, and asks before a live one", async () => {
    const { run, write, files, rollout } = rehearsal();
    const refused = await rollout(
      ...files,
      write("bad.yaml", "name: Bad\n"),
      write("twin.yaml", "name: a\nbaseDomain: a.test\n"),
    );
    expect(refused).toMatchObject({ code: 2, err: expect.stringMatching(/bad\.yaml: baseDomain[^]*twin\.yaml: slug/) });
    expect((await rollout(...files, "--except", "d")).err).toContain('"d" is not among the tenants');
    expect((await rollout("resume", "--except", "a")).err).toContain("is for a new rollout");
    expect((await run(["rollout", ...files])).err).toContain("--yes: is needed");
    expect((await rollout("list")).result).toEqual({ rollouts: [], holds: [] });
  });
});

describePostgres("a rollout that is kept in PostgreSQL", (newDatabase) => {
  it("runs alone, outlasts a kill, and is cancelled from another machine", async () => {
    const settings = { ...KEYS, HIVEFORGE_DATABASE_URL: (await newDatabase()).url };
    const [{ env, files }, other] = [rehearsal(settings), rehearsal(settings)];
    const first = await started([...files, "--dry-run", "--watch", "20s"], env, "Watching a");
    expect(await other.rollout(...other.files)).toMatchObject({
      code: 1,
      err: expect.stringContaining("being run by"),
    });
    await first.signal("SIGKILL");
    await waitFor("it to show as stopped", 30, async () => (await other.rollout("status")).result.state === "stopped");

    const second = await started(["resume", "--dry-run"], other.env, "Watching a");
    expect((await other.rollout("cancel")).code).toBe(0);
    expect(await second.ended).toBe(1);
    expect(outcomesOf((await other.rollout("status")).result)).toEqual(["cancelled", "a ok", "b skipped", "c skipped"]);
  });
});

describe("a rollout on the engine", () => {
  let world: EngineWorld;
  beforeAll(async () => void (world = await startEngineWorld()));
  afterAll(() => world.close());

  const file = (name: string, tier: string) => {
    const path = join(world.folder, `${name}-${tier}.json`);
    writeFileSync(path, JSON.stringify(world.tenant({ name, tier, serverSecret: SECRET, servers: [{ role: "vpn" }] })));
    return path;
  };
  const rollout = async (...args: string[]) => {
    const { code, stdout, stderr } = await world.hiveforge(["rollout", ...args, "--json"]);
    return { code, stderr, result: JSON.parse(stdout) };
  };
  const tierOf = async (slug: string) => (await readStoredInput(slug, { env: world.env }))?.tier;

  it("creates, holds, survives a kill, keeps an edit made meanwhile, and reverts", { timeout: 2_400_000 }, async () => {
    const created = await rollout(file("a", "solo"), file("b", "solo"), "--yes", "--watch", "0");
    expect(outcomesOf(created.result), created.stderr).toEqual(["done", "a ok", "b ok"]);

    expect((await rollout("hold", "nobody", "--reason", "Finals")).code).toBe(2);
    await rollout("hold", "b", "--reason", "Finals", "--for", "8h");
    expect((await rollout("--all", "--preview")).result.tenants).toMatchObject([
      { slug: "a", outcome: "skipped", message: "Nothing would change." },
      { slug: "b", outcome: "skipped", message: expect.stringContaining("Finals") },
    ]);
    await rollout("release", "b");
    const unasked = await workspace(world.env as Record<string, string>).run(["rollout", "--all", "--reboot"], {
      typed: "no\n",
    });
    expect(unasked).toMatchObject({
      code: 2,
      err: expect.stringMatching(/a canary\nb wave 1[^]*Type yes[^]*Nothing was changed/),
    });

    const args = [file("a", "pro"), file("b", "pro"), "--yes", "--watch", "0"];
    const first = await started(args, world.env, "a vpn: healthcheck started");
    await first.signal("SIGKILL");
    expect((await world.hiveforge(["up", file("b", "standard")])).code).toBe(0);
    const resumed = await rollout("resume");
    expect(outcomesOf(resumed.result), resumed.stderr).toEqual(["done", "a ok", "b skipped"]);
    expect(resumed.result.tenants[0].changes).toContain('tier: "solo" -> "pro"');
    expect([await tierOf("a"), await tierOf("b")]).toEqual(["pro", "standard"]);

    const reverted = await rollout("revert");
    expect(outcomesOf(reverted.result), reverted.stderr).toEqual(["reverted", "a reverted", "b skipped"]);
    expect([await tierOf("a"), await tierOf("b")]).toEqual(["solo", "standard"]);
    expect(reverted.result.tenants[0].changes).toEqual(expect.arrayContaining(['tier: "pro" -> "solo"']));
  });

  it("rotates, survives a kill, and names who still has old secrets", { timeout: 2_400_000 }, async () => {
    const slugs = ["one", "asleep", "held"];
    const files = slugs.map((slug) => file(slug, "solo"));
    expect((await rollout(...files, "--yes", "--watch", "0")).code).toBe(0);
    await rollout("hold", "held", "--reason", "Finals");
    world.ssh.reportsEachStep = true;
    expect((await world.hiveforge(["suspend", "asleep"])).code).toBe(0);
    const stateOf = async (slug: string) =>
      (await withSession({ env: world.env }, ({ stacks }) => stacks.state(slug)))!;
    const before = await Promise.all(slugs.map(stateOf));

    world.ssh.facts.vpnPublicKey = newVpnKeys().publicKey;
    const first = await started(
      [...files, "--rotate", "all", "--yes", "--watch", "0"],
      world.env,
      "one vpn: hardening started",
    );
    await first.signal("SIGKILL");
    // The server may accept either key now.
    expect((await stateOf("one")).retiredKeys).toEqual([before[0]!.keyring!.sshKey]);
    expect((await rollout("revert")).stderr).toContain("cannot be reverted");

    const { code, stderr } = await world.hiveforge(["rollout", "resume"]);
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/Still have old secrets\n +held +hiveforge rotate held ssh-key vpn-key/),
    ]);
    const { result } = await rollout("status");
    expect(outcomesOf(result)).toEqual(["done", "one ok", "asleep ok", "held skipped"]);
    expect(result.error).toBe("Old secrets still work on held.");
    const after = await Promise.all(slugs.map(stateOf));
    expect(after.map(({ seed }, index) => seed === before[index]!.seed)).toEqual([false, false, true]);
    expect(after[1]).toMatchObject({ retiredKeys: [], suspendedAt: expect.any(String) });
    expect(after[1]!.keyring!.retiredVpnKeys).toEqual([world.ssh.facts.vpnPublicKey]);
    // Nothing uses it yet, but a later role would.
    expect(after[0]!.keyring!.secrets.registryPassword).not.toBe(before[0]!.keyring!.secrets.registryPassword);
  });
});

describeLab("a rollout on a guest", () => {
  const spec = (APP_VERSION: string) => ({
    ...{ name: "Watched", servers: [{ role: "app" }], wallClockCapSeconds: 900 },
    app: { compose: { services: { web: trafficApp({ APP_VERSION }) } } },
  });
  afterAll(() => destroy("watched"));

  it("stops when the site dies during the watch, and then reverts and reboots", async () => {
    const { servers } = await healthy(spec("1"));
    const file = specFile(spec("2"));
    const watching = await started([file, "--lab", "--yes", "--watch", "10m"], hostEnv(), "Watching watched");
    expect(await versionAt("watched")).toBe("2");
    await onGuest(servers[0]!.address!, "docker ps -q | xargs docker kill");
    expect(await watching.ended).toBe(1);
    expect((await hiveforgeJson<Rollout>(["rollout", "status"])).result.error).toMatch(/canary watched failed. https:/);

    for (const args of [["revert"], [file, "--reboot", "--yes", "--watch", "3s"]]) {
      const { code, result, stderr } = await hiveforgeJson<Rollout>(["rollout", ...args]);
      expect([code, result.tenants[0]!.message, await versionAt("watched")], stderr).toEqual([0, null, "1"]);
    }
  });
});
