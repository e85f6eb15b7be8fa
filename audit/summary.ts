import { InputError } from "../core/errors";
import type { AuditLog } from "./log";

export interface AuditSummary {
  path: string;
  ok: boolean;
  records: number;
  verdict: string;
  /** The verdict in words, unless the log is intact and was held against its stack. */
  detail?: string;
}

/** Verifies the whole log. */
export async function auditSummary(log: AuditLog): Promise<AuditSummary> {
  const { ok, records, verdict, stackHead, message } = await log.verifyChain();
  const isPlain = verdict === "intact" && (stackHead !== null || log.isDryRun);
  return { path: log.path, ok, records, verdict, ...(!isPlain && { detail: message }) };
}

export function unverifiedLog(path: string, verdict: string, detail: string): AuditSummary {
  return { path, ok: false, records: 0, verdict, detail };
}

/** Refuses to put a dry run's records and a real tenant's in one file. */
export async function refuseMixedLog(log: AuditLog): Promise<void> {
  const last = await log.findLast(() => true);
  if (!last || Boolean(last.dry_run) === log.isDryRun) return;
  const owner = log.isDryRun ? "real tenant" : "dry run";
  throw InputError.at("--audit-log", `${log.path} is the log of a ${owner}. Name another file.`);
}
