import { parseRecord } from "../../audit/chain";
import type { AuditLog } from "../../audit/log";
import { unlessThrows } from "../../core/errors";
import { tenantAuditLog } from "../../tenants/audit/verify";
import type { Plane } from "../plane";
import type { AuditPage } from "../views";

const SHOWN_BYTES = 1000;

export function auditLogOf({ env, target }: Plane, slug: string): AuditLog {
  return tenantAuditLog(slug, { env, dryRun: target.mode === "dry-run" });
}

/** Whatever a line has been changed to, it has a row. JSON can hold a number or a nesting that cannot be written again. */
function rowOf(line: Buffer, position: number): AuditPage["records"][number] {
  const record = parseRecord(line);
  if (record && Number.isFinite(record.seq) && unlessThrows(() => JSON.stringify([[[record]]]))) return record;
  return { seq: position, kind: "unreadable", text: line.toString("utf8", 0, SHOWN_BYTES).trimEnd() };
}

/**
 * The verdict is on the whole chain, whichever page is asked for. Pages go by a line's position, which is its `seq`
 * only as far as the log is intact.
 */
export async function auditPageOf(log: AuditLog, offset: number, limit: number): Promise<AuditPage> {
  const verdict = await log.verifyChain();
  const records: AuditPage["records"] = [];
  let total = 0;
  for await (const line of log.lines()) {
    if (total >= offset && records.length < limit) records.push(rowOf(line, total));
    total += 1;
  }
  return { verdict, records, offset, total, next: offset + limit < total ? offset + limit - 1 : null };
}
