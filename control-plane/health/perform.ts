import { type CheckResult, checkTenant } from "../../tenants/check";
import type { OperationContext } from "../operations/types";
import { findingInApiTerms } from "./api-terms";

async function check(_: null, { slug, common, isDryRun }: OperationContext): Promise<CheckResult> {
  // A dry run has no server that could have a finding.
  if (isDryRun) return { slug, ok: true, servers: [], findings: [] };
  const result = await checkTenant(slug, common);
  return { ...result, findings: result.findings.map((finding) => findingInApiTerms(slug, finding)) };
}

export const HEALTH_PERFORMERS = { check };
