import { explainFailure } from "./explain-failure";
import { rollBack } from "./rollback";
import type { EngineFailure } from "./run-engine";
import { type FailedEnding, type Run, historyOfRun } from "./start-and-end";

/** Finds out which step failed, and rolls back as much as is safe and wanted. */
export async function undo(run: Run, failure: EngineFailure): Promise<FailedEnding> {
  const { rollback = true, keepIfRateLimited = false } = run.options;
  const error = await explainFailure(run, failure);
  const history = await historyOfRun(run);
  const willRetry = keepIfRateLimited && error.retryAt !== undefined;
  return { error, history, ...(await rollBack(run.session, run.stack, { ...run, history }, rollback && !willRetry)) };
}
