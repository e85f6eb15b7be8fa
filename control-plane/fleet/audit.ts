import type { AuditLog } from "../../audit/log";
import { tenantAuditLog } from "../../tenants/audit/verify";
import type { Plane } from "../plane";
import type { AuditPage } from "../views";

export function auditLogOf({ env, target }: Plane, slug: string): AuditLog {
  return tenantAuditLog(slug, { env, dryRun: target.mode === "dry-run" });
}

/** The verdict is on the whole chain, whichever page is asked for. */
export async function auditPageOf(log: AuditLog, after: number | undefined, limit: number): Promise<AuditPage> {
  const verdict = await log.verifyChain();
  const records: AuditPage["records"] = [];
  for await (const record of log.records({ after })) {
    if (records.length === limit) return { verdict, records, next: records.at(-1)?.seq ?? null };
    records.push(record);
  }
  return { verdict, records, next: null };
}
