import { afterAll, beforeAll, expect, it } from "vitest";
import { publicHalfOf } from "../../spec/ssh-keys";
import { startSshServer } from "../lab/plugins/ssh-server";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";
import { SETTINGS, launch } from "./support";

const QUIET = ["--watch-seconds", "0", "--check-hours", "0", "--backup-hours", "0"];

let world: EngineWorld;
let bastion: Awaited<ReturnType<typeof startSshServer>>;
let service: Awaited<ReturnType<typeof launch>>;

beforeAll(async () => {
  [world, bastion] = [await startEngineWorld(), await startSshServer()];
  const env = { ...world.env, HIVEFORGE_API_TOKEN: SETTINGS.HIVEFORGE_API_TOKEN, HIVEFORGE_API_SSH: "keys" };
  service = await launch(["serve", "--port", "0", ...QUIET], env);
});
afterAll(async () => {
  await service?.signal("SIGTERM");
  bastion?.close();
  await world?.close();
});

it("builds a tenant behind a jump host whose key came as text, and gives settings for ssh with no secret", async () => {
  const { api } = service;
  const { host, port, privateKey, hostKey } = bastion.connection;
  const ssh = { host, port: world.ssh.port, privateKey, jump: { host, port, user: "guest" } };
  const sent = await api.send("POST", "/tenants", world.tenant({ name: "Behind", servers: [{ role: "vpn", ssh }] }));
  expect(sent.status, JSON.stringify(sent.body)).toBe(202);
  expect(await api.settled("behind", 600)).toMatchObject({ status: "ACTIVE", error: null });
  expect(bastion.clients.length).toBeGreaterThan(2);

  const { config, files } = await api.get("/tenants/behind/ssh-config");
  expect(config).toMatch(/^Host vpn.behind\n[^]*ProxyJump jump.vpn.behind\n[^]*User guest\n/);
  expect(config).toContain(`jump.vpn.behind ${publicHalfOf(hostKey)}\n`);
  expect(Object.keys(files)).toEqual(config.match(/~\/.ssh\/[^"]+/g));
  expect(Object.values(files).at(-1)).toBe(`${publicHalfOf(privateKey)}\n`);
  const named = (path: string) =>
    api.send("GET", `/tenants/behind/ssh-config?identityFile=${encodeURIComponent(path)}`);
  expect((await named('~/my "100%" key')).body.config).toContain('IdentityFile "~/my \\"100%%\\" key"\n');
  expect((await named("id\n  ProxyCommand true")).status).toBeOneOf([400, 422]);
});
