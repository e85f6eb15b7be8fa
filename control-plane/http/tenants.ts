import { Readable } from "node:stream";
import { z } from "zod";
import { maskSpec } from "../../spec/mask";
import { auditLogOf, auditPageOf } from "../fleet/audit";
import { etagOf, requireSpec } from "../fleet/edits";
import { listFleet } from "../fleet/list";
import { requireTenant } from "../fleet/rows";
import { statusOf } from "../fleet/status";
import type { Plane } from "../plane";
import { STATUSES, auditPage, tenantPage, tenantStatus } from "../views";
import { type App, pageSize, plainText } from "./schemas";

export const params = z.object({ slug: plainText });

export function readRoutes(app: App, plane: Plane): void {
  const filter = z.strictObject({
    search: plainText.optional(),
    status: z.enum(STATUSES).optional(),
    after: plainText.optional(),
    limit: pageSize(200, 50),
  });
  const list = { summary: "List the fleet, by slug", querystring: filter, response: { 200: tenantPage } };
  app.get("/tenants", { schema: list }, async ({ query }) => ({
    ...(await listFleet(plane.db, query)),
    mode: plane.target.mode,
  }));

  const spec = {
    summary: "The spec, with its defaults and without its secrets",
    params,
    response: { 200: z.looseObject({}) },
  };
  app.get("/tenants/:slug", { schema: spec }, async ({ params: { slug } }, reply) => {
    const row = await requireTenant(plane.db, slug);
    const masked = { ...maskSpec(requireSpec(plane, row)) };
    return reply.header("etag", etagOf(row)).send(masked);
  });

  const status = { summary: "Servers, phases, steps and probes", params, response: { 200: tenantStatus } };
  app.get("/tenants/:slug/status", { schema: status }, ({ params: { slug } }) => statusOf(plane, slug));

  const paging = z.strictObject({
    after: z.coerce
      .number()
      .int()
      .min(-1)
      .max(2 ** 31 - 2)
      .optional(),
    limit: pageSize(1000, 200),
  });
  const audit = {
    summary: "Audit records, with the verdict",
    params,
    querystring: paging,
    response: { 200: auditPage },
  };
  app.get("/tenants/:slug/audit", { schema: audit }, async ({ params: { slug }, query }) => {
    await requireTenant(plane.db, slug);
    return auditPageOf(auditLogOf(plane, slug), query.after, query.limit);
  });

  const lines = { summary: "The audit log as JSON Lines", params, streams: "application/jsonl" };
  app.get("/tenants/:slug/audit.jsonl", { schema: lines }, async ({ params: { slug } }, reply) => {
    await requireTenant(plane.db, slug);
    const log = auditLogOf(plane, slug);
    const { verdict } = await log.verifyChain();
    return reply.type(lines.streams).header("hiveforge-audit-verdict", verdict).send(Readable.from(log.lines()));
  });
}
