import type { Problem } from "../../views";
import { changeLogin, login } from "./login";
import { inPageTerms } from "./page-terms";
import { Value } from "./value";

export class ApiError extends Error {
  constructor(
    /** 0 if the service did not answer. */
    readonly status: number,
    message: string,
    readonly problems: Problem[] = [],
  ) {
    super(message);
  }
}

export interface Request {
  method?: "POST" | "PUT" | "PATCH" | "DELETE";
  /** The ETag that the change is meant for. */
  ifMatch?: string;
  /** JSON. */
  body?: string;
  token?: string;
  /** In place of the usual time limit. */
  signal?: AbortSignal;
}

const TIMEOUT_MS = 30_000;
/** A little over the time for which the service waits for a worker's answer. */
export const WORKER_MS = 330_000;
const NO_ANSWER = "The service does not answer. Check that hiveforge serve is running.";

/** When the service last answered, for as long as it does not. */
export const lostSince = new Value<number | null>(null);
let answeredAt = Date.now();
let clockErrorMs = 0;

/** By the service's clock, which stamps all that the page shows. */
export const now = (): number => Date.now() + clockErrorMs;

function noteAnswer({ headers }: Response): void {
  // The header has whole seconds and takes time to arrive, so a small difference means nothing.
  const difference = Date.parse(`${headers.get("date")}`) - Date.now();
  clockErrorMs = Math.abs(difference) > 5_000 ? difference : 0;
  answeredAt = Date.now();
  lostSince.set(null);
}

export function withQuery(path: string, query: Record<string, string | number | null | undefined>): string {
  const given = Object.entries(query).flatMap(([key, value]) => ((value ?? "") === "" ? [] : [[key, `${value}`]]));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export const tenantPath = (slug: string, rest = ""): string => `tenants/${encodeURIComponent(slug)}${rest}`;

/** Paths are relative, so the page works under a proxy's prefix too. @throws ApiError */
export async function request(path: string, options: Request = {}): Promise<Response> {
  const { method, body, ifMatch, token = login.current.token, signal } = options;
  const headers = {
    authorization: `Bearer ${token}`,
    ...(body !== undefined && { "content-type": "application/json" }),
    ...(ifMatch !== undefined && { "if-match": ifMatch }),
  };
  const limit = signal ?? AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(path, { method, body, headers, signal: limit, redirect: "error" }).catch(
    () => undefined,
  );
  const isProblem = response?.headers.get("content-type")?.startsWith("application/problem+json");
  // An error of the 500s that is not the service's own is a proxy's, which could not reach it.
  if (!response || (response.status >= 500 && !isProblem)) {
    if (!signal?.aborted) lostSince.set(answeredAt);
    throw new ApiError(0, NO_ANSWER);
  }
  noteAnswer(response);
  if (response.ok) return response;
  if (response.status === 401 && token === login.current.token) changeLogin({ token: null, why: "refused" });
  const problem = (await response.json().catch(() => ({}))) as { detail?: string; problems?: Problem[] };
  const problems = problem.problems?.map(({ path, message }) => ({ path, message: inPageTerms(message) }));
  const detail = inPageTerms(problem.detail ?? `The answer was HTTP ${response.status}.`);
  throw new ApiError(response.status, detail, problems);
}

export async function api<T>(path: string, options?: Request): Promise<T> {
  return (await request(path, options)).json() as Promise<T>;
}

export function post<T>(path: string, body?: object, options?: Request): Promise<T> {
  return api<T>(path, { method: "POST", body: body && JSON.stringify(body), ...options });
}

export function asApiError(error: unknown): ApiError {
  return error instanceof ApiError ? error : new ApiError(0, "The service's answer could not be read.");
}
