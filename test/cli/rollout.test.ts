import { expect, it } from "vitest";
import { spansOf, textOf } from "../../cli/output/text";
import { rolloutExitCode, rolloutLines } from "../../cli/report/rollout";
import type { Rollout } from "../../tenants/rollout";

function rollout(state: Rollout["state"], tenant: Partial<Rollout["tenants"][number]>): Rollout {
  return {
    ...{ id: "1", state, action: "up", reverting: false, waveSize: 5, watchSeconds: 60 },
    ...{ actor: "ann", error: null, createdAt: "", updatedAt: "" },
    tenants: [{ slug: "acme", wave: 0, outcome: "ok", message: null, changes: [], leftovers: [], ...tenant }],
  };
}

it("a rollout exits 0 only if it is complete and no tenant failed", () => {
  const ends = [rollout("done", {}), rollout("done", { outcome: "failed" }), rollout("cancelled", {})];
  expect(ends.map(rolloutExitCode)).toEqual([0, 1, 1]);
});

it("a rollout that left something billable exits 3, and names it", () => {
  const leftovers = [{ cloud: "linode", kind: "instance", id: "4711", label: "hf-acme-web" }];
  const stopped = rollout("stopped", { outcome: "failed", leftovers });
  const text = rolloutLines(stopped, { lab: true }).flatMap(spansOf).map(textOf).join("");
  expect(rolloutExitCode(stopped)).toBe(3);
  expect(text).toMatch(/linode instance 4711.*hiveforge rollout revert 1 --lab/);
});
