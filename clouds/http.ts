import { linkSignals } from "../core/abort";
import { HiveforgeError, messageOf, throwIfAborted } from "../core/errors";
import { poll, retry } from "../core/retry";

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
const MAX_RETRY_AFTER_MS = 7 * 24 * 3_600_000;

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

  /** Once sent it is not interrupted, so that the clean-up after an abort finds what it made. */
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

  /** Asks, less and less often, until there is an answer. `what` completes "did not". */
  async waitUntil<Answer>(
    { what, minutes }: { what: string; minutes: number },
    ask: () => Promise<Answer | undefined | false>,
  ): Promise<Answer> {
    const delayMs = (attempt: number): number => Math.min(100 * 1.3 ** (attempt - 1), 5000);
    const answer = await poll(ask, { delayMs, timeoutMs: minutes * 60_000, signal: this.signal });
    if (answer === undefined) throw new Error(`${this.service} did not ${what} within ${minutes} minutes.`);
    return answer;
  }

  private send(method: string, path: string, headers?: Record<string, string>, body?: string): Promise<Response> {
    const isRepeatable = method !== "POST";
    let [failures, throttledMs, rateLimitMs] = [0, 0, 0];
    const attempt = async (): Promise<Response> => {
      const timeout = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
      const { signal, unlink } = linkSignals(isRepeatable ? this.signal : undefined, timeout);
      // The signals stay linked until the timeout, since they also cover reading the body.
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
      if (!(answer instanceof Response)) {
        throw new ApiError(0, this.failure(method, path, messageOf(answer.cause ?? answer)));
      }
      if (answer.ok) return answer;
      const message = this.failure(method, path, `${answer.status} ${await answer.text()}`);
      if (answer.status !== 429) throw new ApiError(answer.status, message);
      rateLimitMs = Math.min(retryAfterMs(answer.headers) || 5000, MAX_RETRY_AFTER_MS);
      throw new RateLimitError(message, new Date(Date.now() + rateLimitMs).toISOString());
    };
    return retry(attempt, {
      retryIf: (error) =>
        error instanceof RateLimitError
          ? (throttledMs += rateLimitMs) <= MAX_THROTTLED_MS
          : isRepeatable && mayHaveWorked(error) && ++failures < ATTEMPTS,
      delayMs: (_, error) => (error instanceof RateLimitError ? rateLimitMs : 250 * 2 ** failures),
      signal: this.signal,
    });
  }

  private failure(method: string, path: string, detail: string): string {
    const reason = (this.token ? detail.replaceAll(this.token, "[redacted]") : detail).slice(0, 300);
    return `${this.service} failed ${method} ${path}: ${reason}`;
  }
}

/** Whether a request got no answer, or a server error. Either way it may have taken effect. */
export function mayHaveWorked(error: unknown): boolean {
  return error instanceof ApiError && (error.status === 0 || error.status >= 500);
}

/** Retry-After, which is seconds or a date. 0 if it is absent, unreadable or past. */
function retryAfterMs(headers: Headers): number {
  const header = headers.get("retry-after") ?? "";
  return Math.max(0, Number(header) * 1000 || (/[a-z]/i.test(header) && Date.parse(header) - Date.now()) || 0);
}

/** For `catch`: a 404 gives undefined. */
export function unlessMissing(error: unknown): undefined {
  if (error instanceof ApiError && error.status === 404) return undefined;
  throw error;
}

export function isRefusedToken(error: unknown): boolean {
  return error instanceof ApiError && (error.status === 401 || error.status === 403);
}
