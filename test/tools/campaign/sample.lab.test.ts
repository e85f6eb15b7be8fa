import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { keyPairFromSeed } from "../../../core/key-pair";
import { capture } from "../../../core/process";
import { contentsOf } from "../../../engine/checkpoint";
import { StackDecoder } from "../../../engine/storage/decode";
import { TenantState } from "../../../tenants/stack/state";

// The campaign finds the command beside itself, so it is taken from the build.
const built = (name: string) => resolve(__dirname, "..", "..", "..", "dist", "tools", "campaign", `${name}.js`);

it("passes its sample: a create, an edit and a destroy that each meet a fault", async () => {
  const { code, stdout, stderr } = await capture([process.execPath, built("main"), "--sample", "--json"], {
    env: { ...process.env, HIVEFORGE_NO_DOWNLOADS: "1" },
  });
  expect(code, stderr).toBe(0);
  const { passed, results } = JSON.parse(stdout);
  expect(passed).toBe(3);
  expect(results.map(({ exits }: { exits: number[] }) => exits.at(-1))).toEqual([0, 0, 0]);
});

it("finds each kind of damage when it verifies a tenant", async () => {
  const { engineIn } = (await import(built("run"))) as typeof import("../../../tools/campaign/run");
  const { verifyGone, verifyLive } = (await import(built("verify"))) as typeof import("../../../tools/campaign/verify");
  const { prepareFault } = (await import(built("faults"))) as typeof import("../../../tools/campaign/faults");
  const { LeakFinder } = (await import(built("leaks"))) as typeof import("../../../tools/campaign/leaks");
  const { Tenant } = (await import(built("tenant"))) as typeof import("../../../tools/campaign/tenant");
  const worlds = (await import(built("worlds/guestless"))) as typeof import("../../../tools/campaign/worlds/guestless");

  const folder = mkdtempSync(join(tmpdir(), "hf-verify-"));
  const world = await worlds.startGuestlessWorld(await engineIn(folder));
  const tenant = new Tenant(world, { cloud: "linode", role: "vpn", fillable: false });
  onTestFinished(async () => {
    await world.close();
    tenant.disks.remove();
    rmSync(folder, { recursive: true });
  });
  const trial = { world, tenant, leaks: new LeakFinder(tenant) };
  const findings = async (keptInstance?: string) => (await verifyLive(trial, keptInstance)).join("\n");

  const moment = { at: "request", request: "linode-delete-instance" } as const;
  const neverMet = await prepareFault(trial, { fault: "sigkill-command", moment });
  await tenant.up();
  expect(await neverMet.remove()).toBe(false);
  expect(await findings()).toBe("");
  expect(await findings("77")).toMatch(/^The instance's id: \d+, where there should be 77\.$/);
  const { values } = tenant;
  tenant.values = { ...values, image: "linode/debian13" };
  expect(await findings()).toBe("The instance's image: linode/debian12, where there should be linode/debian13.");
  tenant.values = values;
  expect((await verifyGone(trial)).join("\n")).toMatch(/Left instances: 1[^]*Left firewalls: 1[^]*Left records: 2/);

  const state = new TenantState(
    contentsOf((await new StackDecoder(tenant.env).decode((await tenant.storedState())!, true))!),
  );
  tenant.lastRun!.stderr += state.keyring!.secrets.serverSecret;
  appendFileSync(tenant.disks.path("state", "notes"), `${tenant.env.LINODE_TOKEN} ${tenant.operatorKey.privateKey}`);
  expect(await findings()).toMatch(
    /secret \S+ is in the output of up[^]*private key is in \S+notes[^]*LINODE_TOKEN is in/,
  );

  const log = tenant.disks.path("audit", "audit", `${tenant.slug}.jsonl`);
  writeFileSync(log, readFileSync(log, "utf8").replace('"started"', '"stopped"'));
  expect(await findings()).toContain("The audit log does not verify");

  tenant.operatorKey.privateKey = keyPairFromSeed(Buffer.alloc(32, 1)).privateKey;
  expect(await findings()).toMatch(/The operator is locked out.*refused the key/);

  const twin = { label: `${tenant.prefix}twin`, region: "us-east", type: "g6-nanode-1", image: "linode/debian12" };
  const made = await fetch(`${tenant.env.LINODE_URL}/v4/linode/instances`, {
    method: "POST",
    headers: { authorization: `Bearer ${tenant.env.LINODE_TOKEN}` },
    body: JSON.stringify({ ...twin, root_pass: "Long-enough-password-1" }),
  });
  expect(made.status).toBe(200);
  expect(await findings()).toMatch(/Instances: 2[^]*The ids in the stack/);
});
