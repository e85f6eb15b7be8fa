/** Stores how a job ended. */
import { randomUUID } from "node:crypto";
import type { Sql } from "../../database/sql";
import { announceReady, lockBilling, moveOrders } from "../billing/orders";
import { problemsInApiTerms } from "../fleet/api-terms";
import { isolated } from "../fleet/isolate";
import { type Changes, NO_JOB, type TenantRow, changeTenant, isMoving, lockTenant } from "../fleet/rows";
import { type Report, reportOf, saveReport } from "../fleet/status";
import { dueAction } from "../fleet/suspension";
import type { Plane } from "../plane";
import { type Decision, brokenOff, decide, isUntouched, retry } from "./decide";
import type { Ending } from "./run";
import { type Answer, MAX_DEATHS, SILENT_SECONDS } from "./tasks";

async function reportOn(tx: Sql, ran: TenantRow, { result, thrown }: Answer, isGone: boolean): Promise<Report> {
  const { servers = [], leftovers = [], warnings = [], error = null } = result ?? {};
  const isRun = ran.action === "up" || ran.action === "rollback-release" || isMoving(ran);
  if (isGone || (isRun && result)) return { servers, leftovers, warnings, error, domains: result?.domains };
  const before = await reportOf(tx, ran.slug);
  if (ran.action === "rollback" && !thrown) return { ...before, leftovers };
  if (!thrown) return result ? { ...before, leftovers, warnings, error } : before;
  const problems = thrown.problems && problemsInApiTerms(thrown.problems);
  return { ...before, error: { message: thrown.message, problems } };
}

/** A suspend or a resume that was asked for during another job comes after it. */
function withDueSuspension(row: TenantRow, decision: Decision): Decision {
  const action = !decision.next && dueAction({ ...row, ...decision.changes });
  if (!action) return decision;
  const changes: Changes = { ...decision.changes, action, options: {}, actor: null, failures: 0 };
  return { ...decision, changes, next: { state: "queued" } };
}

async function apply(plane: Plane, tx: Sql, row: TenantRow, decision: Decision): Promise<TenantRow> {
  const { changes, message, next } = withDueSuspension(row, decision);
  await plane.queue.complete(tx, `${row.job_id}`);
  const id = randomUUID();
  if (next) await plane.queue.send(tx, [{ slug: row.slug, id, at: next.at }]);
  const job: Changes = next ? { job_id: id, job_state: next.state, retry_at: next.at ?? null, worker: null } : NO_JOB;
  return changeTenant(tx, row.slug, { ...changes, ...job }, message);
}

/** Stores how a job ended, with the job that follows it. Undefined if it had been given to another worker. */
export function finishJob(plane: Plane, ran: TenantRow, ending: Ending): Promise<TenantRow | undefined> {
  return plane.db.transaction(async (tx) => {
    if (ending.kind === "taken") await lockBilling(tx);
    const row = await lockTenant(tx, ran.slug);
    if (!row || row.job_id !== ran.job_id) return undefined;
    const moved = ending.kind === "taken" && row.action === "up" && (await moveOrders(plane, tx, row));
    if (moved) return plane.queue.complete(tx, `${row.job_id}`).then(() => moved);

    const decision = decide(plane, ran, row, ending);
    if (isUntouched(ran, ending)) decision.changes.teardown = null;
    const isGone = decision.changes.outcome === "DESTROYED";
    if (ending.kind === "answered") await saveReport(tx, row.slug, await reportOn(tx, ran, ending, isGone));
    if (!row.outline && decision.changes.outcome === "ACTIVE") await announceReady(tx, row);
    if (row.revision === ran.revision || isGone) return apply(plane, tx, row, decision);
    // Something else was asked for during the run, and comes next.
    const changes: Changes = { ...decision.changes, action: row.action, failures: 0, error: null };
    return apply(plane, tx, row, { changes, message: decision.message, next: { state: "queued" } });
  });
}

/** Queues again the jobs whose heartbeat has stopped, by the database's clock. `self.jobs` are left alone. */
export function recoverJobs(plane: Plane, self: { name: string; jobs: string[] }): Promise<TenantRow[]> {
  return plane.db.transaction(async (tx) => {
    // In a database that only this process has open, any other worker is from before its start.
    const { rows } = await tx.query<TenantRow>(
      `SELECT * FROM plane_tenants
       WHERE job_state = 'running' AND job_id <> ALL($1::uuid[])
         AND (heard_at <= now() - make_interval(secs => $2) OR (NOT $3 AND worker <> $4))
       FOR UPDATE SKIP LOCKED`,
      [self.jobs, SILENT_SECONDS, plane.isShared, self.name],
    );
    for (const row of rows) {
      const message = `Its worker ${row.worker} has died.`;
      const again: Decision = {
        changes: { ...brokenOff(row), failures: row.failures + 1 },
        message,
        next: { state: "queued" },
      };
      // A job whose workers keep dying may be the cause, so it waits before the next try.
      await isolated(plane, tx, row.slug, () =>
        apply(plane, tx, row, row.failures + 1 < MAX_DEATHS ? again : retry(row, message, brokenOff(row))),
      );
    }
    return rows;
  });
}
