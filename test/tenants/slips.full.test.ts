import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { contentsOf } from "../../engine/checkpoint";
import { TenantState } from "../../tenants/stack/state";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";

const ONE = { role: "vpn", label: "one" };
const TWO = { role: "vpn", label: "two", cloud: "hetzner" };

// Each test carries on from the one before.
describe("a slip on a tenant that exists", () => {
  let world: EngineWorld;
  let machines: string[];
  const spec = (servers: object[], rest = {}) => world.tenant({ name: "Acme", tier: "pro", servers, ...rest });
  const up = async (args: string[], tenant?: object) => {
    const file = join(world.folder, "tenant.json");
    if (tenant) writeFileSync(file, JSON.stringify(tenant));
    const { code, stdout, stderr } = await world.hiveforge(["up", ...(tenant ? [file] : []), ...args, "--json"]);
    return { code, stderr, ...JSON.parse(stdout) };
  };
  const plainPreview = async (tenant: object) => {
    await world.pulumi(["config", "set", "--plaintext", "--stack", "acme", "hiveforge:tenant", JSON.stringify(tenant)]);
    const { stdout, stderr } = await world.pulumi(["preview", "--diff", "--stack", "acme"]).catch((error) => error);
    return stdout + stderr;
  };
  const linode = async () => {
    const headers = { authorization: `Bearer ${world.env.LINODE_TOKEN}` };
    return (await (await fetch(`${world.env.LINODE_URL}/v4/linode/instances`, { headers })).json()).data;
  };

  beforeAll(async () => {
    world = await startEngineWorld();
    const named = { ...ONE, region: "eu-west", plan: "g6-standard-1", image: "linode/debian12" };
    expect(await up([], spec([named, TWO]))).toMatchObject({ code: 0, servers: [{ probes: [{ ok: true }] }, {}] });
    await world.pulumi(["config", "refresh", "--force", "--stack", "acme"]);
    machines = [...world.machines.all.keys()];
  });
  afterAll(() => world?.close());

  it("changes no server when the spec stops naming its region, plan and image, and shows no probe that did not run", async () => {
    expect(await plainPreview(spec([ONE, TWO]))).not.toMatch(/Instance: \((replace|update)\)|error/);
    expect(await up([], spec([ONE, TWO]))).toMatchObject({ code: 0, servers: [{ probes: [] }, { probes: [] }] });
    expect(await linode()).toMatchObject([{ region: "eu-west", type: "g6-standard-1", image: "linode/debian12" }]);
  });

  it("changes the stored spec by flags alone, and keeps the rest of it", async () => {
    const result = await up(["--slug", "acme", "--tier", "solo"]);
    expect(result, result.stderr).toMatchObject({ code: 0, name: "Acme" });
    expect(result.servers).toMatchObject(["one", "two"].map((label) => ({ label, sshPort: world.ssh.port })));
    expect((await linode())[0].tags).toContain("tier-solo");
    expect([...world.machines.all.keys()]).toEqual(machines);
  });

  it.each([
    ["--destroy", ["--destroy"], [ONE, TWO], {}],
    ["servers[two]", [], [ONE], {}],
    ["expiresAt", [], [ONE, TWO], { expiresAt: "2020-01-01" }],
  ])("is refused for %s, before any change", async (path, flags, servers, rest) => {
    expect(await up(flags, spec(servers, rest))).toMatchObject({ code: 2, problems: [{ path }] });
    expect([...world.machines.all.keys()]).toEqual(machines);
    expect((await linode())[0].tags).toContain("tier-solo");
  });

  it("does not bring back a generated registry password that the spec had replaced", async () => {
    const generated = async () => {
      const { stdout } = await world.pulumi(["stack", "export", "--show-secrets", "--stack", "acme"]);
      return new TenantState(contentsOf(JSON.parse(stdout))).keyring!.secrets.registryPassword;
    };
    const first = await generated();
    expect((await up([], spec([ONE, TWO], { registryPassword: "in place of a leaked one" }))).code).toBe(0);
    expect((await up([], spec([ONE, TWO]))).code).toBe(0);
    expect([first, "in place of a leaked one"]).not.toContain(await generated());
  });

  it("refuses, under plain Pulumi too, a replacement that the cloud could not make", async () => {
    await world.pulumi(["config", "set", "--stack", "acme", "hiveforge:allowReplace", "one"]);
    expect(await plainPreview(spec([{ ...ONE, region: "us-nowhere" }, TWO]))).toContain('no region "us-nowhere"');
  });

  it("drops a server only when it is named, under plain Pulumi too", async () => {
    expect(await plainPreview(spec([ONE]))).toContain("Leaving it out of the spec would delete the server");
    expect(await up(["--allow-replace", "two"], spec([ONE]))).toMatchObject({ code: 0, servers: [{ label: "one" }] });
    expect(world.machines.all.size).toBe(1);
  });

  it("does not take a server for a stray after a refresh has dropped it from the stack", async () => {
    const path = { service: "linode", method: "GET", path: "/linode/instances/\\d+$" } as const;
    const fault = world.faults.add({ ...path, effect: "fail", status: 404 });
    await world.pulumi(["refresh", "--yes", "--skip-preview", "--stack", "acme"]);
    world.faults.clear(fault);
    expect(await up([], spec([ONE]))).toMatchObject({
      code: 2,
      error: { message: expect.stringContaining("stack no longer does") },
    });
    expect(world.machines.all.size).toBe(1);
  });
});
