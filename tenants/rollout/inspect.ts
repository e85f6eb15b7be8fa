import type { TenantSpec } from "../../spec/types";
import { tenantStatus } from "../status";
import { readHold } from "./holds";
import { type SteerOptions, isDryRun } from "./options";
import { SUSPENDED, heldReason } from "./outcomes";
import type { Storage } from "./storage";
import type { RolloutAction } from "./types";
import { lookBefore, sitesOf } from "./watch";
import { type Condition, conditionOf } from "./waves";

/** How a tenant is now, and why it must be left alone, if it must. `before` is its spec, unless it is new. */
export async function inspectTenant(
  storage: Storage,
  slug: string,
  before: TenantSpec | undefined,
  options: SteerOptions,
  action?: RolloutAction,
): Promise<{ condition: Condition; reasonToSkip?: string }> {
  const held = heldReason(await readHold(storage, slug));
  if (held || isDryRun(options)) return { condition: "healthy", reasonToSkip: held };
  const { suspendedAt, error } = await tenantStatus(slug, { env: options.env, signal: options.signal });
  // Old keys open a suspended tenant's servers too, and a rotation leaves it suspended.
  if (suspendedAt && action === "rotate") return { condition: error ? "failed" : "siteless" };
  if (suspendedAt) return { condition: "healthy", reasonToSkip: SUSPENDED };
  if (!before) return { condition: error ? "failed" : "new" };
  const sites = sitesOf(before);
  const isDown = (await lookBefore(sites)) !== null;
  return { condition: conditionOf({ isNew: false, hasSite: sites.urls.length > 0, hasFailed: !!error, isDown }) };
}
