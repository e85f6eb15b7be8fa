import { setMaxListeners } from "node:events";
import { throwIfAborted } from "./errors";

/** A signal that aborts with the first of `sources`. Unlike AbortSignal.any, it leaves no listener on them after `unlink`. */
export function linkSignals(...sources: (AbortSignal | undefined)[]): { signal: AbortSignal; unlink(): void } {
  const controller = new AbortController();
  const given = sources.filter((source) => source !== undefined);
  const follow = (): void => controller.abort(given.find(({ aborted }) => aborted)?.reason);
  // One signal may well stop a hundred tenants, which Node.js would take for a leak.
  setMaxListeners(0, controller.signal, ...given);
  for (const source of given) source.addEventListener("abort", follow);
  if (given.some(({ aborted }) => aborted)) follow();
  return {
    signal: controller.signal,
    unlink: () => given.forEach((each) => each.removeEventListener("abort", follow)),
  };
}

/** Stops waiting for work that cannot itself be stopped. */
export async function untilAborted<T>(work: Promise<T>, source: AbortSignal | undefined): Promise<T> {
  const { signal, unlink } = linkSignals(source);
  const aborted = new Promise((resolve) => (signal.aborted ? resolve(0) : signal.addEventListener("abort", resolve)));
  await Promise.race([work, aborted]).finally(unlink);
  throwIfAborted(signal);
  return work;
}
