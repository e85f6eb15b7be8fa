import { firstRow } from "../db/queries";
import { requireTenant, withTenant } from "../fleet/rows";
import { summaryOf } from "../fleet/summary";
import { HttpError } from "../http-error";
import type { App } from "../http/schemas";
import { params } from "../http/tenants";
import { operationView, requestOperation } from "../operations/requests";
import type { OperationRow } from "../operations/types";
import type { Plane } from "../plane";
import { operation } from "../views";
import { type Health, type HealthDetails, healthDetails } from "./views";
import type { WatchRow } from "./watches";

async function healthOf({ db }: Plane, slug: string): Promise<HealthDetails> {
  const { health } = summaryOf(await requireTenant(db, slug));
  const watch = await firstRow<WatchRow>(db, "SELECT * FROM plane_watches WHERE slug = $1", [slug]);
  const { rows } = await db.query<Pick<Health, "state" | "detail"> & { at: Date }>(
    "SELECT at, state, detail FROM plane_health_history WHERE slug = $1 ORDER BY id DESC",
    [slug],
  );
  return {
    health,
    fetchedAt: watch?.fetched_at?.toISOString() ?? null,
    certificateExpiresAt: watch?.certificate_expires_at?.toISOString() ?? null,
    lastCheck: watch?.last_check ?? null,
    history: rows.map((row) => ({ ...row, at: row.at.toISOString() })),
  };
}

/** A check changes nothing, so a tenant from the command may have one too. */
function requestCheck(plane: Plane, slug: string, actor: string): Promise<OperationRow> {
  return withTenant(plane, slug, async (tx, { outline, outcome, teardown }) => {
    if (outcome === "DESTROYED" || teardown) {
      throw new HttpError(
        409,
        `${slug} is ${outcome === "DESTROYED" ? "destroyed" : "being torn down"}, so there is nothing to check.`,
      );
    }
    if (!outline) throw new HttpError(409, `${slug} has never been healthy. Send this again once it is.`);
    return requestOperation(plane, tx, { slug, kind: "check", input: null, actor });
  });
}

export function healthRoutes(app: App, plane: Plane): void {
  const read = {
    summary: "Whether its site is up, with the history and the last check",
    params,
    response: { 200: healthDetails },
  };
  app.get("/tenants/:slug/health", { schema: read }, ({ params: { slug } }) => healthOf(plane, slug));

  const check = { summary: "Check its servers now", params, response: { 202: operation } };
  app.post("/tenants/:slug/check", { schema: check }, async ({ params: { slug }, actor }, reply) => {
    const row = await requestCheck(plane, slug, actor);
    return reply.code(202).header("location", `/tenants/${slug}/operations/${row.id}`).send(operationView(plane, row));
  });
}
