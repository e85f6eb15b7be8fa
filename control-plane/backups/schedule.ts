/** Backs each tenant up once a period, at a time of its own. Times are the database's, which all services share. */
import type { Sql } from "../../database/sql";
import { type Chore, every } from "../chores";
import type { TenantRow } from "../fleet/rows";
import { fleetHasRepository } from "../jobs/repository";
import { requestOperation } from "../operations/requests";
import type { Plane } from "../plane";
import { DEFAULTS, type ServeOptions } from "../settings";
import { noteOverdue } from "./state";

const ACTOR = "schedule";
const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS] = [250, 15_000];
/** The backups that fell due while no service ran are spread over this time. */
const CATCH_UP_SECONDS = 3600;
const OVERDUE_PERIODS = 1.5;
const MOST_AT_A_TURN = 100;

/** Of the row `tenant`. */
const IS_SCHEDULED = `tenant.manager = 'control-plane' AND tenant.outline IS NOT NULL AND tenant.teardown IS NULL
  AND tenant.outcome NOT IN ('DESTROYED', 'ROLLED_BACK')`;
/** The tenant's place in each period, from 0 to 1. A hash of its slug gives it, so a restart moves nobody. */
const PLACE = "(('x' || left(encode(sha256(convert_to(slug, 'UTF8')), 'hex'), 7))::bit(28)::int / 268435456::float8)";
/** The next time that its place comes round. `$1` is the period in seconds. */
const NEXT_TIME = `to_timestamp((floor(extract(epoch FROM now())::float8 / $1::float8 - ${PLACE}) + 1 + ${PLACE}) * $1::float8)`;

/** Also brings forward those that were planned under a longer period. */
async function spreadMissed(db: Sql, period: number): Promise<void> {
  await db.query(
    `UPDATE plane_backup_schedule
     SET due_at = LEAST(${NEXT_TIME}, CASE WHEN due_at < now() THEN now() + make_interval(secs => ${PLACE} * $2) ELSE due_at END)
     WHERE slug IN (SELECT slug FROM plane_backup_schedule FOR UPDATE SKIP LOCKED)`,
    [period, CATCH_UP_SECONDS],
  );
}

/** A tenant joins when it has come up, and leaves with its teardown. So a rebuilt one is not overdue at once. */
async function updateMembers(db: Sql, period: number): Promise<void> {
  await db.query(
    `INSERT INTO plane_backup_schedule (slug, due_at)
     SELECT slug, ${NEXT_TIME} FROM plane_tenants AS tenant
     WHERE ${IS_SCHEDULED} AND NOT EXISTS (SELECT FROM plane_backup_schedule WHERE slug = tenant.slug)
     ORDER BY slug ON CONFLICT DO NOTHING`,
    [period],
  );
  await db.query(
    `WITH leaving AS (
       SELECT slug FROM plane_tenants AS tenant JOIN plane_backup_schedule USING (slug)
       WHERE NOT (${IS_SCHEDULED}) FOR UPDATE SKIP LOCKED
     ), unplanned AS (
       DELETE FROM plane_backup_schedule WHERE slug IN (SELECT slug FROM leaving)
     ), unqueued AS (
       DELETE FROM plane_operations
       WHERE slug IN (SELECT slug FROM leaving) AND kind = 'backup' AND scheduled AND state = 'queued'
     ) UPDATE plane_tenants SET backup = backup || '{"overdue": false, "error": null}'
       WHERE slug IN (SELECT slug FROM leaving)`,
    [],
  );
}

function requestDue(plane: Plane, period: number): Promise<void> {
  return plane.db.transaction(async (tx) => {
    // The tenant's row is locked with its entry, since the end of an operation locks them in that order.
    const { rows } = await tx.query<{ slug: string; isUnderWay: boolean }>(
      `UPDATE plane_backup_schedule AS entry SET due_at = ${NEXT_TIME} WHERE slug IN (
         SELECT slug FROM plane_tenants AS tenant JOIN plane_backup_schedule USING (slug)
         WHERE due_at <= now() AND ${IS_SCHEDULED} ORDER BY due_at LIMIT $2 FOR UPDATE SKIP LOCKED
       ) RETURNING slug, EXISTS (
         SELECT FROM plane_operations WHERE slug = entry.slug AND kind = 'backup' AND finished_at IS NULL
       ) AS "isUnderWay"`,
      [period, MOST_AT_A_TURN],
    );
    if (rows.length === 0) return;
    const input = { needsRepository: await fleetHasRepository(tx) };
    for (const { slug, isUnderWay } of rows) {
      if (!isUnderWay)
        await requestOperation(plane, tx, { slug, kind: "backup", input, actor: ACTOR, scheduled: true });
    }
  });
}

function markOverdue({ db }: Plane, period: number): Promise<void> {
  return db.transaction(async (tx) => {
    // The times are compared as text, so that one damaged value cannot fail the statement for all.
    const { rows } = await tx.query<Pick<TenantRow, "slug" | "backup">>(
      `SELECT slug, backup FROM plane_tenants AS tenant JOIN plane_backup_schedule USING (slug),
         LATERAL (SELECT now() - make_interval(secs => $1) AS deadline) AS times
       WHERE since < deadline AND backup -> 'overdue' IS DISTINCT FROM 'true' AND ${IS_SCHEDULED}
         AND COALESCE(backup ->> 'at', '') COLLATE "C" < to_char(deadline AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS')
       LIMIT $2 FOR UPDATE OF tenant SKIP LOCKED`,
      [period * OVERDUE_PERIODS, MOST_AT_A_TURN],
    );
    for (const row of rows) await noteOverdue(tx, row);
  });
}

export function scheduleBackups(plane: Plane, { backupHours = DEFAULTS.backupHours }: ServeOptions): Chore[] {
  if (backupHours === 0 || plane.target.mode === "dry-run") return [];
  const period = backupHours * 3600;
  let hasStarted = false;
  const turn = async (): Promise<void> => {
    if (!hasStarted) await spreadMissed(plane.db, period);
    hasStarted = true;
    await updateMembers(plane.db, period);
    await requestDue(plane, period);
    await markOverdue(plane, period);
  };
  // A hundred turns to a period, within limits.
  return [every(plane, Math.min(Math.max(period * 10, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS), turn)];
}
