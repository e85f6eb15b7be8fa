import { withAdvice } from "../../clouds";
import { manualRecordsNotice } from "../../clouds/dns/parking";
import { dynamicType } from "../../components/resource-names";
import { messageOf } from "../../core/errors";
import { messagesOf } from "../../engine/cli";
import { enrollment } from "../../enrollment/client";
import { isSpareName } from "../../spec/spare";
import { BusyError } from "../../state/tenant-lock";
import { migrate } from "../stack/edits";
import { progressIn } from "../stack/progress";
import type { TenantState } from "../stack/state";
import type { TenantStack } from "../stack/tenant-stack";
import type { Leftover } from "../types";
import { asLeftover, takeInventory, vanishedFrom, without } from "./cloud-inventory";
import { parkRecords } from "./park-dns-records";
import { type Session, confirmLock, show } from "./session";

/**
 * Deletes what carries the tenant's mark but never reached its stack: a create that was in flight when the engine
 * died, or whose reply was lost. No phase has run on such a server.
 */
export async function deleteUntracked(session: Session, stack: TenantStack, state: TenantState): Promise<void> {
  // This takes the stack's lock, so it fails if those operations belong to a run that is still going.
  if (state.wasInterrupted) await stack.edit((editor) => editor.dropPendingOperations());
  const { owned, copies } = await takeInventory(state, session.env);
  for (const { cloud, kind, label } of copies) {
    session.warn(
      `The ${cloud} ${kind} ${label} has this tenant's tag, but hiveforge did not make it and leaves it alone.`,
    );
  }
  for (const item of without(owned, state.tracked)) {
    // To a run that has lost its lock, what its successor is creating looks untracked.
    await confirmLock(session.lock);
    const what = `${item.cloud} ${item.kind} ${item.label}`;
    await item.remove().then(
      () => session.note(`Deleted the ${what}, which an interrupted run had left outside the stack.`),
      (error: unknown) => session.warn(`Could not delete the ${what}: ${withAdvice(messageOf(error))}`),
    );
  }
}

/** Has the engine delete these resources. A failure is a warning, since what it left is named afterwards. */
export async function deleteResources(
  session: Session,
  stack: TenantStack,
  state: TenantState,
  urns: string[],
): Promise<void> {
  try {
    const inventory = await takeInventory(state, session.env);
    const going = state.tracked.filter(({ urn }) => urns.includes(urn));
    await parkRecords(state, inventory, going);
    // The plugins fail to delete what is already gone, as after a delete in the console or one whose reply was lost.
    const vanished = vanishedFrom(state, inventory).filter(({ urn }) => urns.includes(urn));
    if (vanished.length > 0) await stack.refresh({ target: vanished.map(({ urn }) => urn) });
    const { resources } = vanished.length > 0 ? await stack.read() : state;
    const target = urns.filter((urn) => resources.some((resource) => resource.urn === urn));
    if (target.length > 0)
      await stack.destroy({ target, onEvent: (event) => show(session, progressIn(event, state.name)) });
    const released = state.addressesOf(going);
    const hasManualRecords = state.spec?.dns === "manual" && !isSpareName(state.spec.slug);
    if (hasManualRecords && released.length > 0) session.warn(manualRecordsNotice(released));
  } catch (error) {
    if (error instanceof BusyError) throw error;
    for (const message of messagesOf(error)) session.warn(withAdvice(message));
  }
}

/** What is still there, by the clouds' own listings, apart from what is meant to stay. */
export async function findLeftovers(
  session: Session,
  stack: TenantStack,
  staying: readonly Leftover[] = [],
): Promise<Leftover[]> {
  const state = await stack.read();
  const { owned, silent } = await takeInventory(state, session.env);
  const unconfirmed = silent
    .filter(({ service }) => !without(state.tracked, staying).some(({ cloud }) => cloud === service))
    .map(({ service, reason }) => ({ cloud: service, kind: "unconfirmed", id: `${state.tenantId}`, label: reason }));
  return [...without([...owned, ...without(state.tracked, owned)], staying).map(asLeftover), ...unconfirmed];
}

/**
 * Deletes all that a tenant has in the clouds, DNS first, without SSH. The accepted spec and the secrets stay in the stack,
 * so that whatever could not be deleted can still be found by the tenant's id.
 */
export async function emptyClouds(session: Session, stack: TenantStack, state: TenantState): Promise<Leftover[]> {
  const guarded = state.resources.filter(({ protect }) => protect).map(({ urn }) => urn);
  if (guarded.length > 0) await stack.edit((editor) => editor.unprotect(guarded));
  await deleteUntracked(session, stack, state);
  await migrate(stack, state);
  const urns = state.tracked.map(({ urn }) => urn);
  await deleteResources(session, stack, state, urns);
  await revokeNodes(session, state);
  return findLeftovers(session, stack);
}

/** Revokes the nodes of a tenant's created servers. What cannot be done is a warning. */
async function revokeNodes({ env, warn }: Session, state: TenantState): Promise<void> {
  for (const { outputs } of state.ofType(dynamicType("Membership"))) {
    const undone = await (await enrollment()).revokeServer(env, `${outputs?.node}`);
    if (undone) warn(undone);
  }
}
