import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { keyPairFromSeed } from "../../core/key-pair";
import { startEngineWorld } from "../support/engine-world";
import { watchDeletes } from "../support/parking";
import { events } from "./gateway/support";
import { nodeRecords } from "./node-records";
import { SHUT, machine } from "./tenant-support";

/** The real engine and gateway. In the place of a first boot, the test enrolls with the token in each new user-data. */
async function world() {
  const [engine, admin] = await Promise.all([startEngineWorld(), machine()]);
  onTestFinished(engine.close);
  engine.env.HIVEFORGE_HOME = admin.home;
  const tokens: string[] = [];
  const create = engine.machines.create.bind(engine.machines);
  engine.machines.create = async (request) => {
    const token = /echo ([0-9a-f]{64}) /.exec(`${request.userData}`)?.[1];
    if (token) {
      tokens.push(token);
      const confirm = await admin.arrive(token, { "ssh-host-key": engine.ssh.facts.hostKey });
      engine.ssh.facts.nodeId = `${await confirm()}`;
    }
    return create(request);
  };
  const up = async (spec: object, ...flags: string[]) => {
    const file = admin.write("tenant.json", JSON.stringify(engine.tenant(spec)));
    const { code, stdout, stderr } = await engine.hiveforge(["up", file, ...flags]);
    return { code, said: stdout + stderr };
  };
  const happened = (event: string) => events(admin.folder).filter((each) => each.event === event).length;
  const statuses = async () => (await nodeRecords(admin.env)).map(({ status }) => status);
  return { engine, admin, tokens, up, happened, statuses };
}

it("holds plain Pulumi to the window, and mints only for a server that is created", async () => {
  const { engine, admin, tokens, up, happened, statuses } = await world();
  const spec = { name: "plain", enrollment: "required", servers: [{ role: "vpn", cloud: "hetzner" }] };
  const pulumi = (...args: string[]) => engine.pulumi([...args, "--stack", "plain"]);
  const plainUp = (...flags: string[]) => pulumi("up", "--yes", "--skip-preview", ...flags);
  const refusal = { stdout: expect.stringContaining(SHUT) };
  await expect(engine.plainUp("plain", spec)).rejects.toMatchObject(refusal);
  const stack = () => readFileSync(join(engine.backend, ".pulumi/stacks/hiveforge/plain.json"), "utf8");
  expect(stack()).not.toContain("hcloud:");

  const close = await admin.openWindow();
  await pulumi("preview");
  expect(happened("token-minted")).toBe(0);
  const { stdout } = await plainUp("--diff");
  expect(stdout + stack()).not.toContain(tokens[0]);
  await plainUp("--expect-no-changes");
  expect([happened("token-minted"), await statuses()]).toEqual([1, ["confirmed"]]);

  const moved = { ...spec, servers: [{ role: "vpn", cloud: "hetzner", region: "nbg1" }] };
  expect(await up(moved, "--allow-replace", "vpn")).toMatchObject({ code: 0 });
  expect([new Set(tokens).size, happened("revoked"), await statuses()]).toEqual([2, 1, ["confirmed"]]);

  close();
  const config = { "hiveforge:tenant": engine.tenant({ ...moved, enrollment: "off" }) };
  const settings = join(engine.folder, "Pulumi.plain.yaml");
  writeFileSync(settings, JSON.stringify({ ...parse(readFileSync(settings, "utf8")), config }));
  await expect(plainUp()).rejects.toMatchObject(refusal);
  await pulumi("destroy", "--yes", "--skip-preview");
  expect([engine.machines.all.size, await statuses()]).toEqual([0, ["revoked"]]);
});

it("has the new server's token before it deletes the old one", async () => {
  const { engine, admin, up, happened, statuses } = await world();
  const at = (region: string) => ({ name: "swap", enrollment: "required", servers: [{ role: "vpn", region }] });
  const replace = () => up(at("us-ord"), "--allow-replace", "vpn");
  let close = await admin.openWindow();
  expect(await up(at("us-east"))).toMatchObject({ code: 0 });
  const { contents } = watchDeletes(engine);
  const state = async () => [[...engine.machines.all.keys()], contents(), await statuses()];
  const before = await state();
  expect(await up(at("us-east"), "--allow-replace", "vpn")).toMatchObject({ code: 0 });
  expect([happened("token-minted"), await state()]).toEqual([1, before]);

  close();
  close = await admin.openWindow({ closesAt: new Date(Date.now() + 540_000).toISOString() });
  expect(await replace()).toMatchObject({ code: 2, said: expect.stringContaining("must have 10 minutes left") });

  close();
  close = await admin.openWindow({}, { mint: () => Promise.reject(new Error("The token was not touched.")) });
  expect(await replace()).toMatchObject({ code: 1, said: expect.stringContaining("vpn is left as it is") });
  expect(await state()).toEqual(before);

  close();
  close = await admin.openWindow();
  const remove = engine.machines.remove.bind(engine.machines);
  engine.machines.remove = (id) => (close(), remove(id));
  expect(await replace()).toMatchObject({ code: 0 });
  const [server] = engine.machines.all.values();
  expect([contents(), await statuses()]).toEqual([["127.0.0.1", server!.ipv6], ["confirmed"]]);
  expect([server!.id]).not.toEqual(before[0]);
});

it("takes a node by --ssh-key, and is turned on with no window and off only with one", async () => {
  const { engine, admin, tokens, up, statuses } = await world();
  const contact = { address: "127.0.0.1", "ssh-port": `${engine.ssh.port}`, "ssh-host-key": engine.ssh.facts.hostKey };
  await (
    await admin.arrive((await admin.mint("box")).token, contact)
  )();
  const spec = {
    name: "running",
    servers: [
      { role: "vpn", label: "a" },
      { role: "vpn", label: "box", node: "box" },
    ],
  };
  expect(await up(spec)).toMatchObject({ code: 2, said: expect.stringContaining("--ssh-key") });
  const key = admin.write("id", keyPairFromSeed(Buffer.alloc(32, 7)).privateKey);
  expect(await up(spec, "--ssh-key", key)).toMatchObject({ code: 0 });
  const servers = [...engine.machines.all.keys()];

  expect(await up({ ...spec, enrollment: "required" })).toMatchObject({ code: 0 });
  expect(await up(spec)).toMatchObject({ code: 2, said: expect.stringContaining(SHUT) });
  await admin.openWindow();
  expect(await up(spec)).toMatchObject({ code: 0 });
  expect([tokens, [...engine.machines.all.keys()], await statuses()]).toEqual([[], servers, ["confirmed"]]);
});
