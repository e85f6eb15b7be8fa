// `serve --spares` on the real engine, with servers that run nothing.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { waitFor } from "../../core/retry";
import { LINODE, type SpareWorld, startSpareWorld } from "../tenants/spares/world";
import { SETTINGS, checkout, launch } from "./support";

let world: SpareWorld;
let service: Awaited<ReturnType<typeof launch>>;
const serve = (...flags: string[]) =>
  launch(["serve", "--port", "0", "--backup-hours", "0", "--check-hours", "0", ...flags], {
    ...world.env,
    ...SETTINGS,
  });
const readySpare = (unlike?: string) =>
  waitFor("a spare", 300, async () =>
    (await service.api.get("/spares")).spares.find(({ name, state }) => state === "ready" && name !== unlike),
  );

beforeAll(async () => {
  world = await startSpareWorld();
  mkdirSync(join(world.folder, "tiers"));
  writeFileSync(join(world.folder, "tiers", "standard.json"), JSON.stringify(world.tenant({ servers: [LINODE] })));
});
afterAll(() => world?.close());

it("fills a tier's pool, gives a paid order its spare, and builds the next", async () => {
  service = await serve("--templates", join(world.folder, "tiers"), "--spares", "standard=1");
  expect(service.url, service.output()).not.toBe("");
  const first = await readySpare();
  expect((await service.api.deliver(checkout("acme", "Acme"))).status).toBe(200);
  const { status, servers } = await service.api.settled("acme");
  expect([status, servers[0].providerId]).toEqual(["ACTIVE", first.servers[0].providerId]);
  await readySpare(first.name);
  expect(world.machines.all.size).toBe(2);
  expect(await service.signal("SIGTERM")).toBe(0);
});

it("shows what spares cost beside the fleet, also in a service that keeps none", async () => {
  await world.ok("spares", "fill", join("tiers", "standard.json"), "--count", "1");
  service = await serve("--templates", join(world.folder, "tiers"));
  expect(service.url, service.output()).not.toBe("");
  const { monthlyCost } = await readySpare();
  expect(await service.api.get("/tenants")).toMatchObject({ spares: { count: 1, monthlyCost } });
  const { text } = await service.api.send("GET", "/metrics");
  expect(text).toContain(`hiveforge_spares_monthly_cost{currency="USD"} ${monthlyCost.totals[0].amount}\n`);
  expect(text).toContain('hiveforge_spares{state="ready"} 1\n');

  await world.ok("spares", "drain");
  await waitFor("the cost to go", 120, async () => (await service.api.get("/tenants")).spares.count === 0);
  expect(await service.signal("SIGTERM")).toBe(0);
});
