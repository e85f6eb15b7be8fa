/** A row's `suspension` says what is wanted and its `suspended_at` what is so. A job follows wherever they differ. */
import type { Sql } from "../../database/sql";
import { HttpError } from "../http-error";
import type { Plane } from "../plane";
import { isolated } from "./isolate";
import { requireBuilt, scheduleJob } from "./requests";
import { type TenantRow, changeTenant, withTenant } from "./rows";

type Suspension = TenantRow["suspension"];

export const isSuspensionJob = ({ action }: Pick<TenantRow, "action">): boolean =>
  action === "suspend" || action === "resume";

/** The job that would make a tenant as it is wanted, if it needs one. */
export function dueAction({ suspension, suspended_at, teardown }: TenantRow): "suspend" | "resume" | undefined {
  if (teardown || (suspension === null) === (suspended_at === null)) return undefined;
  return suspension ? "suspend" : "resume";
}

/** For a locked row. A job of another kind is not replaced: this one follows it. */
export function setSuspension(
  plane: Plane,
  tx: Sql,
  row: TenantRow,
  suspension: Suspension,
  { message, actor = null }: { message: string; actor?: string | null },
): Promise<TenantRow> {
  // A suspend or a resume that is under way may have done half of its work, so the opposite has to run too.
  const isDue = isSuspensionJob(row) || (row.job_id === null && dueAction({ ...row, suspension }) !== undefined);
  if (!isDue) return changeTenant(tx, row.slug, { suspension }, message);
  return scheduleJob(plane, tx, row, { suspension, action: suspension ? "suspend" : "resume", actor }, message);
}

export function requestSuspension(plane: Plane, slug: string, isWanted: boolean, actor: string): Promise<TenantRow> {
  return withTenant(plane, slug, async (tx, row) => {
    requireBuilt(row);
    if (row.action === "expire") throw new HttpError(409, `${slug} has expired, and is about to be torn down.`);
    const suspension = isWanted ? "operator" : null;
    if (row.suspension === suspension) return row;
    const message = `${actor} asked to ${isWanted ? "suspend" : "resume"} it.`;
    return setSuspension(plane, tx, row, suspension, { message, actor });
  });
}

/** Suspends the tenants whose subscriptions have ended. One that has expired too is left to its teardown. */
export async function suspendUnpaid(plane: Plane): Promise<void> {
  await plane.db.transaction(async (tx) => {
    const { rows } = await tx.query<TenantRow>(
      `SELECT * FROM plane_tenants
       WHERE suspend_at <= $1 AND expires_at > $1 AND NOT protect AND outline IS NOT NULL AND teardown IS NULL
       ORDER BY random() LIMIT 20 FOR UPDATE SKIP LOCKED`,
      [new Date()],
    );
    for (const row of rows) {
      await isolated(plane, tx, row.slug, async () => {
        await tx.query("UPDATE plane_tenants SET suspend_at = NULL WHERE slug = $1", [row.slug]);
        if (row.suspension) return;
        await setSuspension(plane, tx, row, "billing", { message: "It is suspended, as its subscription has ended." });
      });
    }
  });
}
