/** Does work on an embedded database from outside its service: directly, or by asking the service that has it. */
import { InputError, type Problem, messageOf } from "../../core/errors";
import { retry } from "../../core/retry";
import { HttpError } from "../http-error";
import { ACTOR_HEADER, type LocalAccess, localAccessIn } from "../tokens/local-access";
import type { PlaneDatabase } from "./queries";

export interface LocalRequest {
  method: string;
  path: string;
  body?: object;
}

/** For a service that has the embedded database and is starting or stopping. */
const WAIT_MS = 30_000;

async function askService<T>({ url, key }: LocalAccess, actor: string, http: LocalRequest): Promise<T> {
  const response = await fetch(url + http.path, {
    method: http.method,
    headers: {
      authorization: `Bearer ${key}`,
      "content-type": "application/json",
      [ACTOR_HEADER]: new URLSearchParams({ name: actor }).toString(),
    },
    body: http.body && JSON.stringify(http.body),
    signal: AbortSignal.timeout(WAIT_MS),
  }).catch((error: unknown) => {
    throw new Error(`The service at ${url} has the database, and does not answer. Stop it first. ${messageOf(error)}`);
  });
  const answer: unknown = await response.json();
  if (response.ok) return answer as T;
  const { detail, problems } = answer as { detail: string; problems?: Problem[] };
  throw problems ? new InputError(problems) : new HttpError(response.status, detail);
}

/** @param direct It has to close the database. */
export async function reachEmbedded<T>(
  { folder, schema }: { folder: string; schema: string },
  actor: string,
  direct: (db: PlaneDatabase) => Promise<T>,
  http: LocalRequest,
): Promise<T> {
  const { FolderInUseError, openEmbedded } = await import("./embedded.js");
  const attempt = (): Promise<T> =>
    openEmbedded(folder, schema, () => undefined).then(direct, (error: unknown) => {
      const access = error instanceof FolderInUseError && localAccessIn(folder);
      if (access) return askService<T>(access, actor, http);
      throw error;
    });
  return retry(attempt, { delayMs: 250, timeoutMs: WAIT_MS, retryIf: (error) => error instanceof FolderInUseError });
}
