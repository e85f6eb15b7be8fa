import { noAuditKey } from "../audit/key";
import { auditKey, openTenantLog, storeOf, tenantsWithLogs } from "../audit/locate";
import type { AuditLog, AuditRecord } from "../audit/log";
import { messageOf, throwIfAborted } from "../core/errors";
import type { Environment } from "../core/home";
import { describeHolder } from "../engine/stack-locks";
import { BAKE_LOG, SWEEP_LOG } from "../spec/slug";
import { History } from "../state/history";
import { type AuditSummary, auditSummary } from "./audit/verify";
import { describeTenant } from "./shared/describe-tenant";
import { type Session, runOwner, withSession } from "./shared/session";
import type { TenantState } from "./stack/state";
import { stateOfTenant } from "./stack/user-programs";
import type { CommonOptions, Leftover, Status, TenantResult } from "./types";

/** The record that began or ended the last run or destroy that did anything. */
async function lastMilestone(log: AuditLog): Promise<AuditRecord | undefined> {
  const refused = new Set<string>();
  return log.findLast((record) => {
    if (record.kind === "run" && record.event === "refused") refused.add(record.run);
    return (record.kind === "run" || record.kind === "destroy") && !refused.has(record.run);
  });
}

/** The stack says whether a tenant is healthy. Only the log knows how its last run ended, or that it is gone. */
function settledStatus(state: TenantState | undefined, last: AuditRecord | undefined): Status {
  if (state?.isHealthy) return last?.kind === "run" && last.status === "FAILED" ? "FAILED" : "ACTIVE";
  if (last?.status === "ROLLED_BACK") return "ROLLED_BACK";
  if (state) return "FAILED";
  return last?.status === "DESTROYED" ? "DESTROYED" : "PENDING";
}

const ELSEWHERE =
  "Its audit log does not say that it was destroyed, but this backend has no stack for it, so its servers may still " +
  "be running. Check that PULUMI_BACKEND_URL is the one that it was built with.";

function withoutKey(slug: string, env: Environment): AuditSummary {
  const detail = noAuditKey(env, slug).message;
  return { path: storeOf(slug, env).name, ok: false, records: 0, verdict: "missing", detail };
}

/** A tenant's status, as if no run had it. */
export async function statusOf({ env, backend, database }: Session, slug: string): Promise<TenantResult> {
  const stack = await backend.find(slug);
  const state = stack && stateOfTenant(await stack.read(), slug);
  const hasKey = auditKey(env, { create: false }) !== undefined;
  const found = hasKey ? openTenantLog(slug, env, { database, anchor: async () => state?.anchor }) : undefined;
  const audit = found ? await auditSummary(found) : withoutKey(slug, env);
  // Another chain says nothing of how this tenant's last run ended.
  const log = state && audit.verdict === "replaced" ? undefined : found;
  const last = log && (await lastMilestone(log));
  const started = await log?.findLast((record) => record.kind === "run" && record.event === "started");
  const history = log && started && (await History.since(log, started.seq));
  const plain = stack && (await backend.plainHolder(stack.name));
  const status = plain ? "RUNNING" : settledStatus(state, last);
  const hasFailed = status === "FAILED" || status === "ROLLED_BACK";
  const message = `${last?.error ?? "The last run did not finish."}`;
  const failure = (last?.kind === "run" && history?.failure) || { message };
  return {
    status,
    slug,
    url: null,
    servers: [],
    ...(state?.spec && describeTenant(state.spec, state, history)),
    stack: stack?.shortName,
    owner: plain && describeHolder(plain),
    error: hasFailed ? { ...failure, ...(typeof last?.retry_at === "string" && { retryAt: last.retry_at }) } : null,
    leftovers: hasFailed ? ((last?.leftovers ?? []) as Leftover[]) : [],
    warnings: status === "PENDING" && last ? [ELSEWHERE] : [],
    audit,
  };
}

async function currentStatus(session: Session, slug: string): Promise<TenantResult> {
  const owner = await runOwner(slug, session.env, session.database);
  const result = await statusOf(session, slug);
  return owner ? { ...result, status: "RUNNING", owner, error: null, leftovers: [], warnings: [] } : result;
}

/** Reads a tenant's stack and audit log; it asks no server and no cloud. An unknown tenant is `PENDING`. */
export function tenantStatus(slug: string, options: CommonOptions = {}): Promise<TenantResult> {
  return withSession({ ...options, slug }, (session) => currentStatus(session, slug));
}

function unreadable(slug: string, env: Environment, error: unknown): TenantResult {
  const message = messageOf(error);
  const audit = { path: storeOf(slug, env).name, ok: false, records: 0, verdict: "unverified", detail: message };
  return { status: "FAILED", slug, url: null, servers: [], error: { message }, leftovers: [], warnings: [], audit };
}

/** Every tenant that has a stack or an audit log, by slug. One that cannot be read is `FAILED`, with the cause. */
export function listTenants(options: CommonOptions = {}): Promise<TenantResult[]> {
  // One tenant's log, named for a single run, says nothing of the others.
  const env = { ...(options.env ?? process.env), HIVEFORGE_AUDIT_LOG: undefined };
  return withSession({ ...options, env }, async (session) => {
    const results: TenantResult[] = [];
    const slugs = [...(await session.backend.slugs()), ...(await tenantsWithLogs(env, session.database))];
    const errors: unknown[] = [];
    for (const slug of [...new Set(slugs)].filter((each) => each !== SWEEP_LOG && each !== BAKE_LOG).sort()) {
      throwIfAborted(session.signal);
      try {
        results.push(await currentStatus(session, slug));
      } catch (error) {
        errors.push(error);
        results.push(unreadable(slug, env, error));
      }
    }
    throwIfAborted(session.signal);
    // A missing passphrase or engine is the caller's to mend, and no finding about a tenant.
    if (errors.length > 0 && errors.length === results.length) throw errors[0];
    return results;
  });
}
