/** How a worker takes operations, and stores their ends. */
import type { Sql } from "../../database/sql";
import { firstRow } from "../db/queries";
import { lockTenant } from "../fleet/rows";
import { MAX_DEATHS, SILENT_SECONDS, isBlocked } from "../jobs/tasks";
import type { Plane } from "../plane";
import { ANSWER_SECONDS } from "./requests";
import { KEPT_KINDS, RULES } from "./rules";
import type { OperationRow, Outcome } from "./types";

const KEPT_DAYS = 30;
/** An exclusive operation that finds the tenant locked is tried again this often, for an hour. */
const [BUSY_SECONDS, MAX_BUSY_TRIES] = [15, 240];

export function claimOperation(db: Sql, worker: string, mayBeScheduled: boolean): Promise<OperationRow | undefined> {
  // An exclusive one waits for those before it too, so that a restore and a backup run in the order asked for.
  return firstRow(
    db,
    `UPDATE plane_operations SET state = 'running', worker = $1, heard_at = now(), tries = tries + 1
     WHERE id = (
       SELECT id FROM plane_operations AS next
       WHERE finished_at IS NULL AND state = 'queued' AND start_after <= now() AND ($2 OR NOT scheduled)
         AND NOT (exclusive AND (
           EXISTS (SELECT FROM plane_tenants WHERE slug = next.slug AND job_state IN ('queued', 'running'))
           OR EXISTS (
             SELECT FROM plane_operations WHERE slug = next.slug AND exclusive AND finished_at IS NULL
               AND (state = 'running' OR (scheduled, created_at) < (next.scheduled, next.created_at)))))
       ORDER BY scheduled, created_at LIMIT 1 FOR UPDATE SKIP LOCKED
     ) RETURNING *`,
    [worker, mayBeScheduled],
  );
}

export function inputOf({ vault }: Plane, { id, sealed_input }: OperationRow): unknown {
  return vault.decrypt<{ input: unknown }>(sealed_input, id).input;
}

export async function requeueOperation(db: Sql, { id, tries }: OperationRow, afterSeconds = 0): Promise<void> {
  await db.query(
    `UPDATE plane_operations SET state = 'queued', worker = NULL, start_after = now() + make_interval(secs => $3)
     WHERE id = $1 AND tries = $2 AND state = 'running'`,
    [id, tries, afterSeconds],
  );
}

/** It stores nothing if the operation has been dropped, or given to another worker. */
export async function finishOperation(plane: Plane, ran: OperationRow, outcome: Outcome): Promise<void> {
  if (ran.exclusive && isBlocked(outcome.thrown) && ran.tries < MAX_BUSY_TRIES) {
    return requeueOperation(plane.db, ran, BUSY_SECONDS);
  }
  await plane.db.transaction(async (tx) => {
    const tenant = await lockTenant(tx, ran.slug);
    const operation = await firstRow<OperationRow>(
      tx,
      `UPDATE plane_operations SET state = $3, sealed_outcome = $4, finished_at = now()
       WHERE id = $1 AND tries = $2 AND state = 'running' RETURNING *`,
      [ran.id, ran.tries, outcome.thrown ? "failed" : "done", plane.vault.encrypt(outcome, ran.id)],
    );
    if (!tenant || !operation) return;
    await RULES[ran.kind]?.ended?.(plane, tx, { tenant, operation, input: inputOf(plane, ran), outcome });
  });
}

/** Returns those of the worker's operations that are still its own. */
export async function keepAlive(db: Sql, worker: string, ids: string[]): Promise<string[]> {
  const { rows } = await db.query<{ id: string }>(
    "UPDATE plane_operations SET heard_at = now() WHERE id = ANY($1::uuid[]) AND worker = $2 RETURNING id",
    [ids, worker],
  );
  return rows.map(({ id }) => id);
}

/** Queues again the operations of workers that have died, and deletes the old. `own` are left alone. */
export async function tidyOperations(plane: Plane, own: string[]): Promise<void> {
  const { rows } = await plane.db.query<OperationRow>(
    `SELECT * FROM plane_operations WHERE finished_at IS NULL AND state = 'running' AND id <> ALL($1::uuid[])
       AND heard_at <= now() - make_interval(secs => $2)`,
    [own, SILENT_SECONDS],
  );
  for (const row of rows) {
    if (row.tries < MAX_DEATHS) await requeueOperation(plane.db, row);
    else await finishOperation(plane, row, { thrown: { message: "Its worker died. Ask for it again." } });
  }
  await plane.db.query(
    `DELETE FROM plane_operations WHERE finished_at < now() - make_interval(secs => $3)
       AND (kind <> ALL($1::text[]) OR finished_at < now() - make_interval(days => $2))`,
    [KEPT_KINDS, KEPT_DAYS, ANSWER_SECONDS],
  );
}
