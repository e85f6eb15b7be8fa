import "reflect-metadata";
import * as x509 from "@peculiar/x509";
import { KeyObject, createHmac, webcrypto } from "node:crypto";
import { once } from "node:events";
import { type IncomingHttpHeaders, type Server, createServer } from "node:http";
import { type ServerOptions, createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import { afterAll } from "vitest";
import { waitFor } from "../../core/retry";

const KEY = Buffer.from("a key of the webhook's, for tests");
const DAY_MS = 86_400_000;

const servers: Server[] = [];
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

async function listen(server: Server) {
  servers.push(server);
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** For loopback, self-signed, with a life of 90 days. */
export async function certificate(daysLeft = 60) {
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
  const notAfter = new Date(Date.now() + daysLeft * DAY_MS);
  const made = await x509.X509CertificateGenerator.createSelfSigned({
    ...{ name: `CN=${webcrypto.randomUUID()}`, notBefore: new Date(Number(notAfter) - 90 * DAY_MS), notAfter },
    ...{ signingAlgorithm: algorithm, keys },
    extensions: [new x509.SubjectAlternativeNameExtension([{ type: "ip", value: "127.0.0.1" }])],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString();
  return { cert: `${made.toString()}\n`, key };
}

/** A tenant's site. It gives the statuses in `next` first, and hangs up before any handshake while it is `isSilent`. */
export async function standIn(identity: ServerOptions) {
  const site = {
    origin: "",
    status: 200,
    next: [] as number[],
    isSilent: false,
    paths: [] as string[],
    resumed: [] as boolean[],
    fetches: 0,
  };
  const server = createTlsServer(identity, (request, response) => {
    site.resumed.push((request.socket as TLSSocket).isSessionReused());
    site.paths.push(request.url!);
    response.writeHead(site.next.shift() ?? site.status).end();
  }).prependListener("connection", (socket) => {
    site.fetches++;
    if (site.isSilent) setImmediate(() => socket.destroy());
  });
  site.origin = `https://${await listen(server)}`;
  /** Waits until the service has dealt with this many more fetches. */
  const fetched = (times: number, goal = site.fetches + times + 1) =>
    waitFor(`${times} fetches`, 90, () => site.fetches >= goal);
  return Object.assign(site, { fetched });
}

interface Message {
  id: string;
  type: string;
  slug: string | null;
  text: string;
  details: Record<string, unknown>;
}

function isSigned(headers: IncomingHttpHeaders, body: string) {
  const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`;
  return headers["webhook-signature"] === `v1,${createHmac("sha256", KEY).update(signed).digest("base64")}`;
}

/** The operator's end of the webhook. It takes only what is signed, and gives the statuses in `next` first. */
export async function receiver() {
  const [taken, tried, next]: [Message[], string[], number[]] = [[], [], []];
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      const status = isSigned(request.headers, body) ? (next.shift() ?? 200) : 401;
      tried.push(`${request.headers["webhook-id"]}`);
      if (status === 200) taken.push(JSON.parse(body));
      response.writeHead(status).end();
    });
  });
  const env = {
    HIVEFORGE_WEBHOOK_URL: `http://${await listen(server)}/services/the-secret-path`,
    HIVEFORGE_WEBHOOK_SECRET: `whsec_${KEY.toString("base64")}`,
  };
  const told = () => taken.map(({ type, slug }) => `${type} ${slug ?? ""}`.trim());
  const hears = (what: string, seconds = 90) => waitFor(what, seconds, () => taken[told().indexOf(what)]);
  return { env, taken, tried, next, told, hears };
}
