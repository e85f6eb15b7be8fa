import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import type { CloudName } from "../../spec/types";
import type { TenantResult } from "../../tenants/types";
import { TENANT_SCOPES } from "../components/support";
import { OPERATORS, consoleOf, withScopes } from "../support/console";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";

const LARGER: Record<CloudName, string> = { linode: "g6-standard-4", hetzner: "cx43" };

let world: EngineWorld;
let scopes: string[];
beforeEach(async () => {
  world = await startEngineWorld();
  scopes = TENANT_SCOPES;
});
afterEach(() => world.close());

const call = (cloud: CloudName) => consoleOf(cloud, world.env);

async function hiveforge(...args: string[]) {
  const env = { LINODE_TOKEN: withScopes(world.env.LINODE_TOKEN, scopes) };
  const { code, stdout, stderr } = await world.hiveforge([...args, "--json"], env);
  return { code, text: stdout + stderr, result: JSON.parse(stdout) as TenantResult };
}

function attempt(servers: object[], tenant: object = {}, ...flags: string[]) {
  const path = join(world.folder, "tenant.json");
  const spec = { name: "Acme", servers: servers.map((server) => ({ role: "vpn", ...server })), ...tenant };
  writeFileSync(path, JSON.stringify(world.tenant(spec)));
  return hiveforge("up", path, ...flags);
}

async function up(...args: Parameters<typeof attempt>) {
  const { code, text, result } = await attempt(...args);
  expect(code, text).toBe(0);
  return result;
}

const machines = () => [...world.machines.all.values()];

describe.each(["linode", "hetzner"] as const)("a tenant on %s", (cloud) => {
  const look = () => OPERATORS[cloud].look(call(cloud));

  it("keeps what is set in the console through a repair, a new tier and a resize", async () => {
    await up([{ cloud }]);
    await OPERATORS[cloud].setEverything(call(cloud));
    const before = await look();
    await up([{ cloud }], {}, "--repair");
    expect(await look()).toEqual(before);

    if (cloud === "linode") scopes = [...scopes, "volumes:read_only"];
    await up([{ cloud, plan: LARGER[cloud], openPorts: [8443] }], { tier: "pro" });
    expect(await look()).toEqual({ theirs: before.theirs, tiers: before.tiers.map(() => "pro"), plan: LARGER[cloud] });
    expect(machines()).toMatchObject([{ reboots: 1 }]);
  });

  it("keeps a plan from the console if its spec names none, and gets a deleted firewall back", async () => {
    const id = Number((await up([{ cloud }])).servers[0]!.providerId);
    const send = call(cloud);
    if (cloud === "linode") {
      await send("POST", `/linode/instances/${id}/resize`, { type: LARGER.linode });
      await send("DELETE", `/networking/firewalls/${(await send("GET", "/networking/firewalls")).data[0].id}`);
    } else {
      await send("POST", `/servers/${id}/actions/poweroff`);
      await send("POST", `/servers/${id}/actions/change_type`, { server_type: LARGER.hetzner, upgrade_disk: true });
      const path = `/firewalls/${(await send("GET", "/firewalls")).firewalls[0].id}`;
      await send("POST", `${path}/actions/remove_from_resources`, {
        remove_from: [{ type: "server", server: { id } }],
      });
      await send("DELETE", path);
    }
    expect(machines()[0]!.firewall).toBeUndefined();
    await world.pulumi(["refresh", "--stack", "acme", "--yes", "--skip-preview"]);
    await up([{ cloud }]);
    expect((await look()).plan).toBe(LARGER[cloud]);
    expect(machines()[0]!.firewall).toContainEqual(expect.objectContaining({ ports: [[51_820, 51_820]] }));

    const tooSmall = await attempt([{ cloud, plan: { linode: "g6-nanode-1", hetzner: "cx33" }[cloud] }]);
    expect(tooSmall).toMatchObject({ code: 2, text: expect.stringMatching(/disks? (take|has) 160 GB/) });
  });
});

