import { afterAll, beforeAll, expect, it } from "vitest";
import { waitFor } from "../../core/retry";
import { withSession } from "../../tenants/shared/session";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";
import { SETTINGS, launch } from "./support";

let world: EngineWorld;
let service: Awaited<ReturnType<typeof launch>>;

beforeAll(async () => {
  world = await startEngineWorld();
  const quiet = ["--watch-seconds", "0", "--check-hours", "0", "--backup-hours", "0"];
  const env = { ...world.env, HIVEFORGE_API_TOKEN: SETTINGS.HIVEFORGE_API_TOKEN };
  service = await launch(["serve", "--port", "0", ...quiet], env);
}, 600_000);
afterAll(async () => {
  await service?.signal("SIGTERM");
  await world?.close();
});

it("rotates one tenant's keys and the fleet's through the API, on record", { timeout: 1_200_000 }, async () => {
  const { api } = service;
  const seed = async () => (await withSession({ env: world.env }, ({ stacks }) => stacks.state("one")))?.seed;
  const ended = (path: string) =>
    waitFor(path, 400, async () => {
      const body = await api.get(path);
      return !["queued", "running"].includes(body.state) && body;
    });
  await api.send("POST", "/tenants", world.tenant({ name: "One", servers: [{ role: "vpn" }] }));
  await waitFor("the tenant", 400, async () => (await api.status("one")).status === "ACTIVE");
  const seeds = [await seed()];

  const unused = await api.send("POST", "/tenants/one/rotate", { secrets: ["admin-password"] });
  expect(unused).toMatchObject({ status: 422, body: { detail: expect.stringContaining("runs no app") } });
  const { body } = await api.send("POST", "/tenants/one/rotate", { secrets: ["all"] });
  expect(await ended(`/tenants/one/operations/${body.id}`)).toMatchObject({
    state: "done",
    result: { rotated: ["ssh-key", "vpn-key"], kept: [] },
  });
  seeds.push(await seed());

  const rollout = await api.send("POST", "/rollouts", {
    select: { all: true },
    action: "rotate",
    secrets: ["ssh-key"],
  });
  expect(await ended(`/rollouts/${rollout.body.id}`)).toMatchObject({ state: "done", error: null, counts: { ok: 1 } });
  expect(new Set([...seeds, await seed()]).size).toBe(3);
  const log = (await api.send("GET", "/tenants/one/audit.jsonl")).text.trim().split("\n");
  const rotations = log
    .map((line) => JSON.parse(line))
    .filter(({ operation, event }) => operation === "rotate" && event === "finished");
  expect(rotations).toMatchObject([
    { status: "ok", actor: body.actor },
    { status: "ok", rotated: "ssh-key" },
  ]);
});
