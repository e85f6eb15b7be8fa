/** The routes that give a tenant a job. */
import type { FastifyReply } from "fastify";
import { z } from "zod";
import { isMapping } from "../../core/data";
import type { Sql } from "../../database/sql";
import { maskSpec } from "../../spec/mask";
import type { TenantSpec } from "../../spec/types";
import { BatchedInserts } from "../fleet/batched-inserts";
import { currentRequest, editTenant, etagOf, patchedRequest, replacedRequest } from "../fleet/edits";
import { refuseIfBlind, refuseIfStale } from "../fleet/edits";
import { readRemoteRequest, remoteSpecSchema } from "../fleet/intake";
import { adoptTenant, removeTenant, requireBuilt, retryTenant, scheduleAlone } from "../fleet/requests";
import { type TenantRow, storedSpec, withTenant } from "../fleet/rows";
import { summaryOf } from "../fleet/summary";
import { requestSuspension } from "../fleet/suspension";
import { HttpError } from "../http-error";
import type { Plane } from "../plane";
import { tenantSummary } from "../views";
import { MAX_BODY_BYTES, TOO_LARGE } from "./json";
import { type App, flag, plainText } from "./schemas";
import { params } from "./tenants";

/** 200 says that there was nothing to do. */
export const response = { 200: tenantSummary, 202: tenantSummary };

export function answer(reply: FastifyReply, row: TenantRow): FastifyReply {
  return reply
    .code(row.job_id ? 202 : 200)
    .header("etag", etagOf(row))
    .send(summaryOf(row));
}

/** A spec grows when its defaults are filled in and its aliases expanded, and what `GET` shows must fit a `PUT`. */
export const MAX_PUT_BYTES = 16 * MAX_BODY_BYTES;
const ROOM_TO_EDIT = 64 * 1024;

export function refuseIfTooLarge(body: unknown, stored: TenantSpec | undefined): void {
  const sizeOf = (data: unknown): number => Buffer.byteLength(JSON.stringify(data ?? null));
  const size = sizeOf(body);
  if (size > MAX_BODY_BYTES && size > sizeOf(stored && maskSpec(stored)) + ROOM_TO_EDIT)
    throw new HttpError(413, TOO_LARGE);
}

function requireBody(body: unknown): unknown {
  if (body === undefined) throw new HttpError(400, "The body is empty. Send the tenant's spec as JSON.");
  return body;
}

function specRoutes(app: App, plane: Plane): void {
  const documentedBody = remoteSpecSchema();
  const inserts = new BatchedInserts(plane);
  const create = { summary: "Order a tenant", documentedBody, response };
  app.post("/tenants", { schema: create }, async ({ body, actor }, reply) => {
    const request = readRemoteRequest(requireBody(body), plane.env, plane.target.mode === "dry-run");
    const row = await inserts.create({ ...request, actor });
    return answer(reply.header("location", `/tenants/${row.slug}/status`), row);
  });

  const querystring = z.strictObject({
    allowReplace: z
      .union([plainText, z.array(plainText)])
      .optional()
      .describe("A server that may lose its disk"),
  });
  const replace = { summary: "Give a tenant a new spec", params, querystring, documentedBody, response };
  app.put("/tenants/:slug", { schema: replace, bodyLimit: MAX_PUT_BYTES }, async (request, reply) => {
    const { body, actor, headers, query } = request;
    const edit = (tx: Sql, row: TenantRow): Promise<TenantRow> => {
      refuseIfStale(row, headers["if-match"]);
      refuseIfBlind(row, headers["if-match"], actor);
      refuseIfTooLarge(body, storedSpec(plane, row));
      const allowReplace = [query.allowReplace ?? []].flat();
      return editTenant(plane, tx, row, replacedRequest(plane, row, requireBody(body)), { actor, allowReplace });
    };
    return answer(reply, await withTenant(plane, request.params.slug, edit));
  });

  const patch = {
    ...replace,
    summary: "Change some keys, with a JSON merge patch",
    documentedBody: { type: "object" },
  };
  app.patch("/tenants/:slug", { schema: patch }, async (request, reply) => {
    const { body, actor, headers, query } = request;
    if (!isMapping(body)) throw new HttpError(400, "Send a JSON object with the keys to change. null removes a key.");
    const edit = (tx: Sql, row: TenantRow): Promise<TenantRow> => {
      refuseIfStale(row, headers["if-match"]);
      const allowReplace = [query.allowReplace ?? []].flat();
      return editTenant(plane, tx, row, patchedRequest(plane, row, body), { actor, allowReplace });
    };
    return answer(reply, await withTenant(plane, request.params.slug, edit));
  });
}

export function changeRoutes(app: App, plane: Plane): void {
  specRoutes(app, plane);

  const querystring = z.strictObject({
    force: flag.describe("Go on though the cloud lists nothing of the tenant's"),
    backup: flag.describe("With false, it is destroyed with no backup"),
  });
  const remove = { summary: "Back a tenant up, and destroy it", params, querystring, response };
  app.delete("/tenants/:slug", { schema: remove }, async ({ params: { slug }, query, actor }, reply) =>
    answer(reply, await removeTenant(plane, slug, query, actor)),
  );

  const post = (name: string, summary: string, work: (slug: string, actor: string) => Promise<TenantRow>): void => {
    app.post(`/tenants/:slug/${name}`, { schema: { summary, params, response } }, async (request, reply) =>
      answer(reply, await work(request.params.slug, request.actor)),
    );
  };
  post("retry", "Run what failed again, now", (slug, actor) => retryTenant(plane, slug, actor));
  post("adopt", "Take over a tenant that was made elsewhere", (slug, actor) => adoptTenant(plane, slug, actor));
  post("suspend", "Stop the app and show a notice", (slug, actor) => requestSuspension(plane, slug, true, actor));
  post("resume", "Start a suspended tenant's app", (slug, actor) => requestSuspension(plane, slug, false, actor));
  post("reboot", "Restart its servers in turn", (slug, actor) =>
    withTenant(plane, slug, (tx, row) =>
      scheduleAlone(plane, tx, row, { action: "reboot", actor }, `${actor} asked for a reboot.`),
    ),
  );
  post("repair", "Run every phase again", (slug, actor) =>
    withTenant(plane, slug, (tx, row) => {
      requireBuilt(row);
      const message = `${actor} asked for a repair.`;
      return editTenant(plane, tx, row, currentRequest(plane, row), { actor, repair: true, message });
    }),
  );
}
