/** Fetches a tenant's site as a visitor would: by its name, on a new connection, with its certificate verified. */
import { get } from "node:https";
import { isIP } from "node:net";
import { type SecureContext, type TLSSocket, connect, createSecureContext, rootCertificates } from "node:tls";
import { hasCode, messageOf } from "../../core/errors";
import { holderOf } from "../../spec/hostnames";
import type { TenantSpec } from "../../spec/types";
import { lookUpSite } from "./lookup";
import type { TlsSessions, Validity } from "./tls-sessions";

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
  status?: number;
  certificate?: Validity;
}

export interface FetchOptions {
  signal?: AbortSignal;
  /** For a caller that fetches the same sites again. */
  sessions?: TlsSessions;
}

const TIMEOUT_SECONDS = 10;
const MAX_CONTEXTS = 50;

export function siteOf(origin: string, spec: TenantSpec): Site {
  return { origin, path: holderOf(spec, "app") ? spec.app.healthPath : "/v2/", ca: spec.tls.trustedCa };
}

const contexts = new Map<string, SecureContext>();

/** They are shared, as making one takes 50 ms. TLS 1.3 exchanges keys even to resume, which is four times the work of 1.2. */
function contextFor(ca: string | undefined, isResumable: boolean): SecureContext {
  const key = `${isResumable} ${ca}`;
  const known = contexts.get(key);
  if (known) return known;
  if (contexts.size >= MAX_CONTEXTS) contexts.clear();
  const context = createSecureContext({
    ...(ca && { ca: [...rootCertificates, ca] }),
    ...(isResumable && { maxVersion: "TLSv1.2" }),
  });
  contexts.set(key, context);
  return context;
}

function connectTo(
  url: URL,
  { ca }: Site,
  sessions: TlsSessions | undefined,
  onVerified: (certificate: Validity) => void,
): TLSSocket {
  const [host, port, key] = [url.hostname, Number(url.port || 443), `${url.host} ${ca}`];
  const known = sessions?.get(key);
  const options = {
    ...{ host, port, servername: isIP(host) ? undefined : host, lookup: lookUpSite },
    ...{ secureContext: contextFor(ca, sessions !== undefined), session: known?.session, rejectUnauthorized: true },
  };
  const socket = connect(options, () => {
    if (known && socket.isSessionReused()) return onVerified(known.certificate);
    const [peer, session] = [socket.getPeerX509Certificate(), sessions && socket.getSession()];
    if (!peer) return;
    const certificate = { from: Date.parse(peer.validFrom), until: Date.parse(peer.validTo) };
    if (session) sessions?.set(key, { session, certificate });
    onVerified(certificate);
  });
  return socket;
}

function request(site: Site, { signal, sessions }: FetchOptions, deadline: number): Promise<Fetched> {
  return new Promise((resolve, reject) => {
    const { origin } = site;
    const url = new URL(origin + site.path);
    let certificate: Validity | undefined;
    const createConnection = (): TLSSocket => connectTo(url, site, sessions, (found) => (certificate = found));
    const headers = { host: url.host, "user-agent": "hiveforge-health", "cache-control": "no-cache" };
    const asking = get(url, { createConnection, headers, signal }, (response) => {
      response.destroy();
      // A status under 500 may come from the app's own access rules, and shows that it runs.
      const status = response.statusCode ?? 0;
      resolve({
        answered: true,
        status,
        certificate,
        ...(status >= 500 && { problem: `${origin} answers ${status}.` }),
      });
    });
    const giveUp = (): void => void asking.destroy(new Error(`no answer within ${TIMEOUT_SECONDS} s`));
    const timer = setTimeout(giveUp, deadline - performance.now());
    asking.on("error", (error) => {
      if (!certificate) return reject(error);
      resolve({ answered: true, certificate, problem: `${origin} sends no page: ${messageOf(error)}.` });
    });
    asking.on("close", () => {
      clearTimeout(timer);
      // It has been settled by now, unless the answer was a switch of protocols.
      resolve({ answered: true, certificate, problem: `${origin} sends no page.` });
    });
  });
}

const isRefusalOfTls = (error: unknown): boolean =>
  /^(EPROTO$|ECONNRESET$|ERR_SSL_)/.test(`${(error as { code?: string }).code}`);

/** It never rejects. */
export async function fetchSite(site: Site, options: FetchOptions = {}): Promise<Fetched> {
  const deadline = performance.now() + TIMEOUT_SECONDS * 1000;
  try {
    return await request(site, options, deadline).catch((error: unknown) => {
      // A proxy in front of it may speak only TLS 1.3.
      if (options.sessions && isRefusalOfTls(error)) return request(site, { signal: options.signal }, deadline);
      throw error;
    });
  } catch (error) {
    const { code, reason } = error as { code?: string; reason?: string };
    const cause = (reason ?? messageOf(error)).trim().replace(/\.$/, "") || code;
    // Any other bad certificate may be that of a proxy in our own network.
    return { answered: hasCode(error, "CERT_HAS_EXPIRED"), problem: `${site.origin} cannot be fetched: ${cause}.` };
  }
}
