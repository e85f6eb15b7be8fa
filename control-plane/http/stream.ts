import { Readable } from "node:stream";
import { z } from "zod";
import { withApiTerms } from "../fleet/api-terms";
import { EventWatch, eventsAfter } from "../fleet/events";
import { requireTenant } from "../fleet/rows";
import { HttpError } from "../http-error";
import type { Plane } from "../plane";
import { type App, flag } from "./schemas";
import { params } from "./tenants";

const MAX_STREAMS = 500;
const BATCH = 200;
/** Proxies drop a connection that is silent for long. */
const KEEP_ALIVE_MS = 15_000;

const eventId = z.coerce
  .number()
  .int()
  .min(0)
  .max(2 ** 31 - 1)
  .optional();

export function streamRoute(app: App, plane: Plane): void {
  const watch = new EventWatch(plane.db);
  const open = new Set<AbortController>();
  const closing = new AbortController();
  app.addHook("onListen", async () => void watch.run(closing.signal));
  app.addHook("preClose", async () => {
    closing.abort();
    for (const stream of open) stream.abort();
  });

  async function* frames(slug: string, from: number, follow: boolean, signal: AbortSignal): AsyncIterable<string> {
    yield "retry: 1000\n\n";
    for (let last = from; !signal.aborted;) {
      const events = await eventsAfter(plane.db, slug, last, BATCH);
      last = events.at(-1)?.id ?? last;
      if (events.length > 0)
        yield events.map((event) => `id: ${event.id}\ndata: ${JSON.stringify(withApiTerms(event))}\n\n`).join("");
      if (events.length === BATCH) continue;
      if (!follow) return;
      if (!(await watch.beyond(slug, last, KEEP_ALIVE_MS, signal))) yield ":\n\n";
    }
  }

  const querystring = z.strictObject({
    after: eventId.describe("The id of the last event seen. Last-Event-ID does the same, and wins"),
    follow: flag.describe("With false, the stream ends after the events that there are"),
  });
  const schema = { summary: "Events, as Server-Sent Events", params, querystring, streams: "text/event-stream" };
  app.get("/tenants/:slug/events", { schema }, async ({ params: { slug }, query, headers }, reply) => {
    const resumed = eventId.safeParse(headers["last-event-id"]);
    if (!resumed.success)
      throw new HttpError(400, "Last-Event-ID must be the id of an event, which is a whole number.");
    if (open.size >= MAX_STREAMS)
      throw new HttpError(429, `This process has its limit of ${MAX_STREAMS} streams open.`);
    const stream = new AbortController();
    open.add(stream);
    reply.raw.on("close", () => open.delete(stream) && stream.abort());
    await requireTenant(plane.db, slug);
    const body = Readable.from(frames(slug, resumed.data ?? query.after ?? 0, query.follow ?? true, stream.signal));
    return reply.type(schema.streams).header("x-accel-buffering", "no").send(body);
  });
}
