import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { capture } from "../../../core/process";
import { type EngineWorld, startEngineWorld } from "../../support/engine-world";

const CAMPAIGN = resolve(__dirname, "..", "..", "..", "dist", "tools", "campaign", "main.js");

it.each([
  ["takes back a rule that the cloud had already set", "guestless.open-port.sigkill-engine.linode-set-rules"],
  ["starts a server that a failed resize has left off", "guestless.resize.api-500.hetzner-resize"],
  ["destroys a tenant that was rolled back", "guestless.create.api-500.linode-create-instance"],
  ["destroys a tenant whose rollback could not be logged", "guestless.create.full-audit-disk.after-hardening"],
  ["keeps the stack through a full disk", "guestless.repair.full-state-disk.within-system"],
  [
    "finds the server that a run ordered as it lost its database",
    "postgres.create.cut-database.hetzner-create-instance",
  ],
])("%s", async (_, id) => {
  const { code, stderr } = await capture([process.execPath, CAMPAIGN, "--only", id], {
    env: { ...process.env, HIVEFORGE_NO_DOWNLOADS: "1" },
  });
  expect(code, stderr).toBe(0);
});

describe("a first run that died before its charter", () => {
  let world: EngineWorld;
  beforeAll(async () => void (world = await startEngineWorld()));
  afterAll(() => world.close());

  it("leaves a stack that destroy removes", async () => {
    await world.pulumi(["stack", "init", "early"]);
    const path = join(world.backend, ".pulumi", "stacks", "hiveforge", "early.json");
    expect(existsSync(path)).toBe(true);
    const { code, stderr } = await world.hiveforge(["destroy", "early", "--yes"]);
    expect(code, stderr).toBe(0);
    expect(existsSync(path)).toBe(false);
  });
});
