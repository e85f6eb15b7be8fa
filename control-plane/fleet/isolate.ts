import { messageOf } from "../../core/errors";
import { DatabaseError, type Sql } from "../../database/sql";
import { storable } from "../db/queries";
import type { Plane } from "../plane";

/** PostgreSQL's classes for a bad value and a broken constraint. Other errors may pass, and concern every row. */
const BAD_DATA = /^2[23]/;

function isFaultOfRow(error: unknown): boolean {
  if (error instanceof DatabaseError) return BAD_DATA.test(`${error.sqlState}`);
  const { code } = error as { code?: string };
  return code === undefined || BAD_DATA.test(code);
}

async function attempt<T>(tx: Sql, work: () => Promise<T>): Promise<{ value: T } | { error: unknown }> {
  await tx.query("SAVEPOINT one_tenant");
  try {
    return { value: await work() };
  } catch (error) {
    if (!isFaultOfRow(error)) throw error;
    await tx.query("ROLLBACK TO SAVEPOINT one_tenant");
    return { error };
  }
}

/**
 * Does a worker's background work for one tenant. If that tenant's row is damaged, it loses its job and shows the error, and the
 * transaction goes on for the others.
 */
export async function isolated<T>(plane: Plane, tx: Sql, slug: string, work: () => Promise<T>): Promise<T | undefined> {
  const outcome = await attempt(tx, work);
  if ("value" in outcome) return outcome.value;
  const message = storable(`Its row in the database is damaged. Mend it, and retry. ${messageOf(outcome.error)}`);
  await attempt(tx, async () => {
    const { rows } = await tx.query(
      `UPDATE plane_tenants SET error = $2, job_id = NULL, job_state = NULL, worker = NULL, retry_at = NULL
       WHERE slug = $1 AND (error IS DISTINCT FROM $2 OR job_id IS NOT NULL) RETURNING slug`,
      [slug, message],
    );
    if (rows.length > 0) plane.log(`${slug}: ${message}`);
  });
  return undefined;
}
