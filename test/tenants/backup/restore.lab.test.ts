// A restore on the real engine and the real restic. Its servers run nothing; the full suite restores real data.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { installPackages } from "../../../lab/system/packages";
import { newVpnKeys } from "../../../tenants/vpn/client-config";
import { type EngineWorld, startEngineWorld } from "../../support/engine-world";

let world: EngineWorld;
const hiveforge = async (...args: string[]) => JSON.parse((await world.hiveforge([...args, "--json"])).stdout);
const up = (peers: object[] = []) => {
  const spec = world.tenant({ name: "Acme", servers: [{ role: "vpn" }], vpn: { peers } });
  writeFileSync(join(world.folder, "acme.json"), JSON.stringify(spec));
  return hiveforge("up", "acme.json");
};
const appSecretKey = async () => {
  const { stdout } = await world.pulumi(["stack", "export", "--stack", "acme", "--show-secrets"]);
  return JSON.parse(stdout).deployment.resources.find(({ urn }) => urn.endsWith("-app-secret-key")).outputs.result;
};

beforeAll(async () => {
  await installPackages(["restic"], process.env, console.log);
  world = await startEngineWorld();
  world.ssh.reportsEachStep = true;
  world.ssh.facts.vpnPublicKey = newVpnKeys().publicKey;
});
afterAll(() => world?.close());

it("gives a rebuilt tenant its secrets and added peers, and does not call it healthy until its probes pass", async () => {
  expect(await up()).toMatchObject({ status: "ACTIVE" });
  expect(await hiveforge("vpn", "add", "acme", "laptop")).toMatchObject({ status: "ACTIVE" });
  const secret = await appSecretKey();
  expect(await hiveforge("backup", "acme")).toMatchObject({ parts: [{ name: "VPN key" }] });
  expect(await hiveforge("destroy", "acme", "--yes")).toMatchObject({ status: "DESTROYED" });
  const printer = [{ name: "printer", publicKey: newVpnKeys().publicKey }];
  expect(await up(printer)).toMatchObject({ status: "ACTIVE" });
  expect(await appSecretKey()).not.toEqual(secret);

  world.ssh.failing = "healthcheck";
  const restored = await hiveforge("restore", "acme", "--yes");
  expect(restored).toMatchObject({ peers: ["laptop"], tenant: { status: "FAILED", error: { phase: "healthcheck" } } });
  expect(await hiveforge("status", "acme")).toMatchObject({ status: "FAILED" });

  world.ssh.failing = "";
  expect(await up(printer)).toMatchObject({ status: "ACTIVE" });
  expect(await appSecretKey()).toEqual(secret);
  expect(await hiveforge("vpn", "list", "acme")).toMatchObject([
    { name: "printer", source: "spec" },
    { name: "laptop", source: "added" },
  ]);
});
