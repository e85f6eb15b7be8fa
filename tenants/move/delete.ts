import { deleteResources, deleteUntracked, findLeftovers } from "../shared/teardown";
import type { MoveRun } from "./run";
import { urnsToDelete } from "./stack";

/** Deletes the servers that the stack has under these labels. Throws unless the clouds' own listings confirm it. */
export async function deleteServers(run: MoveRun, labels: readonly string[]): Promise<void> {
  const { session, stack, state } = run;
  const urns = urnsToDelete(state, labels);
  await deleteUntracked(session, stack, state);
  await deleteResources(session, stack, state, urns);
  const staying = state.tracked.filter(({ urn }) => !urns.includes(urn));
  run.leftovers = await findLeftovers(session, stack, staying);
  await run.reload();
  if (run.leftovers.length > 0 || urnsToDelete(run.state, labels).length > 0) {
    throw new Error("Not everything could be deleted.");
  }
}
