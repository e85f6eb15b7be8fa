import { createReadStream, statSync } from "node:fs";
import type { IncomingMessage, OutgoingHttpHeaders, RequestListener, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../core/errors";

export type Handler = (request: IncomingMessage, response: ServerResponse) => Promise<void>;

/** One request that goes wrong must not take the daemon down. */
export function guarded(handler: Handler): RequestListener {
  return (request, response) => {
    handler(request, response).catch((error: unknown) => {
      console.error(`${request.method} ${request.url}: ${messageOf(error)}`);
      if (response.headersSent) response.destroy();
      else reply(response, 502, messageOf(error));
    });
  };
}

export function reply(response: ServerResponse, status: number, body = "", headers: OutgoingHttpHeaders = {}): void {
  response.writeHead(status, { ...headers, "content-length": Buffer.byteLength(body) }).end(body);
}

export async function sendFile(response: ServerResponse, path: string, headers: OutgoingHttpHeaders): Promise<void> {
  response.writeHead(200, { ...headers, "content-length": statSync(path).size });
  await pipeline(createReadStream(path), response);
}
