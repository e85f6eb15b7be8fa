import fastify from "fastify";
import { z } from "zod";
import { auditRoutes } from "../audit/routes";
import { backupRoutes } from "../backups/routes";
import type { FleetSync } from "../fleet/sync";
import { healthRoutes } from "../health/routes";
import { inspectRoutes } from "../inspect/routes";
import { moveRoutes } from "../moves/routes";
import { operationRoutes } from "../operations/routes";
import type { Plane } from "../plane";
import { rekeyRoutes } from "../rekey/routes";
import { rolloutRoutes } from "../rollouts/routes";
import { rotationRoutes } from "../rotation/routes";
import { spareRoutes } from "../spares/routes";
import type { Callers } from "../tokens/callers";
import { guardRoutes } from "../tokens/guard";
import { tokenRoutes } from "../tokens/routes";
import { type Webhook, billingRoutes } from "./billing";
import { changeRoutes } from "./changes";
import { MAX_BODY_BYTES, jsonBody } from "./json";
import { metricsRoute } from "./metrics";
import { pageRoutes } from "./page";
import { errorHandler, onClientError, sendProblem } from "./problems";
import { type App, useSchemas } from "./schemas";
import { streamRoute } from "./stream";
import { readRoutes } from "./tenants";

const REQUEST_TIMEOUT_MS = 60_000;

export async function createServer(
  plane: Plane,
  callers: Callers,
  sync: FleetSync,
  webhook: Webhook | undefined,
): Promise<App> {
  const onError = errorHandler(plane.log);
  const app = await useSchemas(
    fastify({
      bodyLimit: MAX_BODY_BYTES,
      requestTimeout: REQUEST_TIMEOUT_MS,
      routerOptions: { maxParamLength: 1000 },
      return503OnClosing: false,
      frameworkErrors: (error, request, reply) => void onError(error, request, reply),
      clientErrorHandler: onClientError,
    }),
  );
  app.setErrorHandler(onError);
  app.setNotFoundHandler((_request, reply) => sendProblem(reply, 404, "There is no such route. See /openapi.json."));
  app.removeAllContentTypeParsers();
  app.addContentTypeParser(
    ["application/json", "application/merge-patch+json"],
    { parseAs: "buffer" },
    async (_: unknown, body: Buffer) => jsonBody(body),
  );

  app.addHook("onRequest", async (_request, reply) => {
    reply.headers({ "cache-control": "no-store", "x-content-type-options": "nosniff" });
  });
  guardRoutes(app, plane, callers);
  rekeyRoutes(app, plane);
  // The command may have changed the tenant a moment ago, and a change must start from what is so.
  app.addHook("preHandler", async ({ method, routeOptions, params }) => {
    const { slug } = params as { slug?: string };
    if (slug && (method !== "GET" || routeOptions.url === "/tenants/:slug")) await sync.refresh(slug);
  });

  const health = { summary: "Whether the database answers", response: { 200: z.object({ status: z.literal("ok") }) } };
  app.get("/healthz", { schema: health, config: { open: true } }, async () => {
    await plane.db.query("SELECT 1", []);
    return { status: "ok" as const };
  });
  app.get("/openapi.json", { schema: { hide: true } }, async () => app.swagger());
  pageRoutes(app);
  metricsRoute(app, plane);
  tokenRoutes(app, plane, callers);
  readRoutes(app, plane);
  changeRoutes(app, plane);
  streamRoute(app, plane);
  operationRoutes(app, plane);
  inspectRoutes(app, plane);
  moveRoutes(app, plane);
  backupRoutes(app, plane);
  auditRoutes(app, plane);
  healthRoutes(app, plane);
  rolloutRoutes(app, plane);
  rotationRoutes(app, plane);
  spareRoutes(app, plane);
  await billingRoutes(app, plane, webhook);
  return app;
}
