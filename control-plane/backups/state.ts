/** Writes a tenant's `backup` column. */
import type { Sql } from "../../database/sql";
import { storable } from "../db/queries";
import { inApiTerms } from "../fleet/api-terms";
import type { TenantRow } from "../fleet/rows";
import { announce } from "../health/announce";
import type { BackupState } from "./views";

const NONE: BackupState = { id: null, at: null, error: null, overdue: false };
/** The pause doubles with each failure, up to 320 minutes. */
const [FIRST_RETRY_SECONDS, MOST_DOUBLINGS] = [300, 6];

type Tenant = Pick<TenantRow, "slug" | "backup">;

async function store(db: Sql, slug: string, state: BackupState): Promise<void> {
  await db.query("UPDATE plane_tenants SET backup = $2 WHERE slug = $1", [slug, state]);
}

/** Notes a backup that has just worked. */
export async function noteBackup(db: Sql, slug: string, id: string, at = new Date().toISOString()): Promise<void> {
  await store(db, slug, { ...NONE, id, at });
  await db.query("UPDATE plane_backup_schedule SET failures = 0 WHERE slug = $1", [slug]);
}

/** For a locked row. Only the first failure since a backup worked is announced. */
export async function noteFailure(tx: Sql, { slug, backup }: Tenant, message: string): Promise<void> {
  const error = storable(inApiTerms(message));
  await store(tx, slug, { ...NONE, ...backup, error });
  await tx.query(
    `UPDATE plane_backup_schedule SET failures = failures + 1,
       due_at = LEAST(due_at, now() + make_interval(secs => $2 * power(2, LEAST(failures, $3)))) WHERE slug = $1`,
    [slug, FIRST_RETRY_SECONDS, MOST_DOUBLINGS],
  );
  if (backup?.error) return;
  const text = `The backup of ${slug} has failed. ${error.replace(/\s+/g, " ").slice(0, 300)}`;
  await announce(tx, { type: "backup.failed", slug, text, details: { error, lastBackupAt: backup?.at ?? null } });
}

/** For a locked row that is not overdue yet. */
export async function noteOverdue(tx: Sql, { slug, backup }: Tenant): Promise<void> {
  await store(tx, slug, { ...NONE, ...backup, overdue: true });
  const text = `The backup of ${slug} is overdue. ${backup?.at ? `Its last one is from ${backup.at}.` : "It has none."}`;
  await announce(tx, { type: "backup.overdue", slug, text, details: { lastBackupAt: backup?.at ?? null } });
}
