import { expect, it, onTestFinished } from "vitest";
import { HETZNER, LINODE, startMoveWorld } from "./world";

it("deletes no server after a partial backup, unless it is forced to", { timeout: 600_000 }, async () => {
  const world = await startMoveWorld();
  onTestFinished(() => world.close());
  await world.ok("up", world.write(LINODE));
  const { create } = world.machines;
  world.machines.create = async (request) => {
    const made = await create(request);
    world.sshAt(made.ipv4).facts["missing:vpn"] = "/etc/wireguard/wg0.key";
    return made;
  };

  const { result } = await world.json("move", world.write(HETZNER), "--yes", "--drain", "0", "--partial");
  expect([result.outcome, result.failedStep, world.machines.all.size]).toEqual(["unfinished", "back-up", 2]);
  const { outcome } = await world.ok("move", "acme", "--finish", "--drain", "0", "--force");
  expect([outcome, world.machines.all.size]).toEqual(["moved", 1]);
});
