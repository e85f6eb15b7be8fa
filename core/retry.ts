/*
 * The one loop for trying again. `poll` repeats a look until it finds something, and `retry` repeats work that throws.
 *
 * p-retry is not used: it discards a result that arrives after an abort, and that result may be a billed server's id.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { throwIfAborted } from "./errors";

export interface PollOptions {
  /** The pause after each attempt. The first attempt is number 1. */
  delayMs: number | ((attempt: number) => number);
  /** @default no limit */
  attempts?: number;
  /** The first attempt that ends after this long is the last. None is cut short. @default no limit */
  timeoutMs?: number;
  /** Ends a pause, and prevents the next attempt, with an AbortError. */
  signal?: AbortSignal;
}

export interface RetryOptions extends Omit<PollOptions, "delayMs"> {
  delayMs: number | ((attempt: number, error: unknown) => number);
  /** @default every error */
  retryIf?(error: unknown): boolean;
}

type Unlimited = { attempts?: never; timeoutMs?: never };
type Look<T> = (attempt: number) => T | undefined | false | Promise<T | undefined | false>;

/** Returns the first result that is neither undefined nor false, or undefined at a limit. An error ends it at once. */
export function poll<T>(look: Look<T>, options: PollOptions & Unlimited): Promise<T>;
export function poll<T>(look: Look<T>, options: PollOptions): Promise<T | undefined>;
export async function poll<T>(look: Look<T>, options: PollOptions): Promise<T | undefined> {
  const { delayMs, attempts = Infinity, timeoutMs = Infinity, signal } = options;
  const deadline = performance.now() + timeoutMs;
  for (let attempt = 1; ; attempt++) {
    throwIfAborted(signal);
    const found = await look(attempt);
    if (found !== undefined && found !== false) return found;
    if (attempt >= attempts || performance.now() >= deadline) return undefined;
    await pause(typeof delayMs === "number" ? delayMs : delayMs(attempt), signal);
  }
}

/** Returns the first success. At a limit it throws the last error. */
export async function retry<T>(work: (attempt: number) => T | Promise<T>, options: RetryOptions): Promise<T> {
  const { delayMs, retryIf = () => true } = options;
  let lastError: unknown;
  const success = await poll(
    async (attempt) => {
      try {
        return { value: await work(attempt) };
      } catch (error) {
        if (!retryIf(error)) throw error;
        lastError = error;
        return undefined;
      }
    },
    { ...options, delayMs: (attempt) => (typeof delayMs === "number" ? delayMs : delayMs(attempt, lastError)) },
  );
  if (!success) throw lastError;
  return success.value;
}

/** Polls for something that must come. `what` completes "Gave up waiting for". */
export async function waitFor<T>(what: string, seconds: number, look: Look<T>): Promise<T> {
  const found = await poll(look, { delayMs: 50, timeoutMs: seconds * 1000 });
  if (found === undefined) throw new Error(`Gave up waiting for ${what} after ${seconds} s.`);
  return found;
}

/** Sleeps, and returns false if `signal` cut that short. Periodic work is `while (await pause(ms, signal))`. */
export function pause(milliseconds: number, signal?: AbortSignal): Promise<boolean> {
  return sleep(milliseconds, true, { signal }).catch(() => false);
}
