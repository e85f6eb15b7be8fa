import { expect } from "vitest";
import type { TenantResult } from "../../tenants/types";
import { NOTHING, auditRecords, hiveforge, hiveforgeJson, inClouds } from "../support/tenants";

export const appOnly = { servers: [{ role: "app" }] };

export async function expectRolledBack({ code, result }: { code: number; result: TenantResult }, phase: string) {
  expect({ code, ...result }, JSON.stringify(result.error)).toMatchObject({
    code: 1,
    status: "ROLLED_BACK",
    leftovers: [],
    error: { phase },
  });
  expect(await inClouds(result.slug)).toEqual(NOTHING);
  const failed = auditRecords(result.slug).filter((record) => record.kind === "command" && record.exit_code !== 0);
  expect(failed).toMatchObject([{ phase, step: result.error!.step, command: result.error!.command }]);
  expect((await hiveforge(["audit", "verify", result.slug])).code).toBe(0);
  expect((await hiveforgeJson(["status", result.slug])).result.status).toBe("ROLLED_BACK");
}
