import { linkSignals } from "../../core/abort";
import { pause } from "../../core/retry";
import type { Sql } from "../../database/sql";
import type { Progress, Status } from "../../tenants/types";

export type EventBody = Progress | { type: "status"; status: Status; message: string };
/** A tenant's events are numbered from 1 under its row's lock, so a reader that resumes misses none. */
export type TenantEvent = EventBody & { id: number; at: string };

const POLL_MS = 250;

/** Adds a running job's progress, unless the job has been given to another worker. */
export async function addEvents(
  db: Sql,
  job: { id: string; slug: string },
  events: readonly { at: Date; event: Progress }[],
): Promise<void> {
  await db.query(
    `WITH tenant AS (
       UPDATE plane_tenants SET last_event = last_event + $3 WHERE slug = $1 AND job_id = $2 RETURNING last_event
     ) INSERT INTO plane_events (slug, id, at, event)
     SELECT $1, last_event - $3 + position, at::timestamptz, event::json
     FROM tenant, unnest($4::text[], $5::text[]) WITH ORDINALITY AS batch (at, event, position)`,
    [
      ...[job.slug, job.id, events.length],
      events.map(({ at }) => at.toISOString()),
      events.map(({ event }) => JSON.stringify(event)),
    ],
  );
}

export async function eventsAfter(db: Sql, slug: string, after: number, limit: number): Promise<TenantEvent[]> {
  const { rows } = await db.query<{ id: number; at: Date; event: EventBody }>(
    "SELECT id, at, event FROM plane_events WHERE slug = $1 AND id > $2 ORDER BY id LIMIT $3",
    [slug, after, limit],
  );
  return rows.map(({ id, at, event }) => ({ ...event, id, at: at.toISOString() }));
}

/** Learns of events that any process adds, with one query for all of this one's streams. */
export class EventWatch {
  private readonly waiting = new Set<{ slug: string; id: number; news: AbortController }>();

  constructor(private readonly db: Sql) {}

  /** Whether the tenant has an event after that one, before the time is up or the signal fires. */
  async beyond(slug: string, id: number, waitMs: number, signal: AbortSignal): Promise<boolean> {
    const waiter = { slug, id, news: new AbortController() };
    const either = linkSignals(signal, waiter.news.signal);
    this.waiting.add(waiter);
    await pause(waitMs, either.signal);
    this.waiting.delete(waiter);
    either.unlink();
    return waiter.news.signal.aborted;
  }

  async run(signal: AbortSignal): Promise<void> {
    // After an error, the streams carry on from where they are once the database is back.
    while (await pause(POLL_MS, signal)) await this.look().catch(() => undefined);
  }

  private async look(): Promise<void> {
    const slugs = [...this.waiting].map(({ slug }) => slug);
    if (slugs.length === 0) return;
    const { rows } = await this.db.query<{ slug: string; last_event: number }>(
      "SELECT slug, last_event FROM plane_tenants WHERE slug = ANY($1::text[])",
      [slugs],
    );
    const newest = new Map(rows.map(({ slug, last_event }) => [slug, last_event]));
    for (const { slug, id, news } of this.waiting) if ((newest.get(slug) ?? 0) > id) news.abort();
  }
}
