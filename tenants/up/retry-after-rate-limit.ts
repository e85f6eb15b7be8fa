import { CLOUDS } from "../../clouds";
import type { Failure } from "../types";

const MINUTE_MS = 60_000;
/** For a CA that names no time. */
const CA_WAIT_MS = 60 * MINUTE_MS;
const CA_BUSY_WAIT_MS = 5 * MINUTE_MS;
/** Docker Hub names no time. It counts pulls over the last six hours, so some may be free again well before that. */
const DOCKER_HUB_WAIT_MS = 60 * MINUTE_MS;

/** How each cloud's plugin reports a 429 that outlasted its own retries. None passes on the Retry-After. */
const CLOUD_LIMITS: [RegExp, waitMs: number][] = [
  [/\b429 (Too Many Requests|\{)/, 5 * MINUTE_MS], // Cloudflare, which then blocks for five minutes
  ...Object.values(CLOUDS).map(({ rateLimit }): [RegExp, number] => [rateLimit.pattern, rateLimit.waitMs]),
];

function limitEnd({ message, phase, output = "" }: Failure, now: number): number | undefined {
  if (phase === undefined) {
    const waitMs = CLOUD_LIMITS.find(([pattern]) => pattern.test(message))?.[1];
    return waitMs && now + waitMs;
  }
  // Phases other than tls show the logs of the app, which may say anything. The last line is the step's own.
  const lastLine = `${output.trimEnd().split("\n").at(-1)}`;
  if (phase === "services" && lastLine.startsWith("Docker Hub's limit on pulls")) return now + DOCKER_HUB_WAIT_MS;
  if (phase !== "tls") return undefined;
  const refusal = /^The certificate authority answered rateLimited\.(.*)/m.exec(output);
  if (!refusal) return /^The certificate authority is busy/m.test(output) ? now + CA_BUSY_WAIT_MS : undefined;
  const [, day, time, zone = "Z"] = /(\d{4}-\d\d-\d\d)[T ]([\d:.]*\d) ?([+-]\d\d:?\d\d)?/.exec(`${refusal[1]}`) ?? [];
  return Date.parse(`${day}T${time}${zone}`) || now + CA_WAIT_MS;
}

/** Adds `retryAt` to a failure that a rate limit caused. It is never so soon that a job would spin. */
export function withRetryAt(failure: Failure, now = Date.now()): Failure {
  const end = limitEnd(failure, now);
  return end === undefined ? failure : { ...failure, retryAt: new Date(Math.max(end, now + MINUTE_MS)).toISOString() };
}
