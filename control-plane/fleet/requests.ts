/** What can be asked of the fleet. A request and its job are stored in one transaction. */
import { randomUUID } from "node:crypto";
import { refuseAny } from "../../core/errors";
import type { Sql } from "../../database/sql";
import { type SpecRequest, defaultedKeys, keepDefaults } from "../../spec/defaults";
import { expiryProblems } from "../../spec/expiry";
import { urlOf } from "../../spec/hostnames";
import { HttpError } from "../http-error";
import type { Plane } from "../plane";
import { refuseTakenDomains } from "./domains";
import { isolated } from "./isolate";
import { type Action, type Changes, type RunOptions, type TenantRow } from "./rows";
import { changeTenant, insertTenants, isDue, isManaged, lockTenant, storedSpec, withTenant } from "./rows";

/** For a tenant whose stack is gone. */
export const GONE = { suspension: null, suspended_at: null, stack_digest: null, health: null } satisfies Changes;
/** For a tenant that is built again after it was destroyed. */
export const REBUILT = {
  ...GONE,
  ...({ outcome: "PENDING", teardown: null, outline: null, owned: false, manager: "control-plane" } as const),
} satisfies Changes;

export const TAKEN = "A tenant made outside the control plane has this slug. To take it over, PUT its spec.";

export function columnsOf({ vault }: Plane, { spec, defaulted }: SpecRequest): Changes {
  return {
    name: spec.name,
    tier: spec.tier,
    url: urlOf(spec),
    domains: spec.domains ?? [],
    protect: spec.protect,
    spec_expires_at: spec.expiresAt ? new Date(spec.expiresAt) : null,
    sealed_spec: vault.encrypt(spec, spec.slug),
    spec_digest: vault.digest(spec),
    defaulted,
  };
}

/** Sets what is wanted of a locked tenant. A tenant has one job: a run in progress is followed by another. */
export async function scheduleJob(
  { queue }: Plane,
  tx: Sql,
  row: TenantRow,
  wanted: Changes & { action: Action },
  message: string,
): Promise<TenantRow> {
  const hasJob = row.job_state === "running" || row.job_state === "queued";
  const id = randomUUID();
  if (!hasJob) await queue.send(tx, [{ slug: row.slug, id }]);
  const job: Changes = hasJob ? {} : { job_id: id, job_state: "queued", retry_at: null };
  const fresh: Changes = { options: {}, actor: null, error: null, failures: 0, revision: row.revision + 1 };
  return changeTenant(tx, row.slug, { ...fresh, ...job, ...wanted }, message);
}

export interface TenantOrder extends SpecRequest {
  /** Absent for a checkout. */
  actor?: string;
}

/** Each spec's row, or undefined where its slug is taken, by an earlier one of these too. */
export async function addTenants(
  plane: Plane,
  tx: Sql,
  requests: readonly TenantOrder[],
  message = "Accepted.",
): Promise<(TenantRow | undefined)[]> {
  const wanted = requests.map((request) => ({
    slug: request.spec.slug,
    row: {
      ...columnsOf(plane, request),
      ...({ action: "up", job_id: randomUUID(), job_state: "queued" } as const),
      actor: request.actor ?? null,
      edited_by: request.actor ?? null,
    },
  }));
  // In one order everywhere, so that two services cannot deadlock.
  const bySlug = wanted.toSorted((one, other) => Number(one.slug > other.slug) - Number(one.slug < other.slug));
  const added = await insertTenants(tx, bySlug, message);
  await plane.queue.send(
    tx,
    added.map(({ slug, job_id }) => ({ slug, id: `${job_id}` })),
  );
  return wanted.map(({ row }) => added.find(({ job_id }) => job_id === row.job_id));
}

export function refuseIfDestroyed(row: TenantRow): void {
  if (row.action !== "destroy" && !row.teardown) return;
  throw new HttpError(
    409,
    row.status === "DESTROYED"
      ? `${row.slug} has been destroyed. POST /tenants builds it anew.`
      : `${row.slug} is being destroyed. Once it is DESTROYED, POST /tenants builds it anew.`,
  );
}

export function refuseIfUnmanaged(row: TenantRow): void {
  if (isManaged(row)) return;
  const fix =
    row.manager === "program"
      ? "Its stack holds other resources too, so change it with the program that made it."
      : `POST /tenants/${row.slug}/adopt takes it over.`;
  throw new HttpError(409, `${row.slug} was made outside the control plane. ${fix}`);
}

/** For a request that acts on a tenant's servers as they are. */
export function requireBuilt(row: TenantRow): void {
  refuseIfDestroyed(row);
  refuseIfUnmanaged(row);
  if (!row.outline) throw new HttpError(409, `${row.slug} has never been healthy. Send this again once it is.`);
}

/** A slug's next tenant may be another customer's, whom the last one's subscription must not expire. */
export async function endBilling(tx: Sql, slug: string): Promise<{ changes: Changes; said: string[] }> {
  const { rows } = await tx.query<{ id: string }>("UPDATE plane_orders SET slug = NULL WHERE slug = $1 RETURNING id", [
    slug,
  ]);
  return {
    changes: {
      payment_failed: false,
      billing_expires_at: null,
      grace_days: null,
      suspend_at: null,
      hold: null,
      has_two_editors: false,
    },
    said: rows.map(({ id }) => `The checkout ${id} no longer pays for it.`),
  };
}

