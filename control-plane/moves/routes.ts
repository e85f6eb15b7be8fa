import type { Sql } from "../../database/sql";
import { currentRequest } from "../fleet/edits";
import { requireBuilt, scheduleAlone, scheduleJob } from "../fleet/requests";
import { type Action, type RunOptions, type TenantRow, isMoving, requireTenant, withTenant } from "../fleet/rows";
import { HttpError } from "../http-error";
import { answer, response } from "../http/changes";
import type { App } from "../http/schemas";
import { params } from "../http/tenants";
import { askOperation } from "../operations/requests";
import type { Plane } from "../plane";
import { movedRequest } from "./destination";
import { destination, movePreview, moveRequest } from "./views";

interface Wanted {
  action: Action;
  options: RunOptions;
  actor: string;
}

/** It takes the place of a move that waits to be tried again, and of no other job. */
function schedule(plane: Plane, tx: Sql, row: TenantRow, wanted: Wanted, what: string): Promise<TenantRow> {
  const isPaused = isMoving(row) && (row.job_state === "retrying" || row.job_state === "waiting");
  return (isPaused ? scheduleJob : scheduleAlone)(plane, tx, row, wanted, `${wanted.actor} asked ${what}.`);
}

export function moveRoutes(app: App, plane: Plane): void {
  const begin = { summary: "Move it with its data, or with {} finish a move", params, body: moveRequest, response };
  app.post("/tenants/:slug/move", { schema: begin }, async ({ params: { slug }, body, actor }, reply) => {
    const { force, ...to } = body;
    const ask = (tx: Sql, row: TenantRow): Promise<TenantRow> => {
      requireBuilt(row);
      if (Object.keys(to).length === 0) {
        return schedule(plane, tx, row, { action: "move", options: { force }, actor }, "to finish its move");
      }
      movedRequest(currentRequest(plane, row), to, plane.env);
      const wanted = { action: "move" as const, options: { destination: to, force }, actor };
      return scheduleAlone(plane, tx, row, wanted, `${actor} asked for a move.`);
    };
    return answer(reply, await withTenant(plane, slug, ask));
  });

  const abandon = { summary: "Abandon a move, and delete its new servers", params, response };
  app.delete("/tenants/:slug/move", { schema: abandon }, async ({ params: { slug }, actor }, reply) => {
    const wanted = { action: "abandon-move" as const, options: {}, actor };
    return answer(
      reply,
      await withTenant(plane, slug, (tx, row) => schedule(plane, tx, row, wanted, "to abandon its move")),
    );
  });

  const preview = {
    summary: "What a move would change and cost",
    params,
    body: destination,
    response: { 200: movePreview },
  };
  app.post("/tenants/:slug/move/preview", { schema: preview }, async ({ params: { slug }, body, actor }) => {
    const row = await requireTenant(plane.db, slug);
    requireBuilt(row);
    if (plane.target.mode === "dry-run") throw new HttpError(409, "A dry run has no servers to move.");
    const input = { request: movedRequest(currentRequest(plane, row), body, plane.env), partial: body.partial };
    return askOperation(plane, { slug, kind: "move-preview", input, actor });
  });
}
