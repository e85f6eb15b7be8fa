/* A run's first and last records in the audit log, and its result. */

import { anchorAt, openAnchoredLog } from "../../audit/anchored-log";
import { rememberLogPath } from "../../audit/locate";
import type { AuditLog } from "../../audit/log";
import { Redactor } from "../../audit/redact";
import { auditSummary, refuseMixedLog } from "../../audit/summary";
import { messageOf, throwIfAborted } from "../../core/errors";
import { secretsOf } from "../../spec/mask";
import { type History, emptyHistory } from "../../state/history";
import { historyOf } from "../../state/record";
import type { Failure } from "../../state/results";
import { withDomainStates } from "../domains";
import { describeRun, withSuspension } from "../shared/describe-tenant";
import { type Session, updateRecord } from "../shared/session";
import { advanceAnchor } from "../stack/edits";
import type { TenantState } from "../stack/state";
import type { TenantResult } from "../types";
import { editedKeys } from "./api-edits";
import type { CheckedRun } from "./check-spec";

/** An `up` that has begun. */
export interface Run extends CheckedRun {
  session: Session;
  log: AuditLog;
  /** The tenant as the engine last left it. */
  after: TenantState;
}

/** How a run that failed was left. */
export interface FailedEnding extends Pick<TenantResult, "status" | "leftovers"> {
  error: Failure;
  /** As it was before the rollback, which may run phases of its own. */
  history: History;
  /** Whether the stack holds nothing that is still needed. */
  isStackEmpty?: boolean;
}

/** Every value to keep out of the log and the result. */
export function secretsOfRun({ spec, before, after }: Pick<Run, "spec" | "before" | "after">): string[] {
  return [...secretsOf(spec), ...(before.keyring?.values ?? []), ...(after.keyring?.values ?? [])];
}

/** What the tenant's record knows by now. A log that can no longer be read must not stand in the way of a rollback. */
export function historyOfRun({ log, session }: Run): Promise<History> {
  return historyOf(log, session.env, session.database).catch(emptyHistory);
}

export async function recordStart(session: Session, checked: CheckedRun): Promise<Run> {
  const [{ env, database }, { spec, before, source }] = [session, checked];
  const secrets = secretsOfRun({ ...checked, after: before });
  const log = await openAnchoredLog(spec.slug, before.anchor, env, { secrets, database });
  await refuseMixedLog(log);
  throwIfAborted(session.signal);
  const edited = source === "api" ? editedKeys(before, spec) : undefined;
  await log.append({ kind: "run", event: "started", took_over: session.lock?.predecessor?.run, source, edited });
  if (env.HIVEFORGE_AUDIT_LOG) rememberLogPath(spec.slug, log.path, env);
  return { ...checked, session, log, after: before };
}

export async function recordEnd(run: Run, failed: FailedEnding | undefined): Promise<TenantResult> {
  const { session, stack, log, after } = run;
  const passed = after.suspendedAt ? "SUSPENDED" : "ACTIVE";
  const { status = passed, leftovers = [], error = null, isStackEmpty, history } = failed ?? {};
  try {
    const ending = { status, leftovers, error: error?.message, retry_at: error?.retryAt };
    const head = await log.append({ kind: "run", event: "finished", ...ending });
    // No sooner: a tenant with neither a stack nor this record would be taken to live in another backend.
    if (isStackEmpty) await stack.remove();
    // A failed run may add no audit entry. A machine with the log as it was before could then fork the chain.
    else if (error && stack.exists) await stack.edit((editor) => advanceAnchor(editor, after, anchorAt(log, head)));
  } catch (cause) {
    session.warn(messageOf(cause));
  }
  const redactor = new Redactor(secretsOfRun(run));
  const result = withSuspension<TenantResult>({
    status,
    ...describeRun(run.spec, after, history ?? (await historyOfRun(run))),
    ...(status === "ROLLED_BACK" && { records: [] }),
    stack: stack.exists ? stack.shortName : undefined,
    error: redactor.value(error),
    leftovers,
    warnings: session.warnings.map((warning) => redactor.text(warning)),
    // The record has to verify the log too, and once is enough.
    audit: (await updateRecord(session, run.spec.slug))?.audit.summary ?? (await auditSummary(log)),
  });
  return withDomainStates(result);
}
