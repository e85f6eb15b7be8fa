import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { installPackages } from "../../lab/system/packages";
import { lockTenant } from "../../state/tenant-lock";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";
import { type Client, SETTINGS, launch } from "./support";

const VPN = { servers: [{ role: "vpn" }] };
const QUIET = ["--watch-seconds", "0", "--check-hours", "0", "--backup-hours", "0"];

describe("tenants that the command and plain Pulumi make", () => {
  let world: EngineWorld;
  let service: Awaited<ReturnType<typeof launch>>;
  let api: Client;

  async function command(...args: string[]) {
    const { code, stdout, stderr } = await world.hiveforge(args);
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  }
  function up(spec: object) {
    writeFileSync(join(world.folder, "tenant.json"), JSON.stringify(world.tenant({ ...VPN, ...spec })));
    return command("up", "tenant.json");
  }
  const stored = async (slug: string) => JSON.parse(await command("status", slug, "--json"));

  beforeAll(async () => {
    await installPackages(["restic"], process.env, console.log);
    world = await startEngineWorld();
    const env = { ...world.env, HIVEFORGE_API_TOKEN: SETTINGS.HIVEFORGE_API_TOKEN };
    service = await launch(["serve", "--port", "0", ...QUIET], env);
    ({ api } = service);
    await Promise.all([up({ name: "One" }), world.plainUp("staging", { name: "Two", ...VPN })]);
  });
  afterAll(async () => {
    await service?.signal("SIGTERM");
    await world?.close();
  });

  it("are listed with their status, servers, cost and spec", async () => {
    for (const slug of ["one", "two"]) {
      expect(await api.until(slug, ({ status }) => status === "ACTIVE")).toMatchObject({
        ...{ managed: false, job: null, monthlyCost: { complete: true } },
        servers: [{ role: "vpn", address: "127.0.0.1" }],
      });
    }
    expect(await api.get("/tenants/two")).toMatchObject({ name: "Two", sshPort: world.ssh.port });
  });

  it("are not ordered, destroyed or suspended before they are taken over", async () => {
    const sent = [
      api.send("POST", "/tenants", await api.get("/tenants/one")),
      api.send("DELETE", "/tenants/one"),
      api.send("POST", "/tenants/one/suspend"),
    ];
    expect((await Promise.all(sent)).map(({ status }) => status)).toEqual([409, 409, 409]);
  });

  it("are taken over with no run, or by an edit", async () => {
    const runs = await api.runs("one");
    expect((await api.send("POST", "/tenants/one/adopt")).body).toMatchObject({ managed: true, job: null });
    expect(await api.runs("one")).toBe(runs);
    await api.send("PATCH", "/tenants/two", { expiresAt: "2041-01-01" });
    expect(await api.settled("two")).toMatchObject({ status: "ACTIVE", managed: true, error: null });
    expect(await stored("two")).toMatchObject({ stack: "staging", expiresAt: "2041-01-01T00:00:00.000Z" });
  });

  it("show an edit by the command, which a stale PUT does not undo", async () => {
    const { headers, body } = await api.send("GET", "/tenants/one");
    await up({ name: "One", expiresAt: "2042-01-01" });
    expect((await api.send("PUT", "/tenants/one", body, { "if-match": headers.get("etag")! })).status).toBe(412);
    expect((await api.send("PUT", "/tenants/one", body)).status).toBe(428);
    expect((await api.status("one")).expiresAt).toBe("2042-01-01T00:00:00.000Z");
  });

  it("take a PATCH on top of an edit that the command has just made", async () => {
    await up({ name: "One", expiresAt: "2043-01-01" });
    await api.send("PATCH", "/tenants/one", { name: "Uno" });
    const expiresAt = "2043-01-01T00:00:00.000Z";
    expect(await api.settled("one")).toMatchObject({ status: "ACTIVE", error: null, name: "Uno", expiresAt });
    expect(await stored("one")).toMatchObject({ name: "Uno", expiresAt });
  });

  it("refuse a file that would undo an edit through the API, until it has that edit or overwrites it", async () => {
    await api.send("PATCH", "/tenants/two", { protect: true });
    await api.settled("two");
    writeFileSync(join(world.folder, "two.json"), JSON.stringify(world.tenant({ ...VPN, name: "Two" })));
    const { code, stderr } = await world.hiveforge(["up", "two.json"]);
    expect([code, ...[...stderr.matchAll(/(\w+): was changed through the API/g)].map(([, key]) => key)]).toEqual([
      2,
      "expiresAt",
      "protect",
    ]);
    expect(await api.get("/tenants/two")).toMatchObject({ protect: true });
    expect(await command("preview", "two.json")).toMatch(/refused: protect was changed through the API/);

    await up({ name: "Two", expiresAt: "2041-01-01", protect: true });
    await up({ name: "Two", protect: true });
    await api.send("PATCH", "/tenants/two", { expiresAt: "2045-01-01" });
    await api.settled("two");
    await command("up", "two.json", "--overwrite");
    expect((await api.get("/tenants/two")).expiresAt).toBeUndefined();
  });

  it("keep an edit by the command that comes while the service's own waits", async () => {
    const held = await lockTenant("one", "a test", world.env);
    await api.send("PATCH", "/tenants/one", { protect: true });
    await api.until("one", ({ job }) => job?.state === "waiting");
    process.kill(service.pid, "SIGSTOP");
    await held.release();
    await up({ name: "Uno", slug: "one", expiresAt: "2044-01-01" }).finally(() => process.kill(service.pid, "SIGCONT"));
    const expiresAt = "2044-01-01T00:00:00.000Z";
    const error = { message: expect.stringContaining("not applied") };
    expect(await api.settled("one")).toMatchObject({ expiresAt, protect: false, error });
    expect((await stored("one")).expiresAt).toBe(expiresAt);
  });

  it("are shown as destroyed once the command has destroyed them, and anew when it makes another", async () => {
    await command("destroy", "one", "--yes");
    expect(await api.until("one", ({ status }) => status === "DESTROYED")).toMatchObject({ monthlyCost: null });
    await up({ name: "One" });
    expect(await api.until("one", ({ status }) => status === "ACTIVE")).toMatchObject({ managed: false, name: "One" });
  });
});
