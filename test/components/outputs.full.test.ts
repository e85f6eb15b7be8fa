import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { capture } from "../../core/process";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";
import { leaks, textUnder } from "../support/outside";

const SECRETS = { OWNERS_PASSWORD: "the-owner's-password", FROM_FILE: "a-secret-beside-the-base" };

// Each test carries on from the one before.
describe("a program with Outputs, references and a base file, on the real engine", () => {
  let world: EngineWorld;
  const attempt = (args: string[], settings: object = {}) =>
    capture(["pulumi", ...args, "--non-interactive"], {
      cwd: world.folder,
      env: { ...world.env, ...SECRETS, BUILD: "1", SSH_PORT: `${world.ssh.port}`, ...settings },
    });
  const pulumi = async (args: string[], settings?: object) => {
    const { code, stdout, stderr } = await attempt(args, settings);
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  };
  /** By resource's name, for those of a type. */
  const previewed = async (settings?: object) => {
    const { steps } = JSON.parse(await pulumi(["preview", "--json"], settings));
    const changes = (steps as { op: string; urn: string }[]).filter(({ op }) => op !== "same");
    return (type: RegExp) =>
      changes
        .flatMap(({ op, urn }) => (type.test(urn.split("$").at(-1)!) ? `${op} ${urn.split("::").at(-1)}` : []))
        .sort();
  };
  const resources = async () =>
    JSON.parse(await pulumi(["stack", "export", "--show-secrets"])).deployment.resources as {
      urn: string;
      id: string;
      type: string;
      inputs: object;
    }[];
  const UP = ["up", "--yes", "--skip-preview"];

  beforeAll(async () => {
    world = await startEngineWorld();
    const runtime = { name: "nodejs", options: { typescript: false } };
    const project = { name: "shop", runtime, main: join(__dirname, "outputs-program.js") };
    writeFileSync(join(world.folder, "Pulumi.yaml"), JSON.stringify(project));
    mkdirSync(join(world.folder, "bases"));
    const base = world.tenant({ app: { port: 80, secretEnv: { KEY: { fromFile: "key.txt" } } } });
    writeFileSync(join(world.folder, "bases", "base.json"), JSON.stringify(base));
    writeFileSync(join(world.folder, "bases", "key.txt"), `${SECRETS.FROM_FILE}\n`);
    await pulumi(["stack", "init", "test"]);
  });
  afterAll(() => world?.close());

  it("previews the whole tenant while the values are unknown", async () => {
    const planned = await previewed();
    expect(planned(/Command/)).toEqual(expect.arrayContaining(["create acme-app-services", "create acme-vpn-ready"]));
    expect(planned(/DnsRecord/)).toHaveLength(4);
    expect(world.ssh.connections).toBe(0);
  });

  it("refuses a secret Output in app.env, and a host that is none or IPv6, before any server is made", async () => {
    for (const [args, settings, reason] of [
      [["preview"], { SECRET_IN_ENV: "1" }, "app.env.BUILD: is a secret Output"],
      [UP, { SECRET_IN_ENV: "1" }, "app.env.BUILD: is a secret Output"],
      [UP, { HOST: "root@127.0.0.1" }, "ssh.host: must be an IP address"],
      [UP, { HOST: "::1" }, "ssh.host: is an Output with an IPv6 address"],
    ] as const) {
      const { code, stdout, stderr } = await attempt([...args], settings);
      expect([code === 0, stdout + stderr]).toEqual([false, expect.stringContaining(reason)]);
    }
    expect([world.ssh.connections, world.machines.all.size]).toEqual([0, 0]);
  });

  it("gives the servers the true values, and stores each secret encrypted", async () => {
    const said = await pulumi(UP);
    const { build, servers } = JSON.parse(await pulumi(["stack", "output", "--json"]));
    expect(servers).toMatchObject([{ label: "vpn" }, { label: "app", address: "127.0.0.1" }]);
    const stored = await resources();
    const services = JSON.stringify(
      stored.find(({ urn, type }) => /Command/.test(type) && urn.endsWith("app-services")),
    );
    expect(services).toContain(`registry.example.test/shop:${build}`);
    expect(services).toMatch(new RegExp(`BUILD[^,]{1,20}${build}`));
    expect(JSON.stringify(stored)).not.toMatch(/placeholder-for|placeholder\.invalid/);

    const secrets = Object.values(SECRETS);
    for (const secret of secrets) expect(JSON.stringify(stored)).toContain(secret);
    expect(
      leaks(secrets, { said, backend: textUnder(world.backend), home: textUnder(world.env.HIVEFORGE_HOME) }),
    ).toEqual([]);
    await pulumi(["preview", "--expect-no-changes"]);
  });

  it("previews a new image as just the phases that `up` then runs, and replaces no server", async () => {
    const commands = async () => (await resources()).filter(({ type }) => /Command/.test(type));
    const before = (await commands()).map(({ id }) => id);
    const planned = await previewed({ BUILD: "2" });
    expect(planned(/hcloud|cloudflare/)).toEqual([]);
    await pulumi(UP, { BUILD: "2" });
    const ran = (await commands()).flatMap(({ id, urn }) => (before.includes(id) ? [] : urn.split("::").at(-1)));
    expect(ran).toContain("acme-app-services");
    expect(ran).not.toContain("acme-app-hardening");
    expect(planned(/Command/).filter((step) => step.startsWith("replace "))).toEqual(
      ran.map((name) => `replace ${name}`).sort(),
    );
  });
});
