/** Each built tenant has a watch: when it is fetched and checked next, and what was found and told. */
import { isDeepStrictEqual } from "node:util";
import type { Sql } from "../../database/sql";
import type { Site } from "../../tenants/check/site";
import { firstRow, storable } from "../db/queries";
import type { TenantRow } from "../fleet/rows";
import { announce } from "./announce";
import { type Problem, type Verdict, alertsFor, healthAfter } from "./decide";
import type { HealthDetails } from "./views";

export interface WatchRow {
  slug: string;
  /** From the last spec that ran well. Null for a tenant that has none. */
  site: Site | null;
  fetched_at: Date | null;
  /** The first of the fetches that have failed in a row. */
  failing_since: Date | null;
  /** Whether the last thing told of it is that it is down. */
  is_down: boolean;
  certificate_expires_at: Date | null;
  certificate_problem: string | null;
  last_check: HealthDetails["lastCheck"];
  /** What the checks have found. */
  problems: Problem[];
}

export const HISTORY_LENGTH = 100;

/** Conditions on `plane_tenants`. A teardown counts once it deletes: until then it may wait for days for its backup. */
export const IS_BUILT = "(outline IS NOT NULL AND outcome <> 'DESTROYED')";
export const IS_WATCHED = `(${IS_BUILT} AND teardown IS NULL AND suspension IS NULL AND suspended_at IS NULL)`;

/** SQL for a column's next turn. It keeps its place in the period, so that turns which are spread out stay so. */
export function nextTurn(column: string, seconds: string): string {
  const periods = `floor(extract(epoch FROM now() - ${column})::float8 / ${seconds} + 1.5)`;
  return `${column} + make_interval(secs => ${seconds} * ${periods})`;
}

export type LockedWatch = WatchRow & Pick<TenantRow, "health" | "name"> & { is_watched: boolean };

/** For a tenant whose row this transaction has locked. Every change of a tenant's health is made under that lock. */
export function watchOf(tx: Sql, slug: string): Promise<LockedWatch | undefined> {
  return firstRow(
    tx,
    `SELECT plane_watches.*, health, name, ${IS_WATCHED} AS is_watched
     FROM plane_watches JOIN plane_tenants USING (slug) WHERE slug = $1`,
    [slug],
  );
}

export async function addToHistory(tx: Sql, slug: string, { state, detail }: Verdict, at: string): Promise<void> {
  const values = [slug, at, state, detail];
  await tx.query("INSERT INTO plane_health_history (slug, at, state, detail) VALUES ($1, $2, $3, $4)", values);
  await tx.query(
    `DELETE FROM plane_health_history WHERE slug = $1
       AND id <= (SELECT id FROM plane_health_history WHERE slug = $1 ORDER BY id DESC OFFSET $2 LIMIT 1)`,
    [slug, HISTORY_LENGTH],
  );
}

export type Observed = Partial<Pick<WatchRow, "certificate_problem" | "problems">> & { verdict?: Verdict };

/** Stores what was seen, with the health, the history and the alerts that follow from it. Returns the alerts' texts. */
export async function observe(tx: Sql, watch: LockedWatch, { verdict: seen, ...found }: Observed): Promise<string[]> {
  const { slug, health: before } = watch;
  const verdict = seen && watch.is_watched ? { ...seen, detail: seen.detail && storable(seen.detail) } : undefined;
  const isDown = !verdict || verdict.state === "unknown" ? watch.is_down : verdict.state === "down";
  const after = { ...watch, ...found, is_down: isDown };
  await tx.query(
    "UPDATE plane_watches SET is_down = $2, certificate_problem = $3, problems = $4::text::json WHERE slug = $1",
    [slug, isDown, after.certificate_problem, JSON.stringify(after.problems)],
  );
  const health = healthAfter(after, verdict, new Date());
  if (watch.is_watched && !isDeepStrictEqual(health, before)) {
    await tx.query("UPDATE plane_tenants SET health = $2 WHERE slug = $1", [slug, health]);
    if (verdict && health.state !== before?.state) await addToHistory(tx, slug, verdict, health.since);
  }
  const alerts = alertsFor(watch, after, health);
  for (const alert of alerts) await announce(tx, alert);
  return alerts.map(({ text }) => text);
}
