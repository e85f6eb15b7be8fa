import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { Backend } from "../../engine/backend";
import { keyOfStack } from "../../engine/storage/storage";
import { runPhase } from "../../ssh/run-phase";
import { checkAllTenants } from "../../tenants/check/all";
import { fetchSite } from "../../tenants/check/site";
import { withTenantLock } from "../../tenants/shared/session";
import { stepResult, storedTenant } from "./operation-support";

vi.mock("../../ssh/run-phase", async (original) => ({ ...(await original()), runPhase: vi.fn() }));
vi.mock("../../ssh/client", async (original) => ({
  ...(await original()),
  firstWorking: async (logins: unknown[]) => logins[0],
}));
vi.mock("../../tenants/check/site", async (original) => ({ ...(await original()), fetchSite: vi.fn() }));
vi.mock("../../core/retry", async (original) => ({ ...(await original()), pause: async () => true }));

function fleet(...problems: string[]) {
  vi.mocked(runPhase).mockImplementation(async (_login, phase) => phase.steps.map(({ id }) => stepResult(id)));
  vi.mocked(fetchSite).mockImplementation(async () => ({ answered: true, problem: problems.shift() }));
  return storedTenant({ servers: [{ role: "app" }] });
}

it("goes on after a tenant that cannot be read, and overlooks one lost fetch", async () => {
  const { env, home } = fleet("It was lost.");
  const stack = readFileSync(join(home, "stacks", keyOfStack("acme")), "utf8");
  // Two stacks hold this one.
  for (const name of ["aaa", "aaa.2"])
    writeFileSync(join(home, "stacks", keyOfStack(name)), stack.replaceAll("acme", "aaa"));
  expect(await checkAllTenants({ env, concurrency: 1 })).toMatchObject({
    ok: false,
    tenants: [
      { slug: "aaa", ok: false, error: expect.any(String) },
      { slug: "acme", ok: true, error: null },
    ],
  });
});

it("lists the backend no more often for four tenants than for one", async () => {
  const { env, home } = fleet();
  const list = vi.spyOn(Backend.prototype, "list");
  // A listing is renewed after some seconds, which a busy machine would take.
  const now = vi.spyOn(performance, "now").mockReturnValue(0);
  onTestFinished(() => [list, now].forEach((spy) => spy.mockRestore()));
  await checkAllTenants({ env });
  const forOne = list.mock.calls.length;
  const stack = readFileSync(join(home, "stacks", keyOfStack("acme")), "utf8");
  for (const slug of ["two", "three", "four"])
    writeFileSync(join(home, "stacks", keyOfStack(slug)), stack.replace(/\bacme\b/g, slug));
  list.mockClear();
  expect((await checkAllTenants({ env })).tenants).toMatchObject(Array(4).fill({ error: null, findings: [] }));
  expect(list).toHaveBeenCalledTimes(forOne);
});

it("finds a site that is down from outside though its server is well", async () => {
  const { ok, tenants } = await checkAllTenants({ env: fleet("No answer.", "No answer.").env });
  expect([ok, tenants[0]?.findings]).toMatchObject([false, [{ kind: "site", detail: "No answer." }]]);
});

it("reports a tenant that another run holds once, and refuses a concurrency of 0", async () => {
  const { env } = fleet();
  const { tenants } = await withTenantLock("acme", "backup", { env }, () => checkAllTenants({ env }));
  expect(tenants).toMatchObject([{ findings: [{ kind: "unfinished" }] }]);
  await expect(checkAllTenants({ env, concurrency: 0 })).rejects.toThrow("from 1 to 64");
});
