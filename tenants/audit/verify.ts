import type { Anchor } from "../../audit/anchor";
import { tenantAuditLog as openLog } from "../../audit/locate";
import type { AuditLog } from "../../audit/log";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { hasNoStacks } from "../../engine/settings";

export interface AuditSummary {
  path: string;
  ok: boolean;
  records: number;
  verdict: string;
  /** The verdict in words, unless the log is intact and was held against its stack. */
  detail?: string;
}

/** The head in a tenant's stack, if the backend has one. */
export async function stackAnchor(slug: string, env: Environment): Promise<Anchor | undefined> {
  if (hasNoStacks(env)) return undefined;
  // These load Pulumi's SDK, which a machine that only verifies copies of logs can do without.
  const [{ withSession }, { stateOfTenant }] = await Promise.all([
    import("../shared/session.js"),
    import("../stack/user-programs.js"),
  ]);
  const state = await withSession({ env }, ({ backend }) => backend.state(slug, { withSecrets: false }));
  return state && stateOfTenant(state, slug).anchor;
}

/**
 * A tenant's log, or that of its dry runs, wherever it is kept. Each append and each verdict reads the tenant's stack
 * and holds the log against it. @throws AuditError ("no-key") if there is no key.
 */
export function tenantAuditLog(slug: string, options: { env?: Environment; dryRun?: boolean } = {}): AuditLog {
  const { env = process.env, dryRun } = options;
  const anchor = dryRun ? undefined : () => stackAnchor(slug, env);
  return openLog(slug, { env, dryRun, anchor });
}

export async function auditSummary(log: AuditLog): Promise<AuditSummary> {
  const { ok, records, verdict, stackHead, message } = await log.verifyChain();
  const isPlain = verdict === "intact" && (stackHead !== null || log.isDryRun);
  return { path: log.path, ok, records, verdict, ...(!isPlain && { detail: message }) };
}

/** A dry run's records must never be taken for a real tenant's. */
export async function refuseMixedLog(log: AuditLog, dryRun: boolean): Promise<void> {
  const last = await log.findLast(() => true);
  if (!last || Boolean(last.dry_run) === dryRun) return;
  throw InputError.at(
    "--audit-log",
    `${log.path} is the log of a ${dryRun ? "real tenant" : "dry run"}. Name another file.`,
  );
}
