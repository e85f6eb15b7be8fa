/** What can be asked of rollouts. */
import { randomUUID } from "node:crypto";
import type { Sql } from "../../database/sql";
import { cancel, objectionTo, resume, revert } from "../../tenants/rollout/outcomes";
import { inOrderOfWaves } from "../../tenants/rollout/waves";
import { HttpError } from "../http-error";
import type { Plane } from "../plane";
import { keysOf } from "./patch";
import { planRollout } from "./plan";
import { type RolloutRow, allMembers, changing, insertMembers, refuseOverlap } from "./store";
import { requireRollout, withRollouts } from "./store";
import type { Rollout, RolloutPage, RolloutRequest, RolloutSummary } from "./views";

/** Older ones are deleted, with the earlier specs that they hold. */
const KEPT = 200;
const VERBS = { resume, cancel, revert };
export type Verb = keyof typeof VERBS;

export async function createRollout(plane: Plane, request: RolloutRequest, actor: string): Promise<string> {
  const { course, members } = await planRollout(plane, request);
  const { patch = {}, action = "up" } = request;
  const id = randomUUID();
  await withRollouts(plane, async (tx) => {
    await refuseOverlap(tx, id, members);
    await tx.query(
      `INSERT INTO plane_rollouts (id, action, actor, sealed_patch, keys, course, state)
       VALUES ($1, $2, $3, $4, $5::text::json, $6::text::json, 'running')`,
      [id, action, actor, plane.vault.encrypt(patch, id), JSON.stringify(keysOf(patch)), JSON.stringify(course)],
    );
    await insertMembers(tx, id, members);
    await tx.query(
      `DELETE FROM plane_rollouts
       WHERE NOT is_active AND number IN (SELECT number FROM plane_rollouts ORDER BY number DESC OFFSET $1)`,
      [KEPT],
    );
  });
  return id;
}

/** Whoever resumes or reverts a rollout is the actor of its runs from then on. */
export function steerRollout(plane: Plane, id: string, verb: Verb, actor: string): Promise<void> {
  return withRollouts(plane, async (tx) => {
    const rollout = await requireRollout(tx, id);
    const { course } = rollout;
    // A request that is sent again, as when its answer was lost, changes nothing.
    if (course.state === "running" && (verb === "resume" || (verb === "revert" && course.reverting))) return;
    const hasNoPatch = verb === "revert" && rollout.keys.length === 0 && !course.secrets;
    const objection = hasNoPatch ? "It changed no spec, so there is nothing to revert." : objectionTo(verb, course);
    if (objection) throw new HttpError(409, objection);
    const members = await allMembers(tx, id);
    await changing(tx, rollout, members, () => VERBS[verb](course, members));
    if (verb === "cancel") return;
    await refuseOverlap(tx, id, members);
    await tx.query("UPDATE plane_rollouts SET actor = $2 WHERE id = $1", [id, actor]);
  });
}

function summaryOf(row: RolloutRow, counts: Record<string, number>): RolloutSummary {
  const { id, action, actor, keys } = row;
  const { state, error, secrets, reverting, waveSize, watchSeconds } = row.course;
  return {
    ...{ id, state, action, secrets, reverting, keys, waveSize, watchSeconds, actor, error, counts },
    createdAt: row.created_at.toISOString(),
    updatedAt: row.updated_at.toISOString(),
  };
}

export async function rolloutView(db: Sql, id: string): Promise<Rollout> {
  const row = await requireRollout(db, id);
  const tenants = inOrderOfWaves(await allMembers(db, id));
  const counts: Record<string, number> = {};
  for (const { outcome } of tenants) counts[outcome] = (counts[outcome] ?? 0) + 1;
  return { ...summaryOf(row, counts), tenants };
}

/** The latest first. */
export async function rolloutsAfter(db: Sql, after: string | undefined, limit: number): Promise<RolloutPage> {
  const before = after ? (await requireRollout(db, after)).number : null;
  const { rows } = await db.query<RolloutRow & { counts: Record<string, number> }>(
    `SELECT *, (
       SELECT json_object_agg(outcome, count)
       FROM (SELECT outcome, count(*) FROM plane_rollout_tenants WHERE rollout = id GROUP BY outcome) AS counted
     ) AS counts
     FROM plane_rollouts WHERE $1::integer IS NULL OR number < $1 ORDER BY number DESC LIMIT $2`,
    [before, limit + 1],
  );
  const rollouts = rows.slice(0, limit).map((row) => summaryOf(row, row.counts));
  return { rollouts, next: rows.length > limit ? (rollouts.at(-1)?.id ?? null) : null };
}
