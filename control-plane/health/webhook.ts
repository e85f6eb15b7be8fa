/** The operator's webhook. Its signature is that of Standard Webhooks, and Slack reads the body's `text`. */
import { createHmac } from "node:crypto";
import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { InputError, unlessThrows } from "../../core/errors";
import type { Environment } from "../../core/home";
import { printable } from "../../core/printable";
import type { Target } from "../settings";
import type { Announcement } from "./announce";

export interface Webhook {
  /** It never rejects, and its answer never holds the URL. */
  send(id: string, body: string): Promise<Delivery>;
}

export interface Delivery {
  /** Absent if it was delivered. */
  problem?: string;
  status?: number;
  retryAfterSeconds?: number;
}

const [URL_VARIABLE, SECRET_VARIABLE] = ["HIVEFORGE_WEBHOOK_URL", "HIVEFORGE_WEBHOOK_SECRET"];
const MAKE_SECRET = 'Make one with `echo "whsec_$(openssl rand -base64 32)"`.';
const MIN_KEY_BYTES = 16;
const TIMEOUT_SECONDS = 10;
const MAX_TEXT_LENGTH = 3_000;
/** Loopback, the private ranges, and names that only a local network has. */
const LOCAL_HOST =
  /^((127|10)(\.\d+){3}|(192\.168|172\.(1[6-9]|2\d|3[01]))(\.\d+){2}|\[::1\]|[\w-]+|.*\.(localhost|internal|local))$/;

function urlFrom(text: string): URL {
  const url = unlessThrows(() => new URL(text));
  if (url?.protocol === "https:" || (url?.protocol === "http:" && LOCAL_HOST.test(url.hostname))) return url;
  throw InputError.at(URL_VARIABLE, "must be a URL that starts with https://. Only a local address may have http://.");
}

function keyFrom(secret: string): Buffer {
  const encoded = /^whsec_(.*)$/s.exec(secret)?.[1];
  if (encoded !== undefined && !/^[A-Za-z0-9+/]*={0,2}$/.test(encoded)) {
    throw InputError.at(SECRET_VARIABLE, `starts with whsec_, so the rest must be base64. ${MAKE_SECRET}`);
  }
  const key = encoded === undefined ? Buffer.from(secret) : Buffer.from(encoded, "base64");
  if (key.length >= MIN_KEY_BYTES) return key;
  throw InputError.at(SECRET_VARIABLE, `is shorter than ${MIN_KEY_BYTES} bytes. ${MAKE_SECRET}`);
}

export function signatureOf(key: Buffer, id: string, timestamp: number, body: string): string {
  return `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64")}`;
}

/** It follows no redirect, which would hand the message to a host that the operator did not name. */
function post(url: URL, key: Buffer, id: string, body: string): Promise<Delivery> {
  const timestamp = Math.floor(Date.now() / 1000);
  const headers = {
    ...{ "content-type": "application/json", "user-agent": "hiveforge" },
    ...{ "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": signatureOf(key, id, timestamp, body) },
  };
  const options = { method: "POST", headers, agent: false, signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000) };
  return new Promise<Delivery>((resolve, reject) => {
    (url.protocol === "https:" ? httpsRequest : httpRequest)(url, options, (response) => {
      response.destroy();
      const { statusCode: status = 0 } = response;
      const retryAfterSeconds = Number(response.headers["retry-after"]) || undefined;
      resolve(status >= 200 && status < 300 ? {} : { problem: `It answers ${status}.`, status, retryAfterSeconds });
    })
      .on("error", reject)
      .end(body);
  }).catch(({ code = "an error" }: { code?: string }) => ({
    // An error's own message names the host.
    problem: options.signal.aborted ? `It gave no answer in ${TIMEOUT_SECONDS} s.` : `It cannot be reached (${code}).`,
  }));
}

/** @throws InputError unless both variables are set, or neither. */
export function webhookOf(env: Environment): Webhook | undefined {
  const [address, secret] = [env[URL_VARIABLE]?.trim(), env[SECRET_VARIABLE]?.trim()];
  if (!address && !secret) return undefined;
  if (!address) throw InputError.at(URL_VARIABLE, `is not set, but ${SECRET_VARIABLE} is. Set both, or neither.`);
  if (!secret)
    throw InputError.at(SECRET_VARIABLE, `is needed with ${URL_VARIABLE}, as every message is signed. ${MAKE_SECRET}`);
  const [url, key] = [urlFrom(address), keyFrom(secret)];
  return { send: (id, body) => post(url, key, id, body) };
}

/** Slack makes mentions and links of what is in angle brackets. Chats that copy its format also act on a bare `@all`. */
function forChat(text: string): string {
  return [...printable(text)]
    .slice(0, MAX_TEXT_LENGTH)
    .join("")
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;")
    .replace(/(?<![a-z\d])@(?=\w)/gi, "@\u200b");
}

export function bodyOf(
  id: string,
  at: Date,
  mode: Target["mode"],
  { type, slug, text, details }: Announcement,
): string {
  const marked = mode === "live" ? text : `[${mode}] ${text}`;
  return JSON.stringify({
    id,
    type,
    timestamp: at,
    mode,
    slug: slug ?? null,
    text: forChat(marked),
    details: details ?? {},
  });
}
