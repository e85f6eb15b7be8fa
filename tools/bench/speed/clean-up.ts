import { messageOf } from "../../../core/errors";
import { type UndoSteps, undoAll } from "../../../core/undo";

/** Notes how to undo something. Call it before the thing is made, as a failure may leave half of it. */
export type Defer = (undo: () => unknown) => void;

/** Does `work`, then all that it deferred, last first, however it ended. Every failure among them is reported. */
export async function withCleanUp<Result>(work: (defer: Defer) => Promise<Result>): Promise<Result> {
  const steps: UndoSteps = [];
  const [outcome] = await Promise.allSettled([work((undo) => void steps.push(undo))]);
  const failures = outcome.status === "rejected" ? [messageOf(outcome.reason)] : [];
  failures.push(...(await undoAll(steps)).map((message) => `Cleaning up failed: ${message}`));
  if (outcome.status === "rejected" || failures.length > 0) throw new Error(failures.join("\n"));
  return outcome.value;
}
