/** What can be asked of the fleet. A request and its job are stored in one transaction. */
import { randomUUID } from "node:crypto";
import { InputError, type Problem } from "../../core/errors";
import type { Sql } from "../../database/sql";
import { type Placed, type SpecRequest, defaultedKeys, keepDefaults } from "../../spec/defaults";
import { expiryProblems } from "../../spec/expiry";
import { urlOf } from "../../spec/hostnames";
import { objectionsTo, placementOf } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import { HttpError, unknownTenant } from "../http-error";
import type { Plane } from "../plane";
import { isolated } from "./isolate";
import { type Action, type Changes, type RunOptions, type TenantRow } from "./rows";
import { changeTenant, insertTenants, lockTenant, storedSpec } from "./rows";

/** For a tenant that is built again after it was destroyed. */
export const REBUILT = { outcome: "PENDING", teardown: null, outline: null, owned: false } satisfies Changes;

export const TAKEN = "A tenant made outside the control plane has this slug. To take it over, PUT its spec.";

/** Rewrites the flags that the library's messages name as the API's parameters. */
export function inApiTerms(text: string): string {
  return text
    .replace(/--allow-replace ([\w-]+)(?: \([^)]*Pulumi[^)]*\))?/g, "?allowReplace=$1")
    .replace("pass --rename", "take it over under its own name and base domain first");
}

function refuseAny(problems: Problem[]): void {
  if (problems.length === 0) return;
  throw new InputError(problems.map(({ path, message }) => ({ path, message: inApiTerms(message) })));
}

