import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { PLUGINS } from "../../components/plugins";
import { RECORD_TYPE } from "../../components/resource-names";
import type { Plugin } from "../../engine/install/plugins";
import { cloudflareConsole } from "../support/cloudflare";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";
import { PARKED, watchDeletes } from "../support/parking";

// Each test carries on from the one before.
describe("a tenant's domain and plugins, on the real engine", () => {
  let world: EngineWorld;
  let zone: Awaited<ReturnType<ReturnType<typeof cloudflareConsole>["zone"]>>;
  beforeAll(async () => {
    world = await startEngineWorld();
    zone = await cloudflareConsole(world.env).zone("ctfhive.test");
  });
  afterAll(() => world?.close());

  const spec = (server = {}) => world.tenant({ name: "Acme", servers: [{ role: "vpn", cloud: "hetzner", ...server }] });
  const hiveforge = async (command: string, server = {}, ...flags: string[]) => {
    writeFileSync(join(world.folder, "acme.json"), JSON.stringify(spec(server)));
    const { code, stdout, stderr } = await world.hiveforge([command, "acme.json", ...flags]);
    return { code, text: stdout + stderr };
  };
  const plainFailure = (...args: string[]) =>
    world.pulumi([...args, "--stack", "plain"]).then(
      () => "It passed.",
      ({ stdout, stderr }) => stdout + stderr,
    );
  const hide = ({ name, version }: Plugin) => {
    const folder = join(world.env.PULUMI_HOME!, "plugins", `resource-${name}-v${version}`);
    renameSync(folder, join(world.folder, name));
    onTestFinished(() => renameSync(join(world.folder, name), folder));
  };
  const orders = () => world.faults.add({ service: "hetzner", method: "POST", effect: "fail", status: 400 });

  it("orders nothing while a plugin is missing", async () => {
    const settings = { config: { "hiveforge:tenant": { ...spec(), name: "Plain" } } };
    writeFileSync(join(world.folder, "Pulumi.plain.yaml"), JSON.stringify(settings));
    await world.pulumi(["stack", "init", "plain"]);
    hide(PLUGINS.command);
    const fault = orders();
    onTestFinished(() => world.faults.clear());
    const install = `pulumi plugin install resource command ${PLUGINS.command.version}`;
    expect(await hiveforge("up")).toMatchObject({ code: 2, text: expect.stringContaining(install) });
    expect(await plainFailure("up", "--yes", "--skip-preview")).toContain("pulumi-resource-command");
    expect(world.faults.hits(fault)).toBe(0);
  });

  it("orders nothing in a zone that is not active", async () => {
    await zone.set({ status: "pending" });
    const fault = orders();
    onTestFinished(() => world.faults.clear());
    const refusal = "baseDomain: Cloudflare's zone ctfhive.test is pending, not active.";
    for (const command of ["up", "preview"]) {
      expect(await hiveforge(command)).toMatchObject({
        code: 2,
        text: expect.stringContaining("is pending, not active"),
      });
    }
    expect(await plainFailure("preview")).toContain(refusal);
    expect(await plainFailure("up", "--yes", "--skip-preview")).toContain(refusal);
    expect(world.faults.hits(fault)).toBe(0);
    await zone.set({ status: "active", plan: "pro" });
  });

  it("keeps what was set in the console when a record changes, apart from a proxy in front of the VPN", async () => {
    expect(await hiveforge("up")).toMatchObject({ code: 0 });
    const [[v4], [v6]] = [await zone.records("type=A"), await zone.records("type=AAAA")];
    const set = { ttl: 900, tags: ["team:ops"], settings: { ipv6_only: true }, comment: `ticket 12: ${v6.comment}` };
    await zone.edit(v6, set);
    const untouched = await zone.edit(v4, set);
    expect(await hiveforge("preview")).toMatchObject({ code: 0, text: expect.not.stringContaining("record") });

    expect(await hiveforge("up", { region: "hel1" }, "--allow-replace", "vpn")).toMatchObject({ code: 0 });
    const [moved] = await zone.records("type=AAAA");
    expect(moved).toMatchObject({ ...set, id: v6.id });
    expect(moved.content).not.toBe(v6.content);
    expect(await zone.records("type=A")).toEqual([{ ...untouched, modified_on: expect.any(String) }]);

    await zone.edit(v4, { proxied: true, comment: "mine" });
    await zone.edit(v6, { ttl: 1800, tags: [] });
    expect(await hiveforge("up", { region: "hel1" }, "--repair")).toMatchObject({ code: 0 });
    expect(await zone.records()).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ id: v4.id, proxied: false, tags: set.tags, comment: `mine ${v4.comment}` }),
        expect.objectContaining({ ...set, id: v6.id, ttl: 1800, tags: [] }),
      ]),
    );
  });

  it("parks a name before its server is deleted, and until it has another", async () => {
    const { atDelete, contents } = watchDeletes(world);
    const fault = world.faults.add({
      service: "hetzner",
      method: "POST",
      path: "/servers$",
      effect: "fail",
      status: 400,
    });
    expect(await hiveforge("up", { region: "nbg1" }, "--allow-replace", "vpn")).toMatchObject({ code: 1 });
    world.faults.clear(fault);
    expect([world.machines.all.size, atDelete, contents()]).toEqual([0, [PARKED], PARKED]);

    expect(await hiveforge("up", { region: "nbg1" }, "--allow-replace", "vpn")).toMatchObject({ code: 0 });
    expect(contents()).toEqual(["127.0.0.1", [...world.machines.all.values()][0]!.ipv6]);
  });

  it("destroys a tenant whose zone has moved and whose records are stored with no id, and says once why a delete failed", async () => {
    await zone.set({ status: "moved" });
    // As the lab of 0.1.0 stored its records.
    const stack = JSON.parse((await world.pulumi(["stack", "export", "--stack", "acme"])).stdout);
    for (const { type, outputs } of stack.deployment.resources) {
      if (type === RECORD_TYPE)
        for (const key of Object.keys(outputs)) if (/^(id$|__)/.test(key)) Reflect.deleteProperty(outputs, key);
    }
    writeFileSync(join(world.folder, "old.json"), JSON.stringify(stack));
    await world.pulumi(["stack", "import", "--stack", "acme", "--file", "old.json"]);
    const [{ id }] = await zone.records("type=A");
    world.faults.add({ service: "cloudflare", method: "DELETE", path: id, effect: "fail", status: 400 });
    const failed = await world.hiveforge(["destroy", "acme", "--yes", "--json"]);
    world.faults.clear();
    const { warnings } = JSON.parse(failed.stdout);
    expect(warnings).toEqual([
      `cloudflare record vpn-A: DELETE /zones/${zone.id}/dns_records/${id} answered 400: The lab was told to fail this request (code 9207)`,
    ]);
    expect(world.machines.all.size).toBe(1);
    expect(await world.hiveforge(["destroy", "acme", "--yes"])).toMatchObject({ code: 0 });
    expect([await zone.records(), world.machines.all.size]).toEqual([[], 0]);
  });
});
