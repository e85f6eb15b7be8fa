import type { Sql } from "../../database/sql";

export interface Announcement {
  /** Such as `tenant.ready`, `rollout.stopped` or `backup.failed`. */
  type: string;
  slug?: string;
  /** One or two sentences for a person, with no secret. */
  text: string;
  /** For a program. */
  details?: Record<string, unknown>;
}

/** Queues a message for the webhook. Call it in the transaction that makes it true, so that it is told once. */
export async function announce(tx: Sql, announcement: Announcement): Promise<void> {
  await tx.query("INSERT INTO plane_notifications (body) VALUES ($1::text::json)", [JSON.stringify(announcement)]);
}
