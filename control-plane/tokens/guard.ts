/** Holds every request to its token, for as long as it lasts. */
import type { FastifyReply } from "fastify";
import type { ServerResponse } from "node:http";
import { type Chore, every } from "../chores";
import { HttpError } from "../http-error";
import type { App } from "../http/schemas";
import type { Plane } from "../plane";
import { refusalToRead } from "./access";
import type { Caller, Callers } from "./callers";

declare module "fastify" {
  interface FastifyRequest {
    caller?: Caller;
  }
}

const POLL_MS = 250;
/** Those that `hiveforge token` and `hiveforge rekey` use on this machine. */
const LOCAL_ROUTES = /^\/(tokens|passphrase)/;

function unauthorized(reply: FastifyReply): HttpError {
  reply.header("www-authenticate", "Bearer");
  return new HttpError(401, "Send an API token that has not been revoked, as `Authorization: Bearer TOKEN`.");
}

export function guardRoutes(app: App, plane: Plane, callers: Callers): void {
  /** The answers that are under way, such as event streams, each with its token's hash. */
  const open = new Map<ServerResponse, string>();
  const cutRevoked = async (): Promise<void> => {
    const answers = [...open];
    if (answers.length === 0) return;
    const { rows } = await plane.db.query<{ hash: string }>(
      "SELECT hash FROM plane_tokens WHERE hash = ANY($1::text[]) AND revoked_at IS NULL",
      [[...new Set(open.values())]],
    );
    const live = new Set(rows.map(({ hash }) => hash));
    for (const [response, hash] of answers) if (!live.has(hash) && open.has(response)) response.destroy();
  };
  let watch: Chore | undefined;
  app.addHook("onListen", async () => void (watch ??= every(plane, POLL_MS, cutRevoked)));
  app.addHook("onClose", async () => watch?.stop());

  app.decorateRequest("actor", "");
  app.decorateRequest("caller", undefined);
  // This hook runs before a body is read, and for routes that do not exist too.
  app.addHook("onRequest", async (request, reply) => {
    const { method, routeOptions } = request;
    const { url: route, config } = routeOptions;
    if (config.open) return;
    const caller = await callers.find(plane.db, request.headers.authorization);
    if (!caller || (caller.isLocal && !LOCAL_ROUTES.test(`${route}`))) throw unauthorized(reply);
    const refusal = caller.access === "read" && route !== undefined && refusalToRead(method, route);
    if (refusal) throw new HttpError(403, refusal);
    request.caller = caller;
    request.actor = caller.name;
    // A token that revokes itself still gets its answer.
    const isRevocation = method === "DELETE" && route?.startsWith("/tokens");
    if (!caller.hash || isRevocation || reply.raw.destroyed) return;
    open.set(reply.raw, caller.hash);
    reply.raw.on("close", () => open.delete(reply.raw));
  });
}
