// One whole move on the real engine, between servers that run nothing. The full tests beside it have the rest.
import { afterAll, beforeAll, expect, it } from "vitest";
import { MOVE_STEPS } from "../../../tenants/move/types";
import { watchDeletes } from "../../support/parking";
import { HETZNER, LINODE, type MoveWorld, startMoveWorld } from "./world";

let world: MoveWorld;
beforeAll(async () => {
  world = await startMoveWorld();
});
afterAll(() => world?.close());

it("moves a tenant to another cloud, and changes DNS and stores a backup before it deletes", async () => {
  const dns = watchDeletes(world);
  await world.ok("up", world.write(LINODE));
  const { outcome, tenant, backup } = await world.ok("move", world.write(HETZNER), "--yes", "--drain", "0");

  const [address] = world.addresses();
  expect([outcome, tenant]).toMatchObject([
    "moved",
    { status: "ACTIVE", servers: [{ cloud: "hetzner", address, hostKey: world.sshAt(address!).facts.hostKey }] },
  ]);
  expect((await world.inClouds()).map((each) => each.split(" ")[0])).toEqual(["servers", "firewalls", "ssh_keys"]);
  expect([[...new Set(dns.contents())], dns.atDelete]).toEqual([world.addresses(), [dns.contents()]]);
  expect(JSON.stringify(await world.ok("backup", "acme", "--list"))).toContain(backup.id);
  expect(world.log().flatMap(({ event, step }) => (event === "step" ? [step] : []))).toEqual(MOVE_STEPS);
});
