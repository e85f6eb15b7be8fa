// A real move through the API, between servers that run nothing. jobs.lab.test.ts has the queue's side, with scripted answers.
import { afterAll, beforeAll, expect, it } from "vitest";
import { watchDeletes } from "../support/parking";
import { HETZNER, LINODE, type MoveWorld, startMoveWorld } from "../tenants/move/world";
import { SETTINGS, launch } from "./support";

let world: MoveWorld;
let service: Awaited<ReturnType<typeof launch>>;

beforeAll(async () => {
  world = await startMoveWorld();
  const quiet = ["--watch-seconds", "0", "--check-hours", "0", "--backup-hours", "0"];
  const env = { ...world.env, HIVEFORGE_API_TOKEN: SETTINGS.HIVEFORGE_API_TOKEN };
  service = await launch(["serve", "--port", "0", ...quiet], env);
});
afterAll(async () => {
  await service?.signal("SIGTERM");
  await world?.close();
});

it("moves a tenant through the API, and an edit afterwards keeps it there", async () => {
  const { api } = service;
  const dns = watchDeletes(world);
  await api.send("POST", "/tenants", world.tenant({ name: "Acme", servers: [{ role: "vpn", ...LINODE }] }));
  expect(await api.settled("acme", 400)).toMatchObject({ status: "ACTIVE" });

  expect(await api.send("POST", "/tenants/acme/move/preview", HETZNER)).toMatchObject({
    status: 200,
    body: { servers: [{ from: LINODE, to: HETZNER }], cost: { after: { totals: [{ currency: "EUR" }] } } },
  });
  expect((await api.send("POST", "/tenants/acme/move", HETZNER)).status).toBe(202);
  const moved = await api.until("acme", ({ job }) => !job || job.failures > 0, 600);
  const addresses = world.addresses();
  expect(moved).toMatchObject({
    status: "ACTIVE",
    error: null,
    servers: [{ label: "vpn", cloud: "hetzner", address: addresses[0] }],
    monthlyCost: { totals: [{ currency: "EUR" }] },
    backup: { id: expect.any(String) },
  });
  expect((await api.get("/tenants/acme")).servers).toMatchObject([HETZNER]);
  expect([world.machines.all.size, [...new Set(dns.contents())]]).toEqual([1, addresses]);
  const { actor } = world.log()[0]!;
  expect(world.log().filter(({ operation, event }) => operation === "move" && event === "finished")).toMatchObject([
    { status: "ok", outcome: "moved", actor },
  ]);

  expect((await api.send("PATCH", "/tenants/acme", { tier: "pro" })).status).toBe(202);
  expect(await api.settled("acme", 400)).toMatchObject({ status: "ACTIVE", error: null, tier: "pro" });
  expect(world.addresses()).toEqual(addresses);
});
