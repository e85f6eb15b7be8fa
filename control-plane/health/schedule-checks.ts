import { firstRow } from "../db/queries";
import { requestOperation } from "../operations/requests";
import type { Plane } from "../plane";
import { IS_WATCHED, nextTurn } from "./watches";

/** Queues one check that is due, and none while another waits. So those that were missed are made up for in turn. */
export function queueDueCheck(plane: Plane, periodSeconds: number): Promise<void> {
  return plane.db.transaction(async (tx) => {
    const due = await firstRow<{ slug: string }>(
      tx,
      `SELECT slug FROM plane_watches AS watch JOIN plane_tenants AS tenant USING (slug)
       WHERE check_at <= now() AND ${IS_WATCHED} AND coalesce(job_state, '') NOT IN ('queued', 'running')
         AND NOT EXISTS (SELECT FROM plane_operations WHERE finished_at IS NULL AND kind = 'check' AND scheduled AND state = 'queued')
         AND slug NOT IN (SELECT slug FROM plane_operations WHERE finished_at IS NULL AND (kind = 'check' OR (exclusive AND state = 'running')))
       ORDER BY check_at LIMIT 1 FOR UPDATE OF tenant, watch SKIP LOCKED`,
    );
    if (!due) return;
    const { slug } = due;
    await tx.query(`UPDATE plane_watches SET check_at = ${nextTurn("check_at", "$2::float8")} WHERE slug = $1`, [
      slug,
      periodSeconds,
    ]);
    await requestOperation(plane, tx, { slug, kind: "check", input: null, actor: "schedule", scheduled: true });
  });
}
