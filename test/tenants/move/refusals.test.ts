// What a move refuses from the stack alone. stack.full.test.ts has what needs the clouds.
import { expect, it } from "vitest";
import { dynamicType } from "../../../components/resource-names";
import { abandonMove, planMove } from "../../../tenants/move";
import { tenantStatus } from "../../../tenants/status";
import { suspendTenant } from "../../../tenants/suspend";
import { KEY, storedTenant, writeStack } from "../operation-support";

const [HERE, THERE] = [{ role: "app" }, { role: "app", region: "us-ord" }];
const DATABASE = { role: "registry", cloudInit: { firewall: "db" } };
const input = (rest: object) => ({ name: "Acme", baseDomain: "example.test", authorizedKey: KEY, ...rest });

function tenant(given: object, accepted: object = {}) {
  const { home, env, state } = storedTenant({ servers: [HERE], ...given });
  Object.assign(state.ofType(dynamicType("Charter"))[0]!.outputs!, accepted);
  writeStack(home, "acme.json", { resources: state.resources });
  return { env };
}

it.each([
  ["a suspended tenant", {}, { suspendedAt: "2026-01-01T00:00:00Z" }, {}, "Run `hiveforge resume acme` first"],
  ["one whose last run failed", {}, { revision: 2 }, {}, "The last run of acme did not finish"],
  ["another edit", {}, {}, { tier: "pro" }, "This spec changes tier. Take that edit out"],
  ["enrollment", { enrollment: "required" }, {}, { enrollment: "required" }, "cannot enroll its new server"],
  ["a database's firewall", { servers: [HERE, DATABASE] }, {}, { servers: [THERE, DATABASE] }, "by their addresses"],
  [
    "an existing server",
    {},
    {},
    { servers: [{ ...HERE, ssh: { host: "192.0.2.9", password: "the password" } }] },
    "has `ssh`",
  ],
  ["a missing token", {}, {}, {}, "LINODE_API_TOKEN"],
])("refuses %s", async (_, given, accepted, edit, words) => {
  await expect(planMove(input({ servers: [THERE], ...edit }), tenant(given, accepted))).rejects.toThrow(words);
});

it("offers only to finish a move that is committed", async () => {
  const move = { stage: "draining", startedAt: "2026-01-01T00:00:00Z", servers: [] };
  const options = tenant({}, { move });
  const words = "only `hiveforge move acme --finish` ends it";
  await expect(abandonMove("acme", options)).rejects.toThrow(words);
  await expect(suspendTenant("acme", options)).rejects.toThrow(words);
  const error = { message: expect.stringContaining(words) };
  expect(await tenantStatus("acme", options)).toMatchObject({ status: "FAILED", move, error });
});
