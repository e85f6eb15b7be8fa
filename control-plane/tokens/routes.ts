import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { printable } from "../../core/printable";
import { HttpError } from "../http-error";
import { type App, plainText } from "../http/schemas";
import type { Plane } from "../plane";
import type { Callers } from "./callers";
import { ACTOR_HEADER } from "./local-access";
import { FIRST_TOKEN, addToken, markRevoked, storedTokens } from "./store";
import { type TokenView, newToken, token, tokenList, tokenRequest, tokenSelf } from "./views";

const FROM_ENVIRONMENT: TokenView = {
  ...{ name: FIRST_TOKEN, access: "full", fromEnvironment: true },
  ...{ createdAt: null, createdBy: null, lastUsedAt: null, revokedAt: null },
};

function editorOf({ caller, actor, headers }: FastifyRequest): string {
  return (
    (caller?.isLocal && printable(new URLSearchParams(`${headers[ACTOR_HEADER] ?? ""}`).get("name") ?? "")) || actor
  );
}

export function tokenRoutes(app: App, { db, log }: Plane, { hasEnvironmentToken }: Callers): void {
  const self = { summary: "The caller's own token", response: { 200: tokenSelf } };
  app.get("/tokens/self", { schema: self }, async ({ actor, caller }) => ({
    name: actor,
    access: caller?.access ?? "read",
  }));

  app.get("/tokens", { schema: { summary: "List the tokens", response: { 200: tokenList } } }, async () => {
    const stored = await storedTokens(db);
    if (!hasEnvironmentToken) return { tokens: stored };
    return { tokens: [FROM_ENVIRONMENT, ...stored.filter(({ name }) => name !== FIRST_TOKEN)] };
  });

  const create = { summary: "Make a token", body: tokenRequest, response: { 201: newToken } };
  app.post("/tokens", { schema: create }, async (request, reply) => {
    const made = await addToken(db, request.body.name, request.body.access, editorOf(request));
    log(`${made.createdBy} made the token ${made.name} (${made.access}).`);
    return reply.code(201).send(made);
  });

  const revoke = { summary: "Revoke a token", params: z.object({ name: plainText }), response: { 200: token } };
  app.delete("/tokens/:name", { schema: revoke }, async (request) => {
    const { name } = request.params;
    if (name === FIRST_TOKEN && hasEnvironmentToken) {
      throw new HttpError(409, `${name} is HIVEFORGE_API_TOKEN. Restart the service with another value, or with none.`);
    }
    const revoked = await markRevoked(db, name, hasEnvironmentToken || request.caller?.isLocal === true);
    log(`${editorOf(request)} revoked the token ${name}.`);
    return revoked;
  });
}
