import { expect, it } from "vitest";
import { AbortError } from "../../core/errors";
import { poll, retry } from "../../core/retry";

const fail = (attempt: number) => Promise.reject(new Error(`attempt ${attempt}`));

it("polls until something is found, which 0 is, or until a limit", async () => {
  expect(await poll((attempt) => attempt === 3 && 0, { delayMs: 0 })).toBe(0);
  expect(await poll((attempt) => attempt === 3, { delayMs: 0, attempts: 2 })).toBeUndefined();
  expect(await poll((attempt) => attempt === 2, { delayMs: 0, timeoutMs: 0 })).toBeUndefined();
});

it("retries the errors that it is told to, and throws the last", async () => {
  const seen: string[] = [];
  const delayMs = (attempt: number, error: unknown) => (seen.push(`${attempt} ${error}`), 0);
  await expect(retry(fail, { delayMs, attempts: 3 })).rejects.toThrow("attempt 3");
  expect(seen).toEqual(["1 Error: attempt 1", "2 Error: attempt 2"]);
  await expect(retry(fail, { delayMs: 0, retryIf: (error) => `${error}`.endsWith("1") })).rejects.toThrow("attempt 2");
});

it("ends a pause on abort, but keeps a result that arrives after one", async () => {
  const [during, late] = [new AbortController(), new AbortController()];
  const waiting = retry(fail, { delayMs: 3_600_000, signal: during.signal });
  setImmediate(() => during.abort());
  await expect(waiting).rejects.toBeInstanceOf(AbortError);
  expect(await retry(() => (late.abort(), "id"), { delayMs: 0, signal: late.signal })).toBe("id");
});
