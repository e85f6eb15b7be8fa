import { messageOf } from "../core/errors";
import { pause } from "../core/retry";
import type { Plane } from "./plane";

/** Work that a service or a worker repeats by itself. */
export interface Chore {
  /** Waits for the turn in hand. */
  stop(): Promise<void>;
}

/**
 * Does `work` now, and again after each pause, which `wake` cuts short. An error is logged once for as long as it lasts. Other processes may do
 * the same chore at the same time, so `work` locks the rows that it acts on.
 */
export function every(
  { log }: Pick<Plane, "log">,
  pauseMs: number | (() => number),
  work: (stopping: AbortSignal) => Promise<void>,
): Chore & { wake(): void } {
  const stopping = new AbortController();
  let waking = new AbortController();
  const repeat = async (): Promise<void> => {
    let lastError: string | undefined;
    while (!stopping.signal.aborted) {
      waking = new AbortController();
      const error = await work(stopping.signal).then(() => undefined, messageOf);
      if (error !== undefined && error !== lastError && !stopping.signal.aborted) log(error);
      lastError = error;
      await pause(typeof pauseMs === "number" ? pauseMs : pauseMs(), waking.signal);
    }
  };
  const ended = repeat();
  const wake = (): void => waking.abort();
  return { wake, stop: () => (stopping.abort(), wake(), ended) };
}