describe("a tenant on Linode", () => {
  it("is started again when a resize fails after the plugin has stopped it", async () => {
    await up([{}]);
    world.faults.add({ service: "linode", method: "POST", path: "/resize$", effect: "fail", status: 400 });
    expect(await attempt([{ plan: LARGER.linode }])).toMatchObject({
      code: 1,
      text: expect.stringContaining("Started vpn"),
    });
    expect((await call("linode")("GET", "/linode/instances")).data).toMatchObject([{ status: "running" }]);
  });

  it("is told the fix, and billed nothing, in an account that allows only Linode Interfaces", async () => {
    await call("linode")("PUT", "/account/settings", { interfaces_for_new_linodes: "linode_only" });
    const { result } = await attempt([{}]);
    expect(result).toMatchObject({ status: "ROLLED_BACK", leftovers: [] });
    expect(result.error!.message).toContain("Interfaces for new Linodes");
    expect((await call("linode")("GET", "/linode/instances")).data).toEqual([]);
  });
});

describe("a tenant on Hetzner", () => {
  const server = { cloud: "hetzner" };
  const protect = (id: unknown, on: boolean) =>
    call("hetzner")("POST", `/servers/${id}/actions/change_protection`, { delete: on, rebuild: on });

  it("keeps its server through a new SSH key, and a later server gets that key and no password", async () => {
    await up([server]);
    const [first] = machines();
    const rotated = await hiveforge("rotate", "acme", "ssh-key");
    expect(rotated.code, rotated.text).toBe(0);
    await up([server, { ...server, label: "west" }]);
    const keysOf = (userData = "") => userData.match(/ssh-ed25519 [\w+/]+/g)!;
    const [kept, later] = machines();
    expect(kept).toBe(first);
    expect(keysOf(later!.userData)).not.toEqual(keysOf(first!.userData));
    expect(later).toMatchObject({ rootPassword: undefined, rootKeys: first!.rootKeys });
    expect(first!.userData).not.toContain(first!.rootKeys[0]);
    expect((await call("hetzner")("GET", "/ssh_keys")).ssh_keys).toHaveLength(1);
  });

  it("ends healthy when a resize goes on after the plugin has stopped waiting for it", async () => {
    await up([server]);
    const asking = world.faults.add({
      service: "hetzner",
      path: "actions\\?status=running",
      effect: "stall",
      seconds: 0,
    });
    vi.spyOn(world.machines, "reboot").mockImplementationOnce(async () => {
      world.faults.add({ service: "hetzner", path: "^/v1/actions", effect: "fail", status: 403, times: 1 });
      await vi.waitUntil(() => world.faults.hits(asking) > 1, 300_000);
    });
    const { code, text } = await attempt([{ ...server, plan: LARGER.hetzner }]);
    expect([code, text]).toEqual([0, expect.stringContaining("Hetzner is still resizing vpn")]);
    const { servers } = await call("hetzner")("GET", "/servers");
    expect(servers).toMatchObject([{ status: "running", server_type: { name: LARGER.hetzner } }]);
  });

  it("is neither destroyed nor replaced, in whole or in part, while the console protects it", async () => {
    const id = (await up([server])).servers[0]!.providerId;
    const records = structuredClone([...world.names.zones.values()]);
    await protect(id, true);
    const refusal = { code: 2, text: expect.stringContaining(`protects this server (id ${id})`) };
    expect(await hiveforge("destroy", "acme", "--yes")).toMatchObject(refusal);
    expect(await attempt([{ ...server, region: "nbg1" }], {}, "--allow-replace", "vpn")).toMatchObject(refusal);
    expect([...world.names.zones.values()]).toEqual(records);
    await protect(id, false);
    expect((await hiveforge("destroy", "acme", "--yes")).result).toMatchObject({ status: "DESTROYED", leftovers: [] });
  });

  it("is named as still billed when a rollback meets that protection", async () => {
    const create = world.machines.create;
    vi.spyOn(world.machines, "create").mockImplementationOnce(async (request) => {
      await protect(request.id.replace("hetzner-", ""), true);
      world.faults.add({ service: "cloudflare", method: "POST", effect: "fail", status: 400 });
      return create(request);
    });
    const { code, result } = await attempt([server]);
    expect(code).toBe(3);
    expect(result.leftovers).toContainEqual(expect.objectContaining({ cloud: "hetzner", kind: "instance" }));
    expect(result.warnings).toContainEqual(
      expect.stringMatching(/instance vpn.*still billed. Turn its protection off/s),
    );
    expect(machines()[0]!.firewall).toBeDefined();
  });
});
