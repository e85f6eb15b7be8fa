import { z } from "zod";
import { requireTenant } from "../fleet/rows";
import { HttpError } from "../http-error";
import { type App, pageSize, plainText } from "../http/schemas";
import { params } from "../http/tenants";
import type { Plane } from "../plane";
import { type OperationView, operation } from "../views";
import { operationView } from "./requests";
import { KEPT_KINDS } from "./rules";
import type { OperationRow } from "./types";

export function operationRoutes(app: App, plane: Plane): void {
  const newest = async (slug: string, limit: number, id: string | null = null): Promise<OperationView[]> => {
    await requireTenant(plane.db, slug);
    const { rows } = await plane.db.query<OperationRow>(
      `SELECT * FROM plane_operations WHERE slug = $1 AND kind = ANY($2::text[]) AND ($3::text IS NULL OR id::text = $3)
       ORDER BY created_at DESC LIMIT $4`,
      [slug, KEPT_KINDS, id, limit],
    );
    return rows.map((row) => operationView(plane, row));
  };

  const list = {
    summary: "A tenant's backups, restores and checks, newest first",
    params,
    querystring: z.strictObject({ limit: pageSize(200, 20) }),
    response: { 200: z.object({ operations: z.array(operation) }) },
  };
  app.get("/tenants/:slug/operations", { schema: list }, async ({ params: { slug }, query }) => ({
    operations: await newest(slug, query.limit),
  }));

  const one = { summary: "One of them", params: params.extend({ id: plainText }), response: { 200: operation } };
  app.get("/tenants/:slug/operations/:id", { schema: one }, async ({ params: { slug, id } }) => {
    const [found] = await newest(slug, 1, id);
    if (found) return found;
    throw new HttpError(404, `${slug} has no operation ${id}. GET /tenants/${slug}/operations lists its newest.`);
  });
}
