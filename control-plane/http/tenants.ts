import { Readable } from "node:stream";
import { z } from "zod";
import { withCheckpoint } from "../../audit/export";
import { maskSpec } from "../../spec/mask";
import { auditLogOf, auditPageOf } from "../fleet/audit";
import { domainsOf } from "../fleet/domains";
import { etagOf, requireSpec } from "../fleet/edits";
import { listFleet } from "../fleet/list";
import { requireTenant } from "../fleet/rows";
import { statusOf } from "../fleet/status";
import type { Plane } from "../plane";
import { specForReader } from "../../spec/mask-by-name";
import { HEALTH_FILTERS, STATUSES, auditPage, domainList, tenantPage, tenantStatus } from "../views";
import { type App, flag, pageSize, plainText } from "./schemas";

export const params = z.object({ slug: plainText });

/** The longest host name, with a scheme and a path. */
const MAX_SEARCH = 300;

const position = (least: number): z.ZodType<number | undefined> =>
  z.coerce
    .number()
    .int()
    .min(least)
    .max(2 ** 31 - 2)
    .optional();

export function readRoutes(app: App, plane: Plane): void {
  const filter = z
    .strictObject({
      search: plainText.max(MAX_SEARCH).optional().describe("Words of a name or a slug, or a host name"),
      status: z.enum(STATUSES).optional(),
      health: z.enum(HEALTH_FILTERS).optional(),
      after: plainText.optional(),
      before: plainText.optional(),
      limit: pageSize(200, 50),
    })
    .refine(({ after, before }) => after === undefined || before === undefined, "give `after` or `before`, not both");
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
  app.get("/tenants/:slug", { schema: spec }, async ({ params: { slug }, caller }, reply) => {
    const row = await requireTenant(plane.db, slug);
    const mask = caller?.access === "full" ? maskSpec : specForReader;
    const masked = { ...mask(requireSpec(plane, row)) };
    return reply.header("etag", etagOf(row)).send(masked);
  });

  const status = { summary: "Servers, phases, steps and probes", params, response: { 200: tenantStatus } };
  app.get("/tenants/:slug/status", { schema: status }, ({ params: { slug } }) => statusOf(plane, slug));

  const domains = {
    summary: "The customer's domains: the records to make, and which are waiting and why",
    params,
    response: { 200: domainList },
  };
  app.get("/tenants/:slug/domains", { schema: domains }, async ({ params: { slug } }) => ({
    domains: await domainsOf(plane, slug),
  }));

  const paging = z
    .strictObject({
      offset: position(0).describe("The position of the first line, from 0"),
      after: position(-1).describe("The position of the line before the first"),
      limit: pageSize(1000, 200),
    })
    .refine(({ after, offset }) => after === undefined || offset === undefined, "give `after` or `offset`, not both");
  const audit = {
    summary: "Audit records, with the verdict",
    params,
    querystring: paging,
    response: { 200: auditPage },
  };
  app.get("/tenants/:slug/audit", { schema: audit }, async ({ params: { slug }, query }) => {
    await requireTenant(plane.db, slug);
    return auditPageOf(auditLogOf(plane, slug), query.offset ?? (query.after ?? -1) + 1, query.limit);
  });

  const lines = {
    summary: "The audit log as JSON Lines",
    params,
    querystring: z.strictObject({
      checkpoint: flag.describe("With true, its checkpoint is the first line, so that the file can be verified alone"),
    }),
    streams: "application/jsonl",
  };
  app.get("/tenants/:slug/audit.jsonl", { schema: lines }, async ({ params: { slug }, query }, reply) => {
    await requireTenant(plane.db, slug);
    const log = auditLogOf(plane, slug);
    const { verdict } = await log.verifyChain();
    const body = Readable.from(query.checkpoint ? withCheckpoint(log) : log.lines());
    return reply.type(lines.streams).header("hiveforge-audit-verdict", verdict).send(body);
  });
}
