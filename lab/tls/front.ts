import { once } from "node:events";
import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { buffer } from "node:stream/consumers";
import { applyFault, type Fault, type Faults } from "../clouds/faults";
import { CLOUDFLARE_HOST, HUB, REGISTRY_HOSTS } from "../network/addresses";
import type { LabPaths } from "../paths";
import { guarded, type Handler, reply } from "../system/http";
import { type Ca, FIRST_CA, PEBBLE_HOST, SECOND_CA } from "./pebble";

/** The hub's port 443: both Pebbles, where faults can reach them, and the stand-ins that guests call by their real names. */
export async function serveFront(
  { authority, listener }: LabPaths,
  faults: Faults,
  { cloudflareUrl, registries }: { cloudflareUrl: string; registries: Handler },
): Promise<void> {
  const ca = readFileSync(authority.certificate);
  const server = https.createServer(
    { cert: readFileSync(listener.certificate), key: readFileSync(listener.key) },
    guarded(async (request, response) => {
      const { method = "GET", url: path = "/", headers } = request;
      if (REGISTRY_HOSTS.includes(headers.host ?? "")) return registries(request, response);
      const body = await buffer(request);
      // Pebble builds its URLs from the Host header, so that passes through as it came.
      const options = { method, headers, agent: false };

      if (headers.host?.startsWith(CLOUDFLARE_HOST)) {
        const url = cloudflareUrl.replace(/\/+$/, "") + path.replace(/^\/client\/v4/, "");
        return relay(http.request(url, options).end(body), response);
      }
      const asked = headers.host?.startsWith(SECOND_CA.host) ? SECOND_CA : FIRST_CA;
      const fault = faults.take(asked.service, { method, path, body: payloadOf(body) });
      if (fault?.effect === "throttle" || fault?.effect === "fail") return sendProblem(response, fault);
      if (await applyFault(fault, response)) return;
      const sent = https
        .request({ ...options, host: PEBBLE_HOST, port: asked.port, path, ca, servername: asked.host })
        .end(body);
      await (method === "GET" && path === "/dir" ? relayDirectory(asked, sent, response) : relay(sent, response));
    }),
  );
  await once(server.listen(443, HUB), "listening");
}

async function relay(sent: http.ClientRequest, response: http.ServerResponse): Promise<void> {
  const [answer] = (await once(sent, "response")) as [http.IncomingMessage];
  const body = await buffer(answer);
  response.writeHead(answer.statusCode ?? 502, answer.rawHeaders).end(body);
}

/** A public CA's directory says how CAA records name it. */
async function relayDirectory(
  { identity }: Ca,
  sent: http.ClientRequest,
  response: http.ServerResponse,
): Promise<void> {
  const [answer] = (await once(sent, "response")) as [http.IncomingMessage];
  const directory = JSON.parse((await buffer(answer)).toString()) as { meta?: object };
  const meta = { ...directory.meta, caaIdentities: [identity] };
  reply(response, 200, JSON.stringify({ ...directory, meta }), { "content-type": "application/json" });
}

/** What a signed ACME request says, so that a fault can match on a host name. */
function payloadOf(body: Buffer): string {
  const encoded = /"payload"\s*:\s*"([\w-]*)"/.exec(body.toString())?.[1] ?? "";
  return Buffer.from(encoded, "base64url").toString();
}

function sendProblem(response: http.ServerResponse, { effect, status = 500, seconds }: Fault): void {
  const send = (code: number, type: string, detail: string, headers = {}): void => {
    const problem = { type: `urn:ietf:params:acme:error:${type}`, detail, status: code };
    reply(response, code, JSON.stringify(problem), { "content-type": "application/problem+json", ...headers });
  };
  if (effect === "fail") return send(status, "serverInternal", "The lab was told to fail this request");
  // Let's Encrypt under load gives the type of a quota, with another status and no time in the text.
  if (status === 503) {
    return send(503, "rateLimited", "Service busy; retry later.", { "retry-after": Math.ceil(seconds ?? 10) });
  }
  seconds ??= 3600;
  const retryAt = new Date(Date.now() + seconds * 1000).toISOString().slice(0, 19).replace("T", " ");
  const detail = `too many certificates (50) already issued in the last 168h0m0s, retry after ${retryAt} UTC`;
  send(429, "rateLimited", detail, { "retry-after": Math.ceil(seconds) });
}
