import { messageOf } from "../../../core/errors";

/** Notes how to undo something. Call it before the thing is made, as a failure may leave half of it. */
export type Defer = (undo: () => unknown) => void;

/** Does `work`, then all that it deferred, last first, however it ended. Every failure among them is reported. */
export async function withCleanUp<Result>(work: (defer: Defer) => Promise<Result>): Promise<Result> {
  const undos: (() => unknown)[] = [];
  const [outcome] = await Promise.allSettled([work((undo) => void undos.unshift(undo))]);
  const failures = outcome.status === "rejected" ? [messageOf(outcome.reason)] : [];
  for (const undo of undos) {
    try {
      await undo();
    } catch (error) {
      failures.push(`Cleaning up failed: ${messageOf(error)}`);
    }
  }
  if (outcome.status === "rejected" || failures.length > 0) throw new Error(failures.join("\n"));
  return outcome.value;
}
