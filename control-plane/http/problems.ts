/** Every error leaves as an RFC 9457 problem. */
import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { InputError, type Problem, messageOf } from "../../core/errors";
import { DatabaseError } from "../../database/sql";
import { inApiTerms, problemsInApiTerms } from "../fleet/api-terms";
import { HttpError } from "../http-error";
import { TOO_LARGE } from "./json";

export const PROBLEM_TYPE = "application/problem+json";

/** Fastify's own messages may quote the request, which may hold a secret. */
const DETAILS: Record<string, string> = {
  FST_ERR_CTP_BODY_TOO_LARGE: TOO_LARGE,
  FST_ERR_CTP_INVALID_MEDIA_TYPE: "Send JSON, with Content-Type: application/json.",
};

/** PostgreSQL's codes for a lost connection, a deadlock, a lack of resources, a shutdown, a standby and a held lock. */
const PASSING_STATE = /^(08|40|53|57|25006|55P03)/;

export function problemOf(status: number, detail: string, problems?: readonly Problem[]): object {
  return { type: "about:blank", title: STATUS_CODES[status], status, detail, problems };
}

export function sendProblem(reply: FastifyReply, ...problem: Parameters<typeof problemOf>): FastifyReply {
  return reply
    .code(problem[0])
    .type(PROBLEM_TYPE)
    .send(JSON.stringify(problemOf(...problem)));
}

export function errorHandler(log: (line: string) => void) {
  return (error: FastifyError, request: FastifyRequest, reply: FastifyReply): FastifyReply => {
    if (error instanceof InputError) {
      const { message, problems } = new InputError(problemsInApiTerms(error.problems));
      return sendProblem(reply, 422, message, problems);
    }
    if (error instanceof HttpError) return sendProblem(reply, error.statusCode, inApiTerms(error.message));
    if (error.statusCode && error.statusCode < 500) {
      return sendProblem(reply, error.statusCode, DETAILS[error.code] ?? "The request is malformed.");
    }
    log(`${request.method} ${request.routeOptions.url} failed: ${messageOf(error)}`);
    const isDatabase = error instanceof DatabaseError;
    if (isDatabase && (!error.sqlState || PASSING_STATE.test(error.sqlState))) {
      return sendProblem(reply.header("retry-after", 5), 503, "The database is away or busy. Send the request again.");
    }
    const what = isDatabase ? "The database refused a query." : "Something went wrong.";
    return sendProblem(reply, 500, `${what} The service's log has the cause.`);
  };
}

/** For what is not even HTTP that Node.js can read. */
export function onClientError({ code }: { code?: string }, socket: Duplex): void {
  if (!socket.writable || code === "ECONNRESET") return void socket.destroy();
  const status = { HPE_HEADER_OVERFLOW: 431, ERR_HTTP_REQUEST_TIMEOUT: 408 }[`${code}`] ?? 400;
  const body = JSON.stringify(problemOf(status, "The request could not be read."));
  const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nContent-Type: ${PROBLEM_TYPE}\r\nConnection: close`;
  socket.end(`${head}\r\nContent-Length: ${body.length}\r\n\r\n${body}`, () => socket.destroy());
}
