import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { startEngineWorld } from "../support/engine-world";
import { ed25519, wireguardKey } from "./helpers";

it("brings up a spec that is too large for Pulumi's config, and leaves its secret in no file", async () => {
  const world = await startEngineWorld();
  onTestFinished(() => world.close());
  const authorizedKey = Array.from({ length: 100 }, (_, n) => `${ed25519(`${n}`)} ${"c".repeat(1200)}`);
  const peers = Array.from({ length: 253 }, (_, n) => ({
    ...{ name: `peer-${n}`, publicKey: wireguardKey(`${n}`), address: `10.13.13.${n + 2}` },
  }));
  const serverSecret = "the-secret-of-a-large-spec";
  const spec = world.tenant({ name: "Large", servers: [{ role: "vpn" }], authorizedKey, vpn: { peers }, serverSecret });
  expect(JSON.stringify(spec).length).toBeGreaterThan(128 * 1024);
  writeFileSync(join(world.folder, "large.json"), JSON.stringify(spec));

  const { code, stdout, stderr } = await world.hiveforge(["up", "large.json", "--json"]);
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout).status).toBe("ACTIVE");
  const files = readdirSync(world.backend, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  expect(files.length).toBeGreaterThan(0);
  expect(files.filter((file) => readFileSync(join(file.parentPath, file.name)).includes(serverSecret))).toEqual([]);
});
