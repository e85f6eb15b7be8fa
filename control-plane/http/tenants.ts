import { Readable } from "node:stream";
import { z } from "zod";
import { isMapping } from "../../core/data";
import { InputError } from "../../core/errors";
import type { SpecRequest } from "../../spec/defaults";
import { maskSpec } from "../../spec/mask";
import type { TenantSpec } from "../../spec/types";
import { auditLogOf, auditPageOf } from "../fleet/audit";
import { BatchedInserts } from "../fleet/batched-inserts";
import { readRemoteRequest, remoteSpecSchema } from "../fleet/intake";
import { listFleet } from "../fleet/list";
import { removeTenant, retryTenant, updateTenant } from "../fleet/requests";
import { requireTenant, storedSpec } from "../fleet/rows";
import { statusOf } from "../fleet/status";
import { summaryOf } from "../fleet/summary";
import { HttpError } from "../http-error";
import type { Plane } from "../plane";
import { STATUSES, auditPage, tenantPage, tenantStatus, tenantSummary } from "../views";
import { MAX_BODY_BYTES, TOO_LARGE } from "./json";
import { type App, flag, pageSize, plainText } from "./schemas";

export const params = z.object({ slug: plainText });

/** 200 says that there was nothing to do. */
const response = { 200: tenantSummary, 202: tenantSummary };
const codeOf = ({ job_id }: { job_id: string | null }): 200 | 202 => (job_id ? 202 : 200);

/** A spec grows when its defaults are filled in and its aliases expanded, and what `GET` shows must fit a `PUT`. */
const MAX_PUT_BYTES = 16 * MAX_BODY_BYTES;
const ROOM_TO_EDIT = 64 * 1024;

function refuseIfTooLarge(body: unknown, stored: TenantSpec | undefined): void {
  const sizeOf = (data: unknown): number => Buffer.byteLength(JSON.stringify(data ?? null));
  const size = sizeOf(body);
  if (size > MAX_BODY_BYTES && size > sizeOf(stored && maskSpec(stored)) + ROOM_TO_EDIT)
    throw new HttpError(413, TOO_LARGE);
}

export function changeRoutes(app: App, plane: Plane): void {
  const read = (body: unknown, stored?: TenantSpec): SpecRequest => {
    if (body === undefined) throw new HttpError(400, "The body is empty. Send the tenant's spec as JSON.");
    return readRemoteRequest(body, plane.env, plane.target.mode === "dry-run", stored);
  };

  const documentedBody = remoteSpecSchema();
  const inserts = new BatchedInserts(plane);
  const create = { summary: "Order a tenant", documentedBody, response };
  app.post("/tenants", { schema: create }, async ({ body }, reply) => {
    const row = await inserts.create(read(body));
    return reply.code(codeOf(row)).header("location", `/tenants/${row.slug}/status`).send(summaryOf(row));
  });

  const querystring = z.strictObject({
    allowReplace: z
      .union([plainText, z.array(plainText)])
      .optional()
      .describe("A server that may lose its disk"),
  });
  const update = { summary: "Give a tenant a new spec", params, querystring, documentedBody, response };
  app.put(
    "/tenants/:slug",
    { schema: update, bodyLimit: MAX_PUT_BYTES },
    async ({ body, params: { slug }, query }, reply) => {
      const readEdit = (stored: TenantSpec | undefined): SpecRequest => {
        refuseIfTooLarge(body, stored);
        const request = read(isMapping(body) ? { ...body, slug: body.slug ?? slug } : body, stored);
        if (request.spec.slug !== slug) throw InputError.at("slug", `cannot change. Remove it, or make it ${slug}.`);
        return request;
      };
      const row = await updateTenant(plane, slug, readEdit, [query.allowReplace ?? []].flat());
      return reply.code(codeOf(row)).send(summaryOf(row));
    },
  );

  const removal = z.strictObject({
    force: flag.describe("Go on though the cloud lists nothing of the tenant's"),
    backup: flag.describe("With false, it is destroyed with no backup"),
  });
  const remove = { summary: "Back a tenant up, and destroy it", params, querystring: removal, response };
  app.delete("/tenants/:slug", { schema: remove }, async ({ params: { slug }, query }, reply) => {
    const row = await removeTenant(plane, slug, query);
    return reply.code(codeOf(row)).send(summaryOf(row));
  });

  const retry = { summary: "Run what failed again, now", params, response: { 202: tenantSummary } };
  app.post("/tenants/:slug/retry", { schema: retry }, async ({ params: { slug } }, reply) =>
    reply.code(202).send(summaryOf(await retryTenant(plane, slug))),
  );
}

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
  app.get("/tenants/:slug", { schema: spec }, async ({ params: { slug } }) => {
    const stored = storedSpec(plane, await requireTenant(plane.db, slug));
    if (!stored)
      throw new HttpError(409, `The stored spec of ${slug} does not open. Restore the database, or PUT a spec.`);
    return { ...maskSpec(stored) };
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
