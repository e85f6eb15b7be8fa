/** What a suspend and a resume write into the stack. */
import { actorOf } from "../../audit/author";
import { releasesIn, withRelease } from "../../components/dynamic/releases";
import { messageOf } from "../../core/errors";
import type { CheckpointEditor } from "../../engine/checkpoint-editor";
import { hasDeferred } from "../../host/phases/suspension";
import type { Operation } from "../shared/audited-operation";
import { restoreRecords } from "../shared/park-dns-records";
import { markForRerun, setHealthy, setSuspendedAt } from "../stack/edits";
import type { TenantStack } from "../stack/tenant-stack";
import { stopServers } from "../up/run-engine";
import type { ServerWork } from "./servers";

/** An edit of the stack forgets that an engine died, so what the next `up` would have done about that is done now. */
export async function settleDeadRun({ session, state, spec }: Operation): Promise<void> {
  if (!state.wasInterrupted) return;
  await stopServers(session, state, spec);
  await restoreRecords(session, state).catch((error: unknown) => session.warn(messageOf(error)));
}

export function storeSuspended({ state }: Operation, stack: TenantStack): Promise<void> {
  return stack.edit((editor) => {
    setSuspendedAt(editor, state, new Date().toISOString());
    if (state.wasInterrupted) markForRerun(editor, state, ["healthcheck"]);
  });
}

type Resumed = Pick<ServerWork, "failure" | "images" | "release">;

/** The stack called a spec healthy whose app had not run yet. Now it is known whether that was right. */
function settleRelease(editor: CheckpointEditor, { state, session }: Operation, work: Resumed): void {
  const healthy = state.dynamic("Healthy");
  if (!healthy?.releases) return;
  const releases = releasesIn(healthy);
  const app = releases[0]?.app;
  if (work.release === "failed" && app) {
    setHealthy(editor, state, "spec", JSON.stringify({ ...state.healthySpec, app }));
  } else if (!work.failure && work.images && (work.release || state.isHealthy)) {
    const made = { at: new Date().toISOString(), actor: actorOf(session.env), images: work.images };
    setHealthy(editor, state, "releases", JSON.stringify(withRelease(releases, healthy.spec, made)));
  }
}

export function markResumed(editor: CheckpointEditor, operation: Operation, work: Resumed): void {
  const { state, spec } = operation;
  setSuspendedAt(editor, state, "");
  settleRelease(editor, operation, work);
  // The phase of a failed edit may have passed only because it left the app alone.
  const wasLeftOut = spec.servers.some(({ label }) => hasDeferred(state.steps(label, "services") ?? []));
  if (work.failure || (wasLeftOut && !state.isHealthy)) markForRerun(editor, state, ["services"]);
  if (work.failure || state.wasInterrupted) markForRerun(editor, state, ["healthcheck"]);
}
