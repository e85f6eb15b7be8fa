import { expect, it, vi } from "vitest";
import { SshError } from "../../ssh/client";
import { runPhase } from "../../ssh/run-phase";
import { rebootTenant } from "../../tenants/reboot";
import { stepResult, storedTenant } from "./operation-support";

vi.mock("../../ssh/run-phase", async (original) => ({ ...(await original()), runPhase: vi.fn() }));
vi.mock("node:timers/promises", async (original) => {
  const timers = await original<typeof import("node:timers/promises")>();
  return { ...timers, setTimeout: (_ms: number, value: unknown) => timers.setTimeout(1, value) };
});

const THREE = { servers: [{ role: "app" }, { role: "registry" }, { role: "vpn" }] };

/** Servers that answer once more after being told to restart, then fall silent once, then are back. */
function servers({ sick = "", stubborn = false } = {}) {
  const restarted: string[] = [];
  const askedSince = new Map<string, number>();
  vi.mocked(runPhase).mockImplementation(async ({ host }, phase) => {
    const asked = restarted.includes(host) && !stubborn ? (askedSince.get(host) ?? 0) + 1 : 0;
    askedSince.set(host, asked);
    if (asked === 2) throw new SshError("unreachable", "It is down.");
    if (phase.steps.some(({ id }) => id === "restart")) restarted.push(host);
    if (host === sick && phase.name === "healthcheck") return [stepResult("docker", { status: "failed", exitCode: 1 })];
    return phase.steps.map(({ id }) => stepResult(id, { output: asked > 2 ? "new" : "old" }));
  });
  return restarted;
}

it("goes in role order, and stops at the first server that does not come back healthy", async () => {
  const { env, records } = storedTenant(THREE);
  const restarted = servers({ sick: "192.0.2.2" });
  expect(await rebootTenant("acme", { env })).toMatchObject({
    ok: false,
    servers: [
      { label: "vpn", status: "ok", bootIdBefore: "old", bootIdAfter: "new" },
      { label: "registry", status: "failed" },
      { label: "app", status: "skipped" },
    ],
    error: { server: "registry", step: "docker" },
  });
  expect(restarted).toEqual(["192.0.2.1", "192.0.2.2"]);
  expect(records().at(-1)).toMatchObject({ operation: "reboot", status: "failed" });
});

it("restarts only the server that is named, and refuses an unknown one", async () => {
  const { env } = storedTenant(THREE);
  const restarted = servers();
  await expect(rebootTenant("acme", { env, server: "web" })).rejects.toThrow("It has: vpn, registry, app");
  expect((await rebootTenant("acme", { env, server: "app" })).ok).toBe(true);
  expect(restarted).toEqual(["192.0.2.3"]);
});

it("fails a server that answers with its old boot id", async () => {
  servers({ stubborn: true });
  const { error } = await rebootTenant("acme", { env: storedTenant().env, waitSeconds: 0.1 });
  expect(error?.message).toContain("has not restarted");
});
