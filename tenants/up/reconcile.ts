import { COMMAND_TYPE } from "../../components/resource-names";
import { type Problem, refuseAny } from "../../core/errors";
import { PHASES } from "../../host/phases";
import type { TenantSpec } from "../../spec/types";
import { type Inventory, takeInventory, vanishedFrom, without } from "../shared/cloud-inventory";
import { parkRecords, restoreRecords } from "../shared/park-dns-records";
import type { Session } from "../shared/session";
import { deleteUntracked } from "../shared/teardown";
import { markForRerun, migrate } from "../stack/edits";
import type { TenantState, Tracked } from "../stack/state";
import { aboutToResize, startStoppedServers } from "./resizes";
import { stopServers } from "./run-engine";
import type { Run } from "./start-and-end";

/**
 * A refresh with another account's token drops a running server from the stack. It would then pass for an untracked one, on which
 * no phase has run, and be deleted.
 */
function droppedProblems(state: TenantState, { owned }: Inventory): Problem[] {
  const worked = state
    .ofType(COMMAND_TYPE)
    .map(({ inputs }) => (inputs?.triggers as [{ server?: string }?])?.[0]?.server);
  return without(owned, state.tracked)
    .filter(({ kind, cloud, id }) => kind === "instance" && worked.includes(`${cloud} ${id}`))
    .map(({ cloud, id, label }) => ({
      path: "tenant",
      message:
        `${cloud} lists the instance ${id} (${label}), which this tenant was running on, but the stack no longer does. ` +
        "Bring back an earlier state with `pulumi stack import`, or delete the instance in the cloud's console if its data is not needed.",
    }));
}

/** What the stack lists and its cloud no longer does. A server is only built anew on request. */
export async function findVanished(
  session: Session,
  spec: TenantSpec,
  state: TenantState,
  allowReplace: readonly string[],
): Promise<Tracked[]> {
  const inventory = await takeInventory(state, session.env, session.signal);
  const vanished = vanishedFrom(state, inventory);
  const problems = spec.servers.flatMap(({ label }) => {
    const instance = vanished.find(({ kind, server }) => kind === "instance" && server === label);
    if (!instance || allowReplace.includes(label)) return [];
    const message =
      `${instance.cloud} no longer lists the instance ${instance.id} (${instance.label}) as this tenant's. If it was deleted, ` +
      `--allow-replace ${label} builds it anew, with an empty disk. If not, check that the token is for the right account.`;
    return [{ path: `servers[${label}]`, message }];
  });
  refuseAny([...problems, ...droppedProblems(state, inventory)]);
  return vanished;
}

/** Brings the stack in line with the clouds, and with `repair` has every phase look at its server again. */
export async function reconcile({ session, stack, before: state, spec, vanished, options }: Run): Promise<void> {
  const { repair } = options;
  if (!state.isHealthy) await deleteUntracked(session, stack, state);
  if (state.wasInterrupted) await restoreRecords(session, state);
  if (vanished.some(({ kind }) => kind === "instance")) {
    await parkRecords(state, await takeInventory(state, session.env), vanished);
  }
  // A phase keeps running on its server after the engine has died. If it cannot be stopped, the next phase waits for it.
  if (state.wasInterrupted && state.spec) await stopServers(session, state, state.spec);
  await startStoppedServers(session, state);
  await migrate(stack, state);
  // A change that failed may have taken effect all the same, which the engine would miss if the edit is taken back.
  const stale = state.tracked.filter(
    ({ urn, kind }) =>
      state.isMidEdit ||
      vanished.some((gone) => gone.urn === urn) ||
      state.unsettled.includes(urn) ||
      aboutToResize(state, spec).includes(urn) ||
      (repair && kind !== "instance"),
  );
  if (stale.length > 0) await stack.refresh({ target: stale.map(({ urn }) => urn) });
  if (repair) await stack.edit((editor) => markForRerun(editor, state, PHASES.slice(1)));
}
