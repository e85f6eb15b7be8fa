import { runHolder } from "../../state/tenant-lock";
import { type CheckResult, checkTenant } from "../../tenants/check";
import { tenantStatus } from "../../tenants/status";
import type { OperationContext } from "../operations/types";
import { findingInApiTerms } from "./api-terms";

export interface PlannedOutage {
  detail: string;
  /** Whether the site is meant to come back by itself. */
  isBrief: boolean;
}

/** The runs that stop an app on purpose. */
const STOPPING = ["reboot", "suspend", "resume", "destroy", "restore", "backup"];

async function plannedOutage(_: null, { slug, common }: OperationContext): Promise<PlannedOutage | undefined> {
  // Asked first, since a suspension that ends in between must be seen by the one or the other.
  const doing = (await runHolder(slug, common.env ?? process.env))?.doing;
  if (doing && STOPPING.includes(doing)) return { detail: `Its ${doing} is under way.`, isBrief: true };
  const { status, suspendedAt } = await tenantStatus(slug, common);
  if (status === "DESTROYED") return { detail: "It is destroyed.", isBrief: false };
  return suspendedAt ? { detail: "It is suspended.", isBrief: false } : undefined;
}

async function check(_: null, { slug, common, isDryRun }: OperationContext): Promise<CheckResult> {
  if (isDryRun) return { slug, ok: true, servers: [], findings: [] };
  const result = await checkTenant(slug, common);
  return { ...result, findings: result.findings.map((finding) => findingInApiTerms(slug, finding)) };
}

export const HEALTH_PERFORMERS = { check, "planned-outage": plannedOutage };