/** Whether it is the order that made this tenant, although a default may have changed since. */
function isRepeat(plane: Plane, row: TenantRow, { spec, defaulted }: SpecRequest): boolean {
  const leftOutOfBoth = Object.entries(defaulted).map(([label, keys]) => {
    // The first release did not note what was left out, and the image is the one default that has changed since.
    const before = row.defaulted ? defaultedKeys(row.defaulted, label) : ["image"];
    return [label, keys.filter((key) => before.includes(key))];
  });
  const kept = keepDefaults(spec, Object.fromEntries(leftOutOfBoth), storedSpec(plane, row)?.servers ?? []);
  return row.spec_digest === plane.vault.digest(kept);
}

export function createTenant(plane: Plane, request: TenantOrder): Promise<TenantRow> {
  const { slug, expiresAt } = request.spec;
  return plane.db.transaction(async (tx) => {
    await refuseTakenDomains(tx, request.spec);
    const pastExpiry = expiryProblems(undefined, expiresAt);
    const [added] = pastExpiry.length > 0 ? [] : await addTenants(plane, tx, [request]);
    if (added) return added;
    const row = await lockTenant(tx, slug);
    if (!row || row.status === "DESTROYED") refuseAny(pastExpiry);
    if (!row) throw new HttpError(409, `${slug} changed hands just now. Send the request again.`);
    if (row.status === "DESTROYED") {
      const { changes, said } = await endBilling(tx, slug);
      const actor = request.actor ?? null;
      const edit: Changes = { ...columnsOf(plane, request), spec_version: row.spec_version + 1, edited_by: actor };
      const message = ["Accepted.", ...said].join(" ");
      return scheduleJob(plane, tx, row, { ...edit, ...REBUILT, ...changes, action: "up", actor }, message);
    }
    refuseIfDestroyed(row);
    if (!isManaged(row)) throw new HttpError(409, `${TAKEN} Or set another slug.`);
    if (isRepeat(plane, row, request)) return row;
    refuseAny(expiryProblems(storedSpec(plane, row)?.expiresAt, expiresAt));
    throw new HttpError(
      409,
      `${slug} is held by a tenant with another spec. Set another slug, or PUT /tenants/${slug}.`,
    );
  });
}

export function removeTenant(
  plane: Plane,
  slug: string,
  { force = false, backup = true }: Pick<RunOptions, "force" | "backup">,
  actor: string,
): Promise<TenantRow> {
  return withTenant(plane, slug, async (tx, row) => {
    const allowsMore = force || (!backup && row.options?.backup !== false);
    const isUnderWay = row.action === "destroy" && row.job_id !== null && row.job_state !== "retrying" && !allowsMore;
    if (row.status === "DESTROYED" || isUnderWay) return row;
    refuseIfUnmanaged(row);
    if (row.protect) {
      throw new HttpError(409, `${slug} is protected. PUT its spec with "protect": false, and let that run end.`);
    }
    const message = `Its destruction was asked for${backup ? "" : ", with no backup"}.`;
    return scheduleJob(plane, tx, row, { action: "destroy", options: { force, backup }, actor }, message);
  });
}

export function retryTenant(plane: Plane, slug: string, actor: string): Promise<TenantRow> {
  return withTenant(plane, slug, async (tx, row) => {
    if (row.job_state === "running" || row.job_state === "queued") return row;
    if (!row.action && (row.error === null || row.teardown)) {
      throw new HttpError(409, `${slug} is ${row.status}, and has no failed run to retry.`);
    }
    refuseIfUnmanaged(row);
    const action = row.action && row.action !== "rollback" ? row.action : "up";
    return scheduleJob(plane, tx, row, { action, options: row.options, actor }, "A retry was asked for.");
  });
}

/** Asks for a job that would be lost if it replaced another, or were replaced by one. The row is locked. */
export function scheduleAlone(
  plane: Plane,
  tx: Sql,
  row: TenantRow,
  wanted: Changes & { action: Action },
  message: string,
): Promise<TenantRow> {
  requireBuilt(row);
  if (row.job_id) throw new HttpError(409, `${row.slug} has a job in hand (${row.action}). Send this again after it.`);
  return scheduleJob(plane, tx, row, wanted, message);
}

/** Makes a tenant from the command or plain Pulumi the control plane's. Nothing runs. */
export function adoptTenant(plane: Plane, slug: string, actor: string): Promise<TenantRow> {
  return withTenant(plane, slug, async (tx, row) => {
    refuseIfDestroyed(row);
    if (isManaged(row)) return row;
    if (row.manager === "program") refuseIfUnmanaged(row);
    if (isDue(row)) {
      throw new HttpError(409, `${slug} has expired, and would be torn down at once. PATCH its expiresAt instead.`);
    }
    return changeTenant(tx, slug, { manager: "control-plane", owned: true }, `It was taken over by ${actor}.`);
  });
}

/**
 * Starts on the tenants whose time is up. One that has a job is left until that is over. The order is random, so that
 * damaged rows cannot take every turn.
 */
export async function expireTenants(plane: Plane): Promise<void> {
  await plane.db.transaction(async (tx) => {
    const { rows } = await tx.query<TenantRow>(
      `SELECT * FROM plane_tenants
       WHERE expires_at BETWEEN 'epoch' AND $1 AND outcome <> 'DESTROYED' AND NOT protect AND job_id IS NULL
         AND manager = 'control-plane'
       ORDER BY random() LIMIT 20 FOR UPDATE SKIP LOCKED`,
      [new Date()],
    );
    for (const row of rows) {
      await isolated(plane, tx, row.slug, () => scheduleJob(plane, tx, row, { action: "expire" }, "It has expired."));
    }
  });
}
