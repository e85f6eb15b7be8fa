// What is decided on this side. suspend.full.test.ts asks a server what happened.
import { expect, it, vi } from "vitest";
import { type AcceptedSpecInputs, withStoredDefaults } from "../../components/dynamic/accepted-spec";
import { healthy } from "../../components/dynamic/healthy";
import { dynamicType } from "../../components/resource-names";
import { Backend } from "../../engine/backend";
import { CheckpointEditor } from "../../engine/checkpoint-editor";
import { Stack } from "../../engine/stack";
import { placementOf } from "../../spec/placement";
import { SshError, firstWorking } from "../../ssh/client";
import { runPhase } from "../../ssh/run-phase";
import { listTenants, tenantStatus } from "../../tenants/status";
import { resumeTenant, suspendTenant } from "../../tenants/suspend";
import { specOf, stepResult, storedTenant, writeStack } from "./operation-support";

vi.mock("../../ssh/run-phase", async (original) => ({ ...(await original()), runPhase: vi.fn() }));
vi.mock("../../ssh/client", async (original) => ({ ...(await original()), firstWorking: vi.fn() }));

const [REGISTRY, APP] = ["192.0.2.2", "192.0.2.3"];
const servers = [{ role: "app" }, { role: "registry" }, { role: "vpn" }];

/** A stored tenant whose stack is edited in place, and whose servers answer as `world` says. */
function tenant(input: object = {}, options: Parameters<typeof storedTenant>[1] = {}) {
  const { spec, home, env, state } = storedTenant({ servers, ...input }, options);
  const { resources } = state;
  const [component] = resources;
  for (const { label } of spec.servers) {
    const type = dynamicType("AuditEntry");
    resources.push({ urn: `${component!.urn.split("$")[0]}$${type}::tenant-${label}-hardening`, type, outputs: {} });
  }
  writeStack(home, "acme.json", { resources });
  const world = { down: "", failing: "", isDeferred: false, ran: [] as string[], files: "" };
  vi.spyOn(Backend.prototype, "requireEngine").mockResolvedValue(undefined as never);
  vi.spyOn(Stack.prototype, "edit").mockImplementation(async (change) => {
    change(new CheckpointEditor({ resources }));
    writeStack(home, "acme.json", { resources });
  });
  vi.mocked(firstWorking).mockImplementation(async (logins) => logins[0]!);
  vi.mocked(runPhase).mockImplementation(async ({ host }, { steps }) => {
    if (host === world.down) throw new SshError("unreachable", "It is down.");
    world.ran.push(...steps.map(({ id }) => `${host} ${id}`));
    world.files += JSON.stringify(steps);
    const facts: Record<string, string> = world.isDeferred ? { deferred: "yes" } : {};
    return steps.map(({ id }) => stepResult(id, id === world.failing ? { status: "failed", exitCode: 1 } : { facts }));
  });
  return { options: { env }, world };
}

it("stays suspended, and says so in the status, until every server is", async () => {
  const { options, world } = tenant();
  world.down = APP;
  const first = await suspendTenant("acme", options);
  expect(first).toMatchObject({ status: "SUSPENDED", error: { server: "app", message: "It is down." } });
  expect(world.ran).toContain(`${REGISTRY} show the notice`);
  expect((await tenantStatus("acme", options)).error?.message).toContain("The last suspend did not finish.");

  world.down = "";
  const done = { status: "SUSPENDED", suspendedAt: first.suspendedAt, error: null };
  expect(await suspendTenant("acme", options)).toMatchObject(done);
  expect(await listTenants(options)).toMatchObject([done]);
});

it("changes no server in a resume that cannot reach them all", async () => {
  const { options, world } = tenant();
  await suspendTenant("acme", options);
  Object.assign(world, { down: REGISTRY, ran: [] });
  expect(await resumeTenant("acme", options)).toMatchObject({ status: "SUSPENDED", error: { server: "registry" } });
  expect(world.ran).toEqual([`${APP} deadline`, `${APP} deferred release`]);
});

it("is FAILED, without the notice, if its app does not come back", async () => {
  const { options, world } = tenant();
  await suspendTenant("acme", options);
  world.failing = "await the app";
  const result = await resumeTenant("acme", options);
  expect([result.status, result.suspendedAt, result.error?.step]).toEqual(["FAILED", undefined, "await the app"]);
  expect(world.ran).toContain(`${APP} lift the notice`);
  expect((await tenantStatus("acme", options)).error?.message).toContain("did not come up healthy at the resume");
});

it("releases the last healthy app and not a failed edit, with its registry open and its own notice still shown", async () => {
  const image = (tag: string) => ({ image: `registry.acme.example.test/shop:${tag}`, port: 80 });
  const { options, world } = tenant({ app: image("bad") }, { healthy: { servers, app: image("good") } });
  expect(await suspendTenant("acme", options)).toMatchObject({ status: "SUSPENDED", error: null });
  world.isDeferred = true;
  expect(await resumeTenant("acme", options)).toMatchObject({ status: "FAILED", error: null });
  expect(world.files).toContain("shop:good");
  expect(world.files).not.toContain("shop:bad");
  expect(world.ran.filter((each) => /lift|compose forge/.test(each)).toSpliced(2, 2)).toEqual([
    `${REGISTRY} lift the notice`,
    `${APP} compose forge-app`,
  ]);
});

it("is carried over by every run, whatever the program gives", () => {
  const spec = specOf();
  const inputs = { outline: placementOf(spec), spec: JSON.stringify(spec) } as AcceptedSpecInputs;
  expect(withStoredDefaults({ ...inputs, suspendedAt: "then" }, inputs).suspendedAt).toBe("then");
  expect(withStoredDefaults({ ...inputs, suspendedAt: "" }, inputs)).not.toHaveProperty("suspendedAt");
});

it("lists no release for an app that has not run, and none anew after the resume", async () => {
  const base = { slug: "acme", revision: 1, executions: [] };
  const [one, two] = ["web:1", "web:2"].map((image) => JSON.stringify({ app: { image } })) as [string, string];
  const stored = { ...base, spec: one, ...(await healthy.derive({ ...base, spec: one, images: { app: "web:1@a" } })) };
  const { releases } = stored;
  expect(await healthy.derive({ ...base, spec: two, isDeferred: true, isSuspended: true }, stored)).toEqual({
    releases,
  });
  expect(await healthy.derive({ ...base, spec: one, isDeferred: true }, stored)).toEqual({ releases });
});
