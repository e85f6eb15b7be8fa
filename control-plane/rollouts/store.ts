/** A rollout's rows. */
import type { Sql } from "../../database/sql";
import type { RolloutAction } from "../../tenants/rollout/types";
import { type Course, type Member, isOpen } from "../../tenants/rollout/waves";
import { firstRow } from "../db/queries";
import { HttpError } from "../http-error";
import type { Plane } from "../plane";

export interface RolloutRow {
  id: string;
  number: number;
  action: RolloutAction;
  actor: string;
  sealed_patch: string;
  keys: string[];
  course: Course;
  /** Whether it is running, or still has a run or a watch to see to its end. */
  is_active: boolean;
  /** The operation that is fetching its sites. */
  look: string | null;
  /** Until when its starts have used up the share of the clouds' rate limits that rollouts have. */
  paced_until: Date;
  created_at: Date;
  updated_at: Date;
}

export interface PlaneMember extends Member {
  /** The tenant when the rollout was planned: its `spec_version`, and a digest of what it had at the patch's keys. */
  planned: { version: number; digest: string };
  /** The tenant's row as the rollout left it. `patched` is a digest of what it had at the patch's keys. */
  left?: { version: number; revision: number; digest: string; patched: string };
  /** The operation that is rotating its secrets. */
  operation?: string;
  /** Its site before its change. */
  seen?: { at: number; isDown: boolean };
}

const OPEN = "outcome IN ('pending', 'running', 'watching')";

/** Whatever changes a rollout or a hold takes this one lock, so two rollouts cannot both take a tenant. */
export function withRollouts<T>({ db }: Plane, work: (tx: Sql) => Promise<T>): Promise<T> {
  return db.transaction(async (tx) => {
    await tx.query("SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || ' rollouts', 0))", []);
    return work(tx);
  });
}

export async function requireRollout(db: Sql, id: string): Promise<RolloutRow> {
  const isId = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(id);
  const row = isId && (await firstRow<RolloutRow>(db, "SELECT * FROM plane_rollouts WHERE id = $1", [id]));
  if (!row) throw new HttpError(404, "There is no such rollout. GET /rollouts lists them.");
  return row;
}

async function membersWhere(db: Sql, id: string, condition: string): Promise<PlaneMember[]> {
  const query = `SELECT member FROM plane_rollout_tenants WHERE rollout = $1 AND ${condition} ORDER BY position`;
  return (await db.query<{ member: PlaneMember }>(query, [id])).rows.map(({ member }) => member);
}

export const allMembers = (db: Sql, id: string): Promise<PlaneMember[]> => membersWhere(db, id, "true");

/** What `currentWave` would give, without reading a large fleet at every turn. */
export function membersInHand(db: Sql, id: string): Promise<PlaneMember[]> {
  const earliest = `SELECT min(wave) FROM plane_rollout_tenants WHERE rollout = $1 AND ${OPEN}`;
  return membersWhere(db, id, `${OPEN} AND wave = (${earliest})`);
}

const MEMBERS = `unnest($2::text[], $3::integer[], $4::text[], $5::text[]) WITH ORDINALITY
  AS given (slug, wave, outcome, member, position)`;

function columnsOf(members: readonly PlaneMember[]): unknown[] {
  return [
    members.map(({ slug }) => slug),
    members.map(({ wave }) => wave),
    members.map(({ outcome }) => outcome),
    members.map((member) => JSON.stringify(member)),
  ];
}

export async function insertMembers(tx: Sql, id: string, members: readonly PlaneMember[]): Promise<void> {
  await tx.query(
    `INSERT INTO plane_rollout_tenants (rollout, slug, position, wave, outcome, member)
     SELECT $1, slug, position, wave, outcome, member::json FROM ${MEMBERS}`,
    [id, ...columnsOf(members)],
  );
}

/** Lets `work` change a rollout and some of its members, and stores what it changed. */
export async function changing(
  tx: Sql,
  rollout: RolloutRow,
  members: readonly PlaneMember[],
  work: () => void | Promise<void>,
): Promise<void> {
  const [was, before] = [JSON.stringify(rollout), members.map((member) => JSON.stringify(member))];
  await work();
  const changed = members.filter((member, index) => JSON.stringify(member) !== before[index]);
  if (changed.length > 0) {
    await tx.query(
      `UPDATE plane_rollout_tenants AS stored SET wave = given.wave, outcome = given.outcome, member = given.member::json
       FROM ${MEMBERS} WHERE rollout = $1 AND stored.slug = given.slug`,
      [rollout.id, ...columnsOf(changed)],
    );
  }
  const { id, course, look, paced_until } = rollout;
  rollout.is_active = course.state === "running" || members.some((each) => isOpen(each) && each.outcome !== "pending");
  if (changed.length === 0 && JSON.stringify(rollout) === was) return;
  await tx.query(
    `UPDATE plane_rollouts
     SET course = $2::text::json, state = $3, is_active = $4, look = $5, paced_until = $6, updated_at = now()
     WHERE id = $1`,
    [id, JSON.stringify(course), course.state, rollout.is_active, look, paced_until],
  );
}

/** @throws HttpError if another running rollout has one of these tenants. */
export async function refuseOverlap(tx: Sql, id: string, members: readonly Member[]): Promise<void> {
  const rival = await firstRow<{ id: string; slug: string }>(
    tx,
    `SELECT id, slug FROM plane_rollouts JOIN plane_rollout_tenants ON rollout = id
     WHERE is_active AND state = 'running' AND id <> $1 AND outcome <> 'skipped' AND slug = ANY($2::text[]) LIMIT 1`,
    [id, members.filter(isOpen).map(({ slug }) => slug)],
  );
  if (!rival) return;
  throw new HttpError(409, `The rollout ${rival.id} is running, and has ${rival.slug} too. Wait for it, or cancel it.`);
}
