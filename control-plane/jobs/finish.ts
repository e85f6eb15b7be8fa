/** What becomes of a tenant when its job ends. */
import { randomUUID } from "node:crypto";
import type { Sql } from "../../database/sql";
import { keepDefaults } from "../../spec/defaults";
import { placementOf } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import { lockBilling, moveOrders } from "../billing/orders";
import { isolated } from "../fleet/isolate";
import { REBUILT, TAKEN, inApiTerms } from "../fleet/requests";
import { type Changes, NO_JOB, type TenantRow, changeTenant, isDue, lockTenant } from "../fleet/rows";
import { type Report, reportOf, saveReport } from "../fleet/status";
import type { Plane } from "../plane";
import type { Ending } from "./run";
import type { Answer } from "./tasks";

/**
 * How often an `up` is tried when it breaks off or cannot reach a cloud: about a day's worth. One that fails is not
 * repeated. A teardown has no limit, since its servers are billed until it ends.
 */
const MAX_TRIES = 32;
/** How many workers may die under a job before it has to wait. */
const MAX_DEATHS = 5;
const [FIRST_RETRY_MS, LAST_RETRY_MS, BUSY_RETRY_MS] = [10_000, 3_600_000, 3_000];
/** A worker that has been silent for this long is dead. If it is not, the tenant's lock still keeps two runs apart. */
const SILENT_SECONDS = 10;

interface Decision {
  changes: Changes;
  message: string;
  /** The job that follows, if one does. */
  next?: { state: "queued" | "waiting" | "retrying"; at?: Date };
}

function backOff({ failures }: TenantRow, firstMs: number): Date {
  return new Date(Date.now() + Math.min(firstMs * 2 ** failures, LAST_RETRY_MS));
}

function retry(row: TenantRow, error: string, changes: Changes = {}): Decision {
  const at = backOff(row, FIRST_RETRY_MS);
  const message = `${error} It is tried again at ${at.toISOString()}.`;
  return { changes: { ...changes, error, failures: row.failures + 1 }, message, next: { state: "retrying", at } };
}

/** A tenant that was ACTIVE stays so when a run is refused or breaks off. */
function giveUp(row: TenantRow, error: string): Decision {
  return { changes: { error, outcome: row.outcome === "ACTIVE" ? "ACTIVE" : "FAILED" }, message: error };
}

function waitIfBlocked(row: TenantRow, { thrown, result }: Answer): Decision | undefined {
  const cause = thrown ?? result?.error;
  const isBusy = thrown?.code === "busy" || thrown?.code === "lock-lost";
  if (!cause || !(cause.retryAt || isBusy)) return undefined;
  const at = isBusy
    ? backOff(row, BUSY_RETRY_MS)
    : new Date(Math.max(Date.parse(`${cause.retryAt}`) || 0, Date.now() + BUSY_RETRY_MS));
  const message = `Waiting until ${at.toISOString()}. ${cause.message}`;
  // A rate limit has a known end, so it is not counted as a failure. A held lock may never be released, so it is.
  const failures = row.failures + (isBusy ? 1 : 0);
  return { changes: { error: cause.message, failures }, message, next: { state: "waiting", at } };
}

function afterUp(plane: Plane, ran: TenantRow, row: TenantRow, { thrown, result, cost, built = [] }: Answer): Decision {
  if (!result) {
    const error = inApiTerms(`${thrown?.message}`);
    const isFinal = thrown?.code === "input" || thrown?.code === "audit" || row.failures + 1 >= MAX_TRIES;
    return isFinal ? giveUp(row, error) : retry(row, error);
  }
  const spec = keepDefaults(plane.vault.decrypt<TenantSpec>(ran.sealed_spec, ran.slug), ran.defaulted ?? {}, built);
  const applied = { sealed_spec: plane.vault.encrypt(spec, ran.slug), spec_digest: plane.vault.digest(spec) };
  const isGone = result.status === "ROLLED_BACK";
  const changes: Changes = {
    outcome: result.status,
    // A stack from elsewhere becomes this tenant's only now, so a takeover that was refused can destroy nothing.
    owned: true,
    error: result.error?.message ?? null,
    cost: cost && !(isGone && result.leftovers.length === 0) ? { totals: cost.totals, complete: cost.complete } : null,
    ...(result.status === "ACTIVE" && { outline: placementOf(spec) }),
    ...(row.revision === ran.revision && { ...applied, protect: spec.protect && !isGone }),
  };
  const message = result.error?.message ?? "It is healthy.";
  if (!isGone || result.leftovers.length === 0) return { changes, message };
  return retry(row, `${message} Its rollback left something behind.`, { ...changes, action: "rollback" });
}

