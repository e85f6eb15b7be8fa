/** Fetches a tenant's site as a new visitor would: by its name, on a new connection, with its certificate verified. */
import { type RequestOptions, get } from "node:https";
import { isIP } from "node:net";
import { type SecureContext, type TLSSocket, connect, createSecureContext, rootCertificates } from "node:tls";
import { hasCode, messageOf } from "../../core/errors";
import { holderOf } from "../../spec/hostnames";
import type { TenantSpec } from "../../spec/types";
import { lookUpSite } from "./lookup";

export interface Site {
  origin: string;
  path: string;
  /** A CA to trust besides the public ones. */
  ca?: string;
}

export interface Fetched {
  /** Why it counts as down. Absent if it is up. */
  problem?: string;
  /** Whether the site itself was heard, which shows that the way to it works. */
  answered: boolean;
  /** In milliseconds since 1970. */
  certificate?: { from: number; until: number };
}

const TIMEOUT_SECONDS = 10;
const MAX_CONTEXTS = 50;

export function siteOf(origin: string, spec: TenantSpec): Site {
  return { origin, path: holderOf(spec, "app") ? spec.app.healthPath : "/v2/", ca: spec.tls.trustedCa };
}

const contexts = new Map<string | undefined, SecureContext>();

/** Making one takes 50 ms, which is as much as twenty handshakes. */
function contextFor(ca: string | undefined): SecureContext {
  const known = contexts.get(ca);
  if (known) return known;
  if (contexts.size >= MAX_CONTEXTS) contexts.clear();
  const context = createSecureContext(ca ? { ca: [...rootCertificates, ca] } : {});
  contexts.set(ca, context);
  return context;
}

function request({ origin, path, ca }: Site, signal: AbortSignal | undefined): Promise<Fetched> {
  return new Promise((resolve, reject) => {
    const url = new URL(origin + path);
    const [host, port] = [url.hostname, Number(url.port || 443)];
    let certificate: Fetched["certificate"];
    const createConnection = (): TLSSocket => {
      const servername = isIP(host) ? undefined : host;
      const options = { host, port, servername, secureContext: contextFor(ca), lookup: lookUpSite };
      const socket = connect({ ...options, rejectUnauthorized: true }, () => {
        const peer = socket.getPeerX509Certificate();
        certificate = peer && { from: Date.parse(peer.validFrom), until: Date.parse(peer.validTo) };
      });
      return socket;
    };
    const headers = { host: url.host, "user-agent": "hiveforge-health", "cache-control": "no-cache" };
    const asking = get(url, { createConnection, headers, signal } satisfies RequestOptions, (response) => {
      response.destroy();
      // A status under 500 may come from the app's own access rules, and shows that it runs.
      const status = response.statusCode ?? 0;
      resolve({ answered: true, certificate, ...(status >= 500 && { problem: `${origin} answers ${status}.` }) });
    });
    const giveUp = (): void => void asking.destroy(new Error(`no answer within ${TIMEOUT_SECONDS} s`));
    const timer = setTimeout(giveUp, TIMEOUT_SECONDS * 1000);
    asking.on("error", (error) => {
      if (!certificate) return reject(error);
      resolve({ answered: true, certificate, problem: `${origin} sends no page: ${messageOf(error)}.` });
    });
    asking.on("close", () => {
      clearTimeout(timer);
      reject(new Error("the connection was closed"));
    });
  });
}

/** It never rejects. */
export function fetchSite(site: Site, signal?: AbortSignal): Promise<Fetched> {
  return request(site, signal).catch((error: unknown) => {
    const cause = messageOf(error).trim().replace(/\.$/, "") || `${(error as { code?: string }).code}`;
    // Any other bad certificate may be that of a proxy in our own network.
    const answered = hasCode(error, "CERT_HAS_EXPIRED");
    return { answered, problem: `${site.origin} cannot be fetched: ${cause}.` };
  });
}
