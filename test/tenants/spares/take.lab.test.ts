// One spare from its build to its tenant's end, on the real engine. pool.full.test.ts has the variations.
import { afterAll, beforeAll, expect, it } from "vitest";
import { type SpareWorld, startSpareWorld } from "./world";

let world: SpareWorld;
beforeAll(async () => void (world = await startSpareWorld()));
afterAll(() => world?.close());

it("builds a spare, which a new tenant takes and runs every phase on", async () => {
  const { spares, monthlyCost } = await world.fill(1);
  expect(spares).toMatchObject([{ pool: "pool", state: "ready" }]);
  expect(monthlyCost).toEqual({ totals: [{ amount: expect.any(Number), currency: "USD" }], complete: true });
  const poolKey = world.scripts.splice(0)[0]!.key;

  const { servers, audit } = await world.ok("up", world.write("acme"));
  expect(servers[0].providerId).toBe(spares[0].servers[0].providerId);
  expect(servers[0].phases.map(({ status }) => status)).toEqual(Array(6).fill("ok"));
  expect(audit.verdict).toBe("intact");
  expect(world.scripts.filter(({ key }) => key === poolKey).map(({ phase }) => phase)).toEqual(["handover"]);
  expect((await world.inClouds()).map(({ name }) => name)).toEqual(Array(2).fill(expect.stringMatching(/^hf-acme-/)));
  expect(await world.spares()).toEqual([]);
});
