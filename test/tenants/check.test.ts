import { expect, it, vi } from "vitest";
import type { StepResult } from "../../host/report";
import { SshError } from "../../ssh/client";
import { runPhase } from "../../ssh/run-phase";
import { checkTenant } from "../../tenants/check";
import { withTenantLock } from "../../tenants/shared/session";
import { stepResult, storedTenant } from "./operation-support";

vi.mock("../../ssh/run-phase", async (original) => ({ ...(await original()), runPhase: vi.fn() }));
vi.mock("../../ssh/client", async (original) => ({
  ...(await original()),
  firstWorking: async (logins: unknown[]) => logins[0],
}));

function serversAnswer(changes: Record<string, Partial<StepResult>> = {}) {
  return vi
    .mocked(runPhase)
    .mockReset()
    .mockImplementation(async (_login, phase) => phase.steps.map(({ id }) => stepResult(id, changes[id])));
}

it("runs each step once, in check mode and without the engine, and records what it ran", async () => {
  const { env, records } = storedTenant({ servers: [{ role: "app" }, { role: "vpn" }] });
  const asked = serversAnswer({ "inspection: disk space": { output: "/: 12% used" } });
  const result = await checkTenant("acme", { env });
  expect(result).toMatchObject({ ok: true, findings: [] });
  expect(result.servers[0]).toEqual({
    ...{ label: "vpn", role: "vpn", notes: ["/: 12% used"] },
    probes: [{ name: "wireguard", ok: true, detail: "" }],
  });
  expect(asked.mock.calls.map(([{ host }, , options]) => [host, options?.mode])).toEqual([
    ...Array(2).fill(["192.0.2.1", "check"]),
    ...Array(2).fill(["192.0.2.2", "check"]),
  ]);
  const recorded = records().flatMap(({ server, step }) => (server === "app" && step ? [step] : []));
  const sent = asked.mock.calls.slice(2).flatMap(([, phase]) => phase.steps.map(({ id }) => id));
  expect(recorded.toSorted()).toEqual([...new Set(sent)].sort());
  expect([...new Set(recorded.map((step) => `${step}`.split(":")[0]))].join(" ")).toBe(
    "system packages hardening services tls healthcheck inspection",
  );
  expect(records()).toContainEqual(expect.objectContaining({ server: "app", phase: "check", step: "hardening: sshd" }));
  expect(records().at(-1)).toMatchObject({ operation: "check", status: "ok" });
});

it("tells the kinds of finding apart, each with its fix, and masks secrets in them", async () => {
  const { env, records } = storedTenant();
  const drifted = { status: "drifted", output: "differs" } as const;
  serversAnswer({
    "hardening: sshd": drifted,
    "healthcheck: app_https": { status: "failed", exitCode: 1, output: "log: generated-value-of-server-secret" },
    ...Object.fromEntries(
      ["certificates", "disk space", "reboot due", "fingerprint", "open ports"].map((id) => [
        `inspection: ${id}`,
        drifted,
      ]),
    ),
  });
  const { ok, findings } = await checkTenant("acme", { env });
  expect(ok).toBe(false);
  expect(findings.map(({ kind }) => kind).join(" ")).toBe("drift probe certificate disk reboot fingerprint port");
  expect(findings[0]?.fix).toContain("--repair");
  expect(findings[4]?.fix).toContain("hiveforge reboot acme all-in-one");
  expect(JSON.stringify([findings, records()])).not.toContain("generated-value");
});

it("checks the other servers when one is silent or has another host key", async () => {
  const { env } = storedTenant({ servers: [{ role: "vpn" }, { role: "registry" }, { role: "app" }] });
  serversAnswer()
    .mockRejectedValueOnce(new SshError("unreachable", "silent"))
    .mockRejectedValueOnce(new SshError("unreachable", "silent"))
    .mockRejectedValueOnce(new SshError("host-key", "another key"));
  const { servers, findings } = await checkTenant("acme", { env });
  expect(findings).toMatchObject([
    { kind: "unreachable", server: "vpn" },
    { kind: "host-key", server: "registry" },
  ]);
  expect(servers[2]?.probes).toHaveLength(3);
});

it("does not call a check that stopped short, or a tenant whose last run did, clean", async () => {
  serversAnswer().mockResolvedValueOnce([]);
  expect((await checkTenant("acme", storedTenant())).findings).toMatchObject([{ kind: "unfinished" }]);
  const failed = storedTenant({}, { healthyRevision: 0 });
  expect((await checkTenant("acme", failed)).findings).toMatchObject([{ kind: "unfinished" }]);
});

const IN_USE = { ok: false, findings: [{ kind: "unfinished", detail: expect.stringContaining("(backup,") }] };

it("asks no server while another run has the tenant", async () => {
  const tenant = storedTenant();
  const asked = serversAnswer();
  expect(await withTenantLock("acme", "backup", tenant, () => checkTenant("acme", tenant))).toMatchObject(IN_USE);
  expect(asked).not.toHaveBeenCalled();
});

it("does not blame the servers for a run that began meanwhile", async () => {
  const tenant = storedTenant();
  let backup: Promise<unknown> | undefined;
  serversAnswer().mockImplementationOnce(async () => {
    await new Promise<void>((begun) => (backup = withTenantLock("acme", "backup", tenant, () => (begun(), checking))));
    throw new SshError("unreachable", "silent");
  });
  const checking: Promise<unknown> = checkTenant("acme", tenant);
  expect(await checking).toMatchObject(IN_USE);
  await backup;
});

it("refuses an unknown tenant", async () => {
  await expect(checkTenant("other", storedTenant())).rejects.toThrow('There is no tenant "other"');
});
