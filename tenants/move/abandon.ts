import { messageOf } from "../../core/errors";
import { newLabel } from "../../spec/move";
import { takeInventory, vanishedFrom } from "../shared/cloud-inventory";
import { cleanUp, takeBack } from "./data";
import { deleteServers } from "./delete";
import type { MoveRun } from "./run";

/** The new app may have taken writes, so its server stays until the old one has them. */
async function serveFromOld(run: MoveRun): Promise<void> {
  const { session, state, operation } = run;
  const vanished = vanishedFrom(state, await takeInventory(state, session.env, session.signal));
  for (const label of run.labels) {
    const isNewGone = vanished.some(({ kind, server }) => kind === "instance" && server === newLabel(label));
    if (isNewGone) session.warn(`The cloud no longer lists the new server of ${label}. Whatever it alone had is lost.`);
    await takeBack(operation, await run.oldEnd(label), { isNewGone });
  }
}

/** Returns a move that is not committed to its old servers, and deletes the new ones. */
export async function abandon(run: MoveRun): Promise<void> {
  await run.operation.record({ event: "abandoning" });
  if (run.move.stage === "switching") await serveFromOld(run);
  if (run.move.stage !== "abandoning") await run.store({ stage: "abandoning" });
  await deleteServers(run, run.labels.map(newLabel));
  for (const label of run.labels) {
    await run
      .oldEnd(label)
      .then((end) => cleanUp(run.operation, end))
      .catch((error: unknown) => run.session.warn(`The move's files may still be on ${label}. ${messageOf(error)}`));
  }
  await run.operation.record({ event: "abandoned", servers: run.labels });
  await run.store();
}
