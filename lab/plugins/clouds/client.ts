/** What the cloud plugins share: their settings and their HTTP client. */
import { once } from "node:events";
import { request, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import { ApiError } from "../../../clouds/http";
import { messageOf } from "../../../core/errors";
import { poll } from "../../../core/retry";
import { PartialFailure, type Created } from "../protocol/types";
import type { Props } from "../protocol/values";

/** A setting from the provider's configuration, or else from the environment. No address defaults to a real cloud. */
export function setting(config: Props, key: string, variable: string): string {
  const value = config[key] || process.env[variable];
  if (typeof value !== "string" || !value) throw new Error(`Set the provider's \`${key}\`, or ${variable}.`);
  return value;
}

export interface ClientOptions {
  url: string;
  token: string;
  signal?: AbortSignal;
  /** How often the original tries again after this answer. Status 0 is a connection that failed. */
  retries(status: number, body: string): number;
  describe(status: number, body: string, method: string, path: string): string;
}

export type Client = <T = unknown>(method: string, path: string, body?: unknown) => Promise<T>;

interface Answer {
  status: number;
  body: string;
  retryAfter?: string;
}

async function send(
  { url, token, signal }: ClientOptions,
  method: string,
  path: string,
  body: unknown,
): Promise<Answer> {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const sent = request(url.replace(/\/$/, "") + path, { method, headers, signal, agent: false }).end(
    JSON.stringify(body),
  );
  try {
    const [response] = (await once(sent, "response")) as [IncomingMessage];
    return {
      status: response.statusCode ?? 0,
      body: await text(response),
      retryAfter: response.headers["retry-after"],
    };
  } catch (error) {
    signal?.throwIfAborted();
    return { status: 0, body: messageOf(error) };
  }
}

export function clientOf(options: ClientOptions): Client {
  if (!options.url.startsWith("http://")) {
    throw new Error(`The lab's plugins talk only to the lab's stand-ins, not to ${options.url}.`);
  }
  return async (method, path, payload) => {
    let answer: Answer = { status: 0, body: "" };
    const isFinal = async (attempt: number): Promise<boolean> => {
      answer = await send(options, method, path, payload);
      return (answer.status >= 200 && answer.status < 300) || attempt > options.retries(answer.status, answer.body);
    };
    const delayMs = (attempt: number): number => 1000 * Number(answer.retryAfter ?? Math.min(0.125 * 2 ** attempt, 8));
    await poll(isFinal, { delayMs, signal: options.signal }).catch((error: unknown) => {
      throw options.signal?.aborted ? new Error("context deadline exceeded") : error;
    });
    const { status, body } = answer;
    if (status >= 200 && status < 300) return JSON.parse(body || "{}");
    throw new ApiError(
      status,
      status === 0 ? `${method} ${path}: ${body}` : options.describe(status, body, method, path),
    );
  };
}

/** Finishes a creation once the cloud has given an id. From here on a failure must not lose track of the resource. */
export async function finishCreating(id: number, outputs: () => Promise<Props>): Promise<Created> {
  try {
    return { id: String(id), outputs: await outputs() };
  } catch (error) {
    throw new PartialFailure(messageOf(error), { id: String(id), outputs: {} });
  }
}

/** The originals send only what differs from the state, whatever the cloud holds by now. */
export function changedIn<Inputs extends object>(inputs: Inputs, state: Props): Partial<Inputs> {
  const changed = Object.entries(inputs).filter(([key, value]) => !isDeepStrictEqual(value, state[key]));
  return Object.fromEntries(changed) as Partial<Inputs>;
}
