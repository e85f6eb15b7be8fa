import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { CLOUDS } from "../../clouds";
import { parseSpec } from "../../spec/parse";
import { PriceList, monthlyCost } from "../../tenants/cost";
import { type MemoryClouds, startMemoryClouds } from "../support/memory-world";

const specOf = (...servers: object[]) =>
  parseSpec(
    {
      name: "Acme",
      baseDomain: "ctfhive.test",
      servers: servers.map((each, at) => ({ label: `s${at}`, role: "app", ...each })),
    },
    { env: {}, keyOptional: true },
  );

describe("a tenant's monthly cost", () => {
  let world: MemoryClouds;
  beforeAll(async () => void (world = await startMemoryClouds()));
  afterEach(() => world.faults.clear());
  afterAll(() => world.close());

  it("takes a region's own price, adds Hetzner's address, and keeps currencies apart", async () => {
    const spec = specOf(
      {},
      { region: "br-gru" },
      { cloud: "hetzner", plan: "cpx22" },
      { cloud: "hetzner", plan: "cpx22", region: "sin" },
      { ssh: { host: "192.0.2.9", password: "a-password" } },
    );
    const cost = await monthlyCost(spec, { env: world.env });
    expect(cost.servers.map(({ price }) => price?.amount)).toEqual([24, 33.6, 8.5, 12.5]);
    expect(cost.totals).toEqual([
      { amount: 21, currency: "EUR" },
      { amount: 57.6, currency: "USD" },
    ]);
    expect(cost.complete).toBe(true);
  });

  it("says why a price is not known, and sums the rest", async () => {
    const spec = specOf({}, { plan: "g6-none-1" }, { cloud: "hetzner", region: "ash" });
    const cost = await monthlyCost(spec, { env: world.env });
    expect(cost).toMatchObject({ complete: false, totals: [{ amount: 24, currency: "USD" }] });
    expect(cost.servers.map(({ reason }) => reason)).toEqual([
      undefined,
      "Linode lists no price for g6-none-1 in us-east.",
      "Hetzner lists no price for cx23 in ash.",
    ]);
    const reasonWith = async (HCLOUD_TOKEN: string) =>
      (await monthlyCost(spec, { env: { ...world.env, HCLOUD_TOKEN } })).servers[2]?.reason;
    expect(await reasonWith("")).toBe("HCLOUD_TOKEN is not set.");
    expect(await reasonWith("wrong")).toContain("Hetzner failed GET /pricing: 401");
  });

  it("asks once for a price that a list has", async () => {
    const prices = new PriceList(world.env);
    await monthlyCost(specOf({}), { prices });
    world.faults.add({ service: "linode", effect: "fail", status: 400 });
    expect((await monthlyCost(specOf({}), { prices })).complete).toBe(true);
    expect((await monthlyCost(specOf({}), { env: world.env })).complete).toBe(false);
  });

  it("counts the hours of a Linode plan with no monthly price", async () => {
    const client = { find: async () => ({ price: { hourly: 0.5, monthly: null } }) } as never;
    expect(await CLOUDS.linode.monthlyPrice(client, { region: "us-east", plan: "any" })).toEqual({
      amount: 365,
      currency: "USD",
    });
  });
});
