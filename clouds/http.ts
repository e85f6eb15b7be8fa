import { setTimeout as sleep } from "node:timers/promises";
import { linkSignals } from "../core/abort";
import { HiveforgeError, messageOf, throwIfAborted } from "../core/errors";

export class ApiError extends HiveforgeError {
  override name = "ApiError";
  readonly code: "cloud-api" | "rate-limited" = "cloud-api";

  /** @param status 0 when no answer came. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** A cloud kept answering 429 for longer than a call waits. */
export class RateLimitError extends ApiError {
  override name = "RateLimitError";
  override readonly code = "rate-limited";

  /** @param retryAt When to try again, in ISO 8601. */
  constructor(
    message: string,
    readonly retryAt: string,
  ) {
    super(429, `${message} Try again after ${retryAt}.`);
  }
}

export interface Reply<Body> {
  body: Body;
  headers: Headers;
}

const ATTEMPTS = 4;
const REQUEST_TIMEOUT_MS = 30_000;
/** Cloudflare blocks a client for five minutes. */
const MAX_THROTTLED_MS = 330_000;
const MAX_TOLD_MS = 7 * 24 * 3_600_000;

/** A cloud's JSON API. A request that fails is repeated, unless it is a POST that may have taken effect. */
export class ApiClient {
  constructor(
    readonly service: string,
    private readonly baseUrl: string,
    private readonly token: string,
    private readonly signal?: AbortSignal,
  ) {}

  /** The same client, whose requests and waits end with an `AbortError` when `signal` aborts. */
  until(signal: AbortSignal | undefined): ApiClient {
    return new ApiClient(this.service, this.baseUrl, this.token, signal);
  }

  /** The same client with no token, for what anyone may read. */
  anonymous(): ApiClient {
    return new ApiClient(this.service, this.baseUrl, "", this.signal);
  }

  async get<Body>(path: string, headers?: Record<string, string>): Promise<Reply<Body>> {
    const response = await this.send("GET", path, headers);
    return { body: (await response.json()) as Body, headers: response.headers };
  }

  /** `undefined` if there is no such thing. */
  async find<Body>(path: string): Promise<Body | undefined> {
    return (await this.get<Body>(path).catch(unlessMissing))?.body;
  }

  /** Once sent it is not interrupted, so that whoever clears up afterwards finds what it made. */
  async post<Body>(path: string, body: object): Promise<Body> {
    const response = await this.send("POST", path, { "content-type": "application/json" }, JSON.stringify(body));
    return response.json().then(
      (answer) => answer as Body,
      (error: unknown) => Promise.reject(new ApiError(0, `${this.service} failed POST ${path}: ${messageOf(error)}`)),
    );
  }

  put(path: string, body: object): Promise<void> {
    return this.write("PUT", path, body);
  }

  patch(path: string, body: object): Promise<void> {
    return this.write("PATCH", path, body);
  }

  private async write(method: string, path: string, body: object): Promise<void> {
    await (await this.send(method, path, { "content-type": "application/json" }, JSON.stringify(body))).arrayBuffer();
  }

  async delete(path: string): Promise<void> {
    await (await this.send("DELETE", path).catch(unlessMissing))?.arrayBuffer();
  }

  /** Every item of a paged listing. `read` gives a page's items and the number of the last page. */
  async list<Page, Item>(
    path: string,
    read: (page: Page) => [items: Item[], lastPage: number],
    headers?: Record<string, string>,
  ): Promise<Item[]> {
    const all: Item[] = [];
    for (let page = 1; ; page++) {
      const { body } = await this.get<Page>(`${path}${path.includes("?") ? "&" : "?"}page=${page}`, headers);
      const [items, lastPage] = read(body);
      all.push(...items);
      if (page >= lastPage) return all;
    }
  }

  private async send(method: string, path: string, headers?: Record<string, string>, body?: string): Promise<Response> {
    const isRepeatable = method !== "POST";
    let throttledMs = 0;
    for (let failures = 0; ;) {
      throwIfAborted(this.signal);
      const timeout = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
      const { signal, unlink } = linkSignals(isRepeatable ? this.signal : undefined, timeout);
      // No sooner, since both cover the body too.
      timeout.addEventListener("abort", unlink);
      const answer = await fetch(this.baseUrl.replace(/\/+$/, "") + path, {
        method,
        headers: {
          ...(this.token && { authorization: `Bearer ${this.token}` }),
          "user-agent": "hiveforge",
          ...headers,
        },
        body,
        signal,
      }).catch((error: Error) => error);
      throwIfAborted(this.signal);
      if (answer instanceof Response && answer.ok) return answer;

      const status = answer instanceof Response ? answer.status : 0;
      const detail =
        answer instanceof Response ? `${status} ${await answer.text()}` : messageOf(answer.cause ?? answer);
      const toldMs = (answer instanceof Response && waitOf(answer.headers)) || 5000;
      if (status === 429 && (throttledMs += toldMs) <= MAX_THROTTLED_MS) await this.wait(toldMs);
      else if (isRepeatable && (status === 0 || status >= 500) && ++failures < ATTEMPTS)
        await this.wait(250 * 2 ** failures);
      else {
        const reason = (this.token ? detail.replaceAll(this.token, "[redacted]") : detail).slice(0, 300);
        const message = `${this.service} failed ${method} ${path}: ${reason}`;
        if (status !== 429) throw new ApiError(status, message);
        throw new RateLimitError(message, new Date(Date.now() + Math.min(toldMs, MAX_TOLD_MS)).toISOString());
      }
    }
  }

  async wait(ms: number): Promise<void> {
    await sleep(ms, undefined, { signal: this.signal }).catch(() => throwIfAborted(this.signal));
  }
}

/** Retry-After, which is seconds or a date. 0 if it is absent, unreadable or past. */
function waitOf(headers: Headers): number {
  const told = headers.get("retry-after") ?? "";
  return Math.max(0, Number(told) * 1000 || (/[a-z]/i.test(told) && Date.parse(told) - Date.now()) || 0);
}

function unlessMissing(error: unknown): undefined {
  if (error instanceof ApiError && error.status === 404) return undefined;
  throw error;
}

export function isRefusedToken(error: unknown): boolean {
  return error instanceof ApiError && (error.status === 401 || error.status === 403);
}
