import type { Sql } from "../../database/sql";
import type { Status } from "../../tenants/types";
import { IS_UNPRICED } from "../cost/unpriced";
import { knownSpares } from "../spares/store";
import { HEALTH_FILTERS, type HealthFilter, STATUSES, type TenantPage, cost as costView } from "../views";
import type { TenantRow } from "./rows";
import { MATCHES_SEARCH, searchValues } from "./search";
import { summaryOf } from "./summary";

export interface Filter {
  search?: string;
  status?: Status;
  health?: HealthFilter;
}

export interface ListQuery extends Filter {
  after?: string;
  before?: string;
  limit: number;
}

type Totals = Pick<TenantPage, "offset" | "total" | "counts" | "healthCounts" | "monthlyCost" | "unpriced">;

/** Tenants that are alike in all that is counted. */
interface Group extends Pick<TenantRow, "status" | "cost"> {
  state: string | null;
  has_problems: boolean | null;
  count: number;
  earlier: number;
  unpriced: number;
}

const COLUMNS = `slug, name, status, tier, url, protect, cost, expires_at, manager, suspension, suspended_at, suspend_at,
  health, backup, hold, payment_failed, error, action, options, job_state, failures, worker, retry_at, created_at,
  updated_at`;
/** As `summaryOf` shows it. */
const HEALTH = "(CASE WHEN suspended_at IS NULL AND status <> 'DESTROYED' THEN health END)";
const [STATE, HAS_PROBLEMS] = [`${HEALTH} ->> 'state'`, `${HEALTH} -> 'problems' <> '[]'`];

const zeroes = <Key extends string>(keys: readonly Key[]): Record<Key, number> =>
  Object.fromEntries(keys.map((key) => [key, 0])) as Record<Key, number>;

const hasHealth = (group: Group, health: HealthFilter | undefined): boolean =>
  health === undefined || (health === "problems" ? group.has_problems === true : group.state === health);

function costOf(groups: readonly Group[]): TenantPage["monthlyCost"] {
  const cents = new Map<string, number>();
  for (const { cost, count } of groups) {
    for (const { amount, currency } of costView.safeParse(cost).data?.totals ?? []) {
      const sum = (cents.get(currency) ?? 0) + Math.round(amount * 100) * count;
      if (Number.isFinite(sum)) cents.set(currency, sum);
    }
  }
  return [...cents].sort().map(([currency, sum]) => ({ amount: sum / 100, currency }));
}

/** @param first The slug at which the page starts, for `offset`. */
export async function fleetTotals(db: Sql, { search = "", status, health }: Filter = {}, first = ""): Promise<Totals> {
  // Few tenants differ in cost, so grouping by it leaves little to add up.
  const { rows } = await db.query<Group>(
    `SELECT status, cost, ${STATE} AS state, ${HAS_PROBLEMS} AS has_problems, count(*)::int,
       count(*) FILTER (WHERE slug < $4)::int AS earlier, count(*) FILTER (WHERE ${IS_UNPRICED})::int AS unpriced
     FROM plane_tenants WHERE ${MATCHES_SEARCH} GROUP BY 1, 2, 3, 4`,
    [...searchValues(search), first],
  );
  const [counts, healthCounts] = [zeroes(STATUSES), zeroes(HEALTH_FILTERS)];
  const ofStatus = rows.filter((group) => status === undefined || group.status === status);
  for (const group of rows) {
    if (hasHealth(group, health)) counts[STATUSES.includes(group.status) ? group.status : "FAILED"] += group.count;
  }
  for (const group of ofStatus) {
    for (const each of HEALTH_FILTERS) if (hasHealth(group, each)) healthCounts[each] += group.count;
  }
  const matching = ofStatus.filter((group) => hasHealth(group, health));
  const sum = (key: "count" | "earlier" | "unpriced"): number => matching.reduce((all, group) => all + group[key], 0);
  const monthlyCost = costOf(matching);
  return { offset: sum("earlier"), total: sum("count"), counts, healthCounts, monthlyCost, unpriced: sum("unpriced") };
}

/** A page of the fleet, by slug. It reads the database alone. */
export async function listFleet(db: Sql, query: ListQuery): Promise<Omit<TenantPage, "mode">> {
  const { search = "", status = null, health = null, after = "", before, limit } = query;
  const isBackward = before !== undefined;
  const { rows } = await db.query<TenantRow>(
    `SELECT ${COLUMNS} FROM plane_tenants
     WHERE ${MATCHES_SEARCH} AND ($4::text IS NULL OR status = $4)
       AND ($5::text IS NULL OR CASE WHEN $5 = 'problems' THEN ${HAS_PROBLEMS} ELSE ${STATE} = $5 END)
       AND ${isBackward ? "slug < $6 ORDER BY slug DESC" : "slug > $6 ORDER BY slug"} LIMIT $7`,
    [...searchValues(search), status, health, before ?? after, limit + 1],
  );
  // Going back to the start gives the whole first page, although tenants before it may have gone since.
  if (isBackward && rows.length < limit) return listFleet(db, { ...query, before: undefined, after: undefined });
  const tenants = rows.slice(0, limit).map(summaryOf);
  if (isBackward) tenants.reverse();
  // "!" sorts before every character of a slug, so an empty page starts just behind `after`.
  const first = tenants[0]?.slug ?? `${after}!`;
  const totals = await fleetTotals(db, query, first);
  const hasNext = isBackward ? totals.offset + tenants.length < totals.total : rows.length > limit;
  const next = hasNext ? (tenants.at(-1)?.slug ?? null) : null;
  const known = await knownSpares(db);
  const spares = { count: known.spares.length, monthlyCost: known.monthlyCost };
  return { tenants, next, previous: totals.offset > 0 ? first : null, ...totals, spares };
}
