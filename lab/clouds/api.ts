/** What the three stand-ins share: routing, JSON, faults and rate limits. */
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf } from "../../core/errors";
import { applyFault, type Fault, type Faults } from "./faults";

const MAX_BODY_BYTES = 1024 * 1024;

export interface Call {
  method: string;
  /** Below the API's prefix, without the query. */
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  token: string | undefined;
  body: unknown;
}

export interface Reply {
  status?: number;
  headers?: Record<string, string>;
  body?: unknown;
}

/** Keyed like `GET /zones/*`. The handler is given what each star stood for. */
export type Routes = Record<string, (call: Call, ...parts: string[]) => Reply | Promise<Reply>>;

export interface Api {
  service: Fault["service"];
  prefix: RegExp;
  routes: Routes;
  /** Throws the cloud's answer to a call that may not go ahead. */
  admit(call: Call): void;
  errorBody(status: number, message: string): unknown;
}

/** An error reply. Without a body of its own it gets the cloud's usual one for its status. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly extras: Omit<Reply, "status"> = {},
  ) {
    super(message);
  }
}

export function found<T>(thing: T | undefined, message = "Not found"): T {
  if (thing === undefined) throw new ApiError(404, message);
  return thing;
}

export interface Listening {
  url: string;
  close(): Promise<void>;
}

export async function listen(api: Api, host: string, faults: Faults): Promise<Listening> {
  const server = createServer((request, response) => void answer(api, faults, request, response));
  await once(server.listen(0, host), "listening");
  return {
    url: `http://${host}:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

async function answer(api: Api, faults: Faults, request: IncomingMessage, response: ServerResponse): Promise<void> {
  let reply: Reply;
  try {
    const body = await readBody(request);
    const fault = faults.take(api.service, { method: request.method ?? "", path: request.url ?? "", body });
    if (await applyFault(fault, response, api.errorBody)) return;
    reply = await route(api, request, body);
  } catch (error) {
    const { status, message, extras } = error instanceof ApiError ? error : new ApiError(500, messageOf(error));
    reply = { status, body: api.errorBody(status, message), ...extras };
  }
  response.writeHead(reply.status ?? 200, { "content-type": "application/json", ...reply.headers });
  response.end(JSON.stringify(reply.body));
}

async function readBody(request: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  if (size > MAX_BODY_BYTES) throw new ApiError(413, "Request body too large");
  return Buffer.concat(chunks).toString();
}

async function route(api: Api, request: IncomingMessage, text: string): Promise<Reply> {
  const { pathname, searchParams } = new URL(request.url ?? "/", "http://localhost");
  if (!api.prefix.test(pathname)) throw new ApiError(404, "Not found");
  const call: Call = {
    method: request.method ?? "",
    path: pathname.replace(api.prefix, "").replace(/\/$/, ""),
    query: searchParams,
    headers: request.headers,
    token: /^Bearer (.+)$/i.exec(request.headers.authorization ?? "")?.[1],
    body: parseJson(text || "{}"),
  };
  api.admit(call);
  for (const [pattern, handle] of Object.entries(api.routes)) {
    const match = new RegExp(`^${pattern.replaceAll("*", "([^/]+)")}$`).exec(`${call.method} ${call.path}`);
    if (match) return handle(call, ...match.slice(1).map(decodeURIComponent));
  }
  throw new ApiError(404, "Not found");
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new ApiError(400, "Invalid JSON");
  }
}

/** @returns A function that counts one request, and throws 429 for any past the limit. */
export function rateLimit(limit: { requests: number; seconds: number; blockSeconds?: number }): () => void {
  let times: number[] = [];
  let blockedUntil = 0;
  return () => {
    const now = Date.now() / 1000;
    times = times.filter((time) => time > now - limit.seconds);
    if (now >= blockedUntil && times.length >= limit.requests) {
      blockedUntil = limit.blockSeconds ? now + limit.blockSeconds : Math.min(...times) + limit.seconds;
    }
    if (now < blockedUntil) {
      throw new ApiError(429, "Too many requests", { headers: { "retry-after": `${Math.ceil(blockedUntil - now)}` } });
    }
    times.push(now);
  };
}

/** One page of a list, counted from 1. An empty list still has one page. */
export function pageOf<T>(items: T[], page: number, size: number): { items: T[]; pages: number } {
  return { items: items.slice((page - 1) * size, page * size), pages: Math.max(1, Math.ceil(items.length / size)) };
}
