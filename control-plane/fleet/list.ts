import type { Sql } from "../../database/sql";
import type { Status } from "../../tenants/types";
import { STATUSES, type TenantPage, cost as costView } from "../views";
import type { TenantRow } from "./rows";
import { summaryOf } from "./summary";

export interface ListQuery {
  /** Text in the name or the slug, in any case. */
  search?: string;
  status?: Status;
  after?: string;
  limit: number;
}

const MATCHES = "($1 = '' OR strpos(slug, lower($1)) > 0 OR strpos(lower(name), lower($1)) > 0)";
const COLUMNS = `slug, name, status, tier, url, protect, cost, expires_at, manager, suspension,
  suspended_at, suspend_at, health, backup, hold,   payment_failed, error, action, options, job_state, failures, worker, retry_at, created_at, updated_at`;

export async function fleetTotals(db: Sql, search = ""): Promise<Pick<TenantPage, "counts" | "monthlyCost">> {
  // Few tenants differ in cost, so grouping by it leaves little to add up.
  const { rows } = await db.query<Pick<TenantRow, "status" | "cost"> & { count: number }>(
    `SELECT status, cost, count(*)::int FROM plane_tenants WHERE ${MATCHES} GROUP BY status, cost`,
    [search],
  );
  const counts = Object.fromEntries(STATUSES.map((status) => [status, 0])) as TenantPage["counts"];
  const cents = new Map<string, number>();
  for (const { status, cost, count } of rows) {
    counts[STATUSES.includes(status) ? status : "FAILED"] += count;
    for (const { amount, currency } of costView.safeParse(cost).data?.totals ?? []) {
      const sum = (cents.get(currency) ?? 0) + Math.round(amount * 100) * count;
      if (Number.isFinite(sum)) cents.set(currency, sum);
    }
  }
  return { counts, monthlyCost: [...cents].sort().map(([currency, sum]) => ({ amount: sum / 100, currency })) };
}

/** A page of the fleet, by slug. It reads the database alone. */
export async function listFleet(db: Sql, query: ListQuery): Promise<Omit<TenantPage, "mode">> {
  const { search = "", status = null, after = "", limit } = query;
  const { rows } = await db.query<TenantRow>(
    `SELECT ${COLUMNS} FROM plane_tenants
     WHERE ${MATCHES} AND ($2::text IS NULL OR status = $2) AND slug > $3 ORDER BY slug LIMIT $4`,
    [search, status, after, limit + 1],
  );
  const tenants = rows.slice(0, limit).map(summaryOf);
  const next = rows.length > limit ? (tenants.at(-1)?.slug ?? null) : null;
  return { tenants, next, ...(await fleetTotals(db, search)) };
}
