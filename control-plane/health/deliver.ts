/** Sends the queued announcements, oldest first. One that is not taken holds up the later ones, which keeps their order. */
import { type Chore, every } from "../chores";
import { firstRow } from "../db/queries";
import type { Plane } from "../plane";
import type { Announcement } from "./announce";
import { type Delivery, type Webhook, bodyOf } from "./webhook";

const [POLL_MS, PRESENCE_MS, DISCARD_MS] = [1_000, 60_000, 10_000];
/** Longer than a try can take, so that no other service sends the same message meanwhile. */
const CLAIM_SECONDS = 20;
const [MAX_PAUSE_SECONDS, MAX_RETRY_AFTER_SECONDS, GIVE_UP_HOURS] = [60, 900, 24];
/** These statuses are about one message, and that must not keep every later alert waiting for a day. */
const REFUSALS = [400, 409, 413, 422];
const MAX_REFUSED_TRIES = 3;

interface Notification {
  id: string;
  created_at: Date;
  body: Announcement;
  tries: number;
  is_old: boolean;
}

/** In how many seconds a message that failed is sent again. Undefined if it is dropped. */
export function retrySeconds(
  { tries, is_old }: Pick<Notification, "tries" | "is_old">,
  { status = 0, retryAfterSeconds = 0 }: Delivery,
): number | undefined {
  if (is_old || (REFUSALS.includes(status) && tries >= MAX_REFUSED_TRIES)) return undefined;
  return Math.max(Math.min(2 ** (tries - 1), MAX_PAUSE_SECONDS), Math.min(retryAfterSeconds, MAX_RETRY_AFTER_SECONDS));
}

async function deliver({ db, log, target }: Plane, webhook: Webhook, stopping: AbortSignal): Promise<void> {
  while (!stopping.aborted) {
    const next = await firstRow<Notification>(
      db,
      `UPDATE plane_notifications SET tries = tries + 1, try_at = now() + make_interval(secs => $1)
       WHERE position = (SELECT min(position) FROM plane_notifications) AND try_at <= now()
       RETURNING *, created_at < now() - make_interval(hours => $2) AS is_old`,
      [CLAIM_SECONDS, GIVE_UP_HOURS],
    );
    if (!next) return;
    const { id, body, tries } = next;
    const delivery = await webhook.send(id, bodyOf(id, next.created_at, target.mode, body));
    const seconds = delivery.problem === undefined ? undefined : retrySeconds(next, delivery);
    if (seconds === undefined) await db.query("DELETE FROM plane_notifications WHERE id = $1", [id]);
    else
      await db.query("UPDATE plane_notifications SET try_at = now() + make_interval(secs => $2) WHERE id = $1", [
        id,
        seconds,
      ]);
    if (delivery.problem !== undefined && (tries === 1 || seconds === undefined)) {
      const fate = seconds === undefined ? `It is dropped: ${body.text}` : "It is sent again.";
      log(`The webhook did not take a message (${body.type}). ${delivery.problem} ${fate}`);
    }
  }
}

/** Another service on this database may have the webhook, or be about to start with it. */
async function discard({ db }: Plane): Promise<void> {
  await db.query(
    `DELETE FROM plane_notifications WHERE created_at < now() - interval '1 minute'
       AND NOT EXISTS (SELECT FROM plane_health WHERE webhook_seen_at > now() - interval '1 hour')`,
    [],
  );
}

export function deliverAnnouncements(plane: Plane): Chore[] {
  const { db, webhook } = plane;
  if (!webhook) return [every(plane, DISCARD_MS, () => discard(plane))];
  return [
    every(plane, PRESENCE_MS, async () => void (await db.query("UPDATE plane_health SET webhook_seen_at = now()", []))),
    every(plane, POLL_MS, (stopping) => deliver(plane, webhook, stopping)),
  ];
}
