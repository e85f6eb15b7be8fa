import type { Sql } from "../../database/sql";
import type { BackupState } from "./views";

/** Notes a backup that has just worked. */
export async function noteBackup(db: Sql, slug: string, id: string): Promise<void> {
  const state: BackupState = { id, at: new Date().toISOString(), error: null, overdue: false };
  await db.query("UPDATE plane_tenants SET backup = $2 WHERE slug = $1", [slug, state]);
}
