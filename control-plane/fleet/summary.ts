/** A tenant's row as the API shows it. No value in one row may fail the list of them all. */
import { isInForce } from "../../tenants/rollout/outcomes";
import { type TenantSummary, tenantSummary } from "../views";
import { type TenantRow, isManaged } from "./rows";

/** A time that is not one becomes text that the view refuses. */
export function timeOf(time: Date): string {
  return new Date(time).toJSON() ?? "unreadable";
}

export const UNKNOWN_TIME = new Date(0).toISOString();

/** In place of the values that a row can hold and the view cannot. */
const FALLBACKS: Partial<TenantSummary> = {
  status: "FAILED",
  monthlyCost: { totals: [], complete: false },
  expiresAt: null,
  job: null,
  suspended: null,
  suspendsAt: null,
  health: null,
  backup: null,
  hold: null,
  createdAt: UNKNOWN_TIME,
  updatedAt: UNKNOWN_TIME,
};

export function summaryOf(row: Omit<TenantRow, "sealed_spec">): TenantSummary {
  const { slug, name, status, tier, url, protect, action, job_state: state, failures, worker } = row;
  const retryAt = row.retry_at && timeOf(row.retry_at);
  const backup = (action === "destroy" || action === "expire") && row.options?.backup !== false;
  const summary: TenantSummary = {
    ...{ slug, name, status, tier, url, protect },
    monthlyCost: row.cost,
    expiresAt: row.expires_at && timeOf(row.expires_at),
    managed: isManaged(row),
    suspended: row.suspended_at && { since: timeOf(row.suspended_at), by: row.suspension ?? "operator" },
    suspendsAt: row.suspend_at && !protect ? timeOf(row.suspend_at) : null,
    // Nothing fetches a suspended or destroyed tenant's site, so what was last seen of it no longer holds.
    health: row.suspended_at || status === "DESTROYED" ? null : row.health,
    backup: row.backup,
    hold: isInForce(row.hold) ? row.hold : null,
    paymentFailed: row.payment_failed,
    job: action && state && { action, state, backup, failures, worker, retryAt },
    error: row.error === null ? null : { message: row.error },
    createdAt: timeOf(row.created_at),
    updatedAt: timeOf(row.updated_at),
  };
  const bad = new Set(tenantSummary.safeParse(summary).error?.issues.map(({ path }) => path[0] as keyof TenantSummary));
  if (bad.size === 0) return summary;
  const message = `The database holds no readable ${[...bad].join(", ")} for it. ${row.error ?? ""}`.trim();
  return { ...summary, ...Object.fromEntries([...bad].map((key) => [key, FALLBACKS[key]])), error: { message } };
}