export function columnsOf({ vault }: Plane, { spec, defaulted }: SpecRequest): Changes {
  return {
    name: spec.name,
    tier: spec.tier,
    url: urlOf(spec),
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
  const fresh: Changes = { options: {}, error: null, failures: 0, revision: row.revision + 1 };
  return changeTenant(tx, row.slug, { ...fresh, ...job, ...wanted }, message);
}

/** Each spec's row, or undefined where its slug is taken, by an earlier one of these too. */
export async function addTenants(
  plane: Plane,
  tx: Sql,
  requests: readonly SpecRequest[],
  message = "Accepted.",
): Promise<(TenantRow | undefined)[]> {
  const wanted = requests.map((request) => ({
    slug: request.spec.slug,
    row: { ...columnsOf(plane, request), action: "up" as const, job_id: randomUUID(), job_state: "queued" as const },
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

function withTenant<T>(plane: Plane, slug: string, work: (tx: Sql, row: TenantRow) => Promise<T>): Promise<T> {
  return plane.db.transaction(async (tx) => {
    const row = await lockTenant(tx, slug);
    if (!row) throw unknownTenant(slug);
    return work(tx, row);
  });
}

function refuseIfDestroyed(row: TenantRow): void {
  if (row.action !== "destroy" && !row.teardown) return;
  throw new HttpError(
    409,
    row.status === "DESTROYED"
      ? `${row.slug} has been destroyed. POST /tenants builds it anew.`
      : `${row.slug} is being destroyed. Once it is DESTROYED, POST /tenants builds it anew.`,
  );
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

export function createTenant(plane: Plane, request: SpecRequest): Promise<TenantRow> {
  const { slug, expiresAt } = request.spec;
  return plane.db.transaction(async (tx) => {
    const pastExpiry = expiryProblems(undefined, expiresAt);
    const [added] = pastExpiry.length > 0 ? [] : await addTenants(plane, tx, [request]);
    if (added) return added;
    const row = await lockTenant(tx, slug);
    if (!row || row.status === "DESTROYED") refuseAny(pastExpiry);
    if (!row) throw new HttpError(409, `${slug} changed hands just now. Send the request again.`);
    if (row.status === "DESTROYED") {
      // This may be another customer, whom the last one's subscription must not expire.
      const { rows } = await tx.query<{ id: string }>(
        "UPDATE plane_orders SET slug = NULL WHERE slug = $1 RETURNING id",
        [slug],
      );
      const message = ["Accepted.", ...rows.map(({ id }) => `The checkout ${id} no longer pays for it.`)].join(" ");
      const unbilled: Changes = { payment_failed: false, billing_expires_at: null, grace_days: null, paid_until: null };
      return scheduleJob(
        plane,
        tx,
        row,
        { ...columnsOf(plane, request), ...REBUILT, ...unbilled, action: "up" },
        message,
      );
    }
    refuseIfDestroyed(row);
    if (isRepeat(plane, row, request)) return row;
    refuseAny(expiryProblems(storedSpec(plane, row)?.expiresAt, expiresAt));
    throw new HttpError(
      409,
      `${slug} is held by a tenant with another spec. Set another slug, or PUT /tenants/${slug}.`,
    );
  });
}

/** The servers as they last were when healthy, and then those that were only asked for. */
function knownServers({ outline }: TenantRow, stored: TenantSpec | undefined): Placed[] {
  const asked: Placed[] = stored?.servers ?? [];
  const built = (outline?.servers ?? []).map((server) => ({
    // The first release stored no plan in `outline`.
    plan: asked.find(({ label, cloud }) => label === server.label && cloud === server.cloud)?.plan,
    ...server,
  }));
  return [...built, ...asked];
}

/** @param read Gives the new spec. It is called under the row's lock, as it takes masked secrets from the stored one. */
export function updateTenant(
  plane: Plane,
  slug: string,
  read: (stored: TenantSpec | undefined) => SpecRequest,
  allowReplace: string[],
): Promise<TenantRow> {
  return withTenant(plane, slug, async (tx, row) => {
    const stored = storedSpec(plane, row);
    const { spec: sent, defaulted } = read(stored);
    refuseIfDestroyed(row);
    const spec = keepDefaults(sent, defaulted, knownServers(row, stored));
    const isSame = stored !== undefined && row.spec_digest === plane.vault.digest(spec);
    if (isSame && row.error === null && allowReplace.length === 0) return row;
    refuseAny([
      ...expiryProblems(stored?.expiresAt, spec.expiresAt),
      ...(row.outline ? objectionsTo(row.outline, placementOf(spec), allowReplace) : []),
    ]);
    // Only someone who has been told that the slug's stack was made elsewhere takes it over.
    const adopt = !row.owned && (row.error === TAKEN || row.options?.adopt === true);
    const wanted: Changes = {
      ...columnsOf(plane, { spec, defaulted }),
      protect: spec.protect || (row.protect && (row.outline !== null || row.job_state === "running")),
      options: { allowReplace, rename: !adopt, adopt },
    };
    return scheduleJob(plane, tx, row, { ...wanted, action: "up" }, "A new spec was accepted.");
  });
}

export function removeTenant(
  plane: Plane,
  slug: string,
  { force = false, backup = true }: Pick<RunOptions, "force" | "backup">,
): Promise<TenantRow> {
  return withTenant(plane, slug, async (tx, row) => {
    const allowsMore = force || (!backup && row.options?.backup !== false);
    const isUnderWay = row.action === "destroy" && row.job_id !== null && row.job_state !== "retrying" && !allowsMore;
    if (row.status === "DESTROYED" || isUnderWay) return row;
    if (row.protect) {
      throw new HttpError(409, `${slug} is protected. PUT its spec with "protect": false, and let that run end.`);
    }
    const message = `Its destruction was asked for${backup ? "" : ", with no backup"}.`;
    return scheduleJob(plane, tx, row, { action: "destroy", options: { force, backup } }, message);
  });
}

export function retryTenant(plane: Plane, slug: string): Promise<TenantRow> {
  return withTenant(plane, slug, async (tx, row) => {
    if (row.job_state === "running" || row.job_state === "queued") return row;
    if (!row.action && (row.error === null || row.teardown)) {
      throw new HttpError(409, `${slug} is ${row.status}, and has no failed run to retry.`);
    }
    const action = row.action && row.action !== "rollback" ? row.action : "up";
    return scheduleJob(plane, tx, row, { action, options: row.options }, "A retry was asked for.");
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
       ORDER BY random() LIMIT 20 FOR UPDATE SKIP LOCKED`,
      [new Date()],
    );
    for (const row of rows) {
      await isolated(plane, tx, row.slug, () => scheduleJob(plane, tx, row, { action: "expire" }, "It has expired."));
    }
  });
}