function afterTeardown(ran: TenantRow, row: TenantRow, { thrown, result }: Answer): Decision {
  if (thrown?.problems?.some(({ path }) => path === "protect")) {
    const { changes, message } = giveUp(row, thrown.message);
    return { changes: { ...changes, protect: true, teardown: null }, message };
  }
  if (thrown?.problems?.some(({ path }) => path === "rollback")) return giveUp(row, thrown.message);
  if (thrown) return retry(row, thrown.message);
  if (result?.leftovers.length) {
    const left = result.leftovers.map(({ cloud, kind, label }) => `${cloud} ${kind} ${label}`).join(", ");
    return retry(row, `Not everything could be deleted, and may still be billed: ${left}.`);
  }
  if (ran.action === "rollback") {
    const error = "It was rolled back after a failed run. Its events say why.";
    return { changes: { cost: null, error }, message: "What its rollback had left is gone." };
  }
  const changes: Changes = { outcome: "DESTROYED", cost: null, error: null };
  if (row.action === "destroy") changes.teardown = "destroy";
  if (row.action === "destroy" || isDue(row)) return { changes, message: "It is destroyed." };
  const message = "It was paid for while it was being torn down, so it is built anew. Restore its backup.";
  return { changes: { ...changes, ...REBUILT, action: "up", failures: 0 }, message, next: { state: "queued" } };
}

/** Whether the first try at a teardown was refused, so that the tenant is whole and a payment can still save it. */
function isUntouched(ran: TenantRow, ending: Ending): boolean {
  const code = ending.kind === "answered" ? ending.thrown?.code : undefined;
  return ran.teardown === null && (code === "input" || code === "busy");
}

function decide(plane: Plane, ran: TenantRow, row: TenantRow, ending: Ending): Decision {
  switch (ending.kind) {
    case "handed-back":
      return { changes: {}, message: `Its worker ${ran.worker} was stopped.`, next: { state: "queued" } };
    case "called-off":
      return { changes: { error: null }, message: "The run was called off." };
    case "taken":
      return giveUp(row, TAKEN);
    case "answered": {
      const ended = ran.action === "up" ? afterUp(plane, ran, row, ending) : afterTeardown(ran, row, ending);
      const waiting = waitIfBlocked(row, ending);
      if (!waiting) return ended;
      // What the run built stays, and is billed, while it waits.
      return ran.action === "up" && ending.result
        ? { ...waiting, changes: { ...waiting.changes, cost: ended.changes.cost } }
        : waiting;
    }
  }
}

async function reportOn(tx: Sql, ran: TenantRow, { result, thrown }: Answer, isGone: boolean): Promise<Report> {
  const { servers = [], leftovers = [], warnings = [], error = null } = result ?? {};
  if (isGone || (ran.action === "up" && result)) return { servers, leftovers, warnings, error };
  const before = await reportOf(tx, ran.slug);
  if (ran.action === "rollback" && !thrown) return { ...before, leftovers };
  if (!thrown) return { ...before, leftovers, warnings, error };
  const problems = thrown.problems?.map(({ path, message }) => ({ path, message: inApiTerms(message) }));
  return { ...before, error: { message: thrown.message, problems } };
}

async function apply(plane: Plane, tx: Sql, row: TenantRow, { changes, message, next }: Decision): Promise<TenantRow> {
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
      const again: Decision = { changes: { failures: row.failures + 1 }, message, next: { state: "queued" } };
      // A job whose workers keep dying may be the cause, so it waits before the next try.
      await isolated(plane, tx, row.slug, () =>
        apply(plane, tx, row, row.failures + 1 < MAX_DEATHS ? again : retry(row, message)),
      );
    }
    return rows;
  });
}
