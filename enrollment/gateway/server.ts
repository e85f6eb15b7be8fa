import type { IncomingMessage, ServerResponse } from "node:http";
import { type Server as HttpsServer, createServer as createHttpsServer } from "node:https";
import { type AddressInfo, type Server, createServer } from "node:net";
import { pipeline } from "node:stream/promises";
import { InputError, messageOf } from "../../core/errors";
import type { ServedImage } from "../boot/served";
import { type Endpoint, formatEndpoint } from "../endpoint";
import { Admission, plainAddress } from "./admission";
import type { Limits } from "./contract";
import type { TlsIdentity } from "./issuer";
import { RequestRefusedError } from "./message";

const BACKLOG = 1024;
const HEADER_BYTES = 4096;
const ANSWER_MS = 120_000;
const DOWNLOAD_MS = 30 * 60_000;
const REFUSED = "refused\n";

export interface Request {
  /** Such as `POST /v1/enroll`. */
  route: string;
  body: string;
  authorization?: string;
  from: string;
  /** The address of this machine's that it came to. */
  to: string;
}

export interface ServerOptions {
  tls: Pick<TlsIdentity, "key" | "cert">;
  limits: Limits;
  answer(request: Request): Promise<string | ServedImage>;
  /** Called with the reason, which the client is never told. */
  onRefusal(reason: string, address: string): void;
}

/** HTTPS within limits, where every refusal looks the same. */
export class GatewayServer {
  readonly #https: HttpsServer;
  readonly #admission: Admission;
  readonly #listeners: Server[] = [];

  constructor(private readonly options: ServerOptions) {
    const { tls, limits, onRefusal } = options;
    this.#admission = new Admission(limits, onRefusal);
    const https = createHttpsServer({
      key: tls.key,
      cert: tls.cert,
      minVersion: "TLSv1.3",
      maxHeaderSize: HEADER_BYTES,
      requireHostHeader: false,
    });
    const served = new WeakSet<object>();
    https.on("request", (request, response) => {
      // Pipelined requests would each be worked on, for the price of one connection.
      if (served.has(request.socket)) return void request.socket.destroy();
      served.add(request.socket);
      void this.#serve(request, response);
    });
    // Node would answer these by itself, as many as one connection could send.
    https.on("checkExpectation", ({ socket }: IncomingMessage) => socket.destroy());
    https.on("clientError", (_error, socket) => socket.destroy());
    this.#https = https;
  }

  /** Returns the port. */
  async listen(endpoint: Endpoint): Promise<number> {
    const listener = createServer({ pauseOnConnect: true, noDelay: true }, (socket) => {
      socket.on("error", () => undefined);
      if (this.#admission.admit(socket)) this.#https.emit("connection", socket);
    });
    await new Promise<void>((resolve, reject) => {
      listener.on("error", (error) => {
        const problem = `${formatEndpoint(endpoint)} cannot be listened on (${error.message}).`;
        reject(InputError.at("listen", `${problem} Free that port, or choose another address.`));
      });
      listener.listen({ ...endpoint, backlog: BACKLOG }, resolve);
    });
    this.#listeners.push(listener);
    return (listener.address() as AddressInfo).port;
  }

  /** Changes the certificate for new connections. */
  useCertificate({ key, cert }: ServerOptions["tls"]): void {
    this.#https.setSecureContext({ key, cert, minVersion: "TLSv1.3" });
  }

  close(): void {
    for (const listener of this.#listeners) listener.close();
    this.#admission.dropAll();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { socket, method, url, headers } = request;
    const [from, to] = [plainAddress(socket.remoteAddress), plainAddress(socket.localAddress)];
    const send = (status: number, text: string): void => {
      const length = Buffer.byteLength(text);
      response
        .writeHead(status, { "content-type": "text/plain", "content-length": length, connection: "close" })
        .end(text);
    };
    try {
      const body = await readBody(request, this.options.limits.bodyBytes);
      this.#admission.requestReceived(socket, ANSWER_MS);
      const { authorization } = headers;
      const answer = await this.options.answer({ route: `${method} ${url}`, body, authorization, from, to });
      if (typeof answer === "string") return send(200, answer);
      this.#admission.requestReceived(socket, DOWNLOAD_MS);
      response.writeHead(200, {
        "content-type": "application/efi",
        "content-length": answer.size,
        "x-image-digest": answer.digest,
        connection: "close",
      });
      await pipeline(answer.stream, response);
    } catch (error) {
      if (response.headersSent) return void socket.destroy();
      const isRefused = error instanceof RequestRefusedError;
      this.options.onRefusal(isRefused ? error.message : `failed: ${messageOf(error)}`, from);
      if (isRefused) send(403, REFUSED);
      else send(503, "try again\n");
    }
  }
}

function readBody(request: IncomingMessage, limit: number): Promise<string> {
  return new Promise((resolve, reject) => {
    if (Number(request.headers["content-length"]) > limit) return reject(new RequestRefusedError("too large"));
    let body = "";
    request.setEncoding("latin1").on("data", (chunk: string) => {
      body += chunk;
      if (body.length <= limit) return;
      request.pause();
      reject(new RequestRefusedError("too large"));
    });
    request.on("end", () => resolve(body)).on("error", () => reject(new RequestRefusedError("cut short")));
  });
}
