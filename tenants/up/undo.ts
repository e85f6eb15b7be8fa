import { isDeepStrictEqual } from "node:util";
import { COMMAND_TYPE, RECORD_TYPE, dynamicType, sshKeyName } from "../../components/resource-names";
import { messageOf } from "../../core/errors";
import { type StoredResource, nameOf } from "../../engine/checkpoint";
import { namesOf } from "../../spec/hostnames";
import type { TenantSpec } from "../../spec/types";
import type { History } from "../../state/history";
import { asLeftover, without } from "../shared/cloud-inventory";
import { noticesOfExistingServers } from "../shared/existing-server-notices";
import { withoutPhases } from "../shared/session";
import { deleteResources, deleteUntracked, emptyClouds, findLeftovers } from "../shared/teardown";
import { type TenantState, cloudKindOf } from "../stack/state";
import { givenSpec } from "../stack/vpn-peers";
import type { Leftover } from "../types";
import { mayHoldData } from "./data-on-disk";
import { explainFailure } from "./explain-failure";
import { startStoppedServers } from "./resizes";
import { type EngineFailure, runUp } from "./run-engine";
import { type FailedEnding, type Run, historyOfRun } from "./start-and-end";

type Ending = Omit<FailedEnding, "error" | "history">;

/** Destroys a tenant that was never healthy, apart from its stack. */
async function rollBackWhole({ session, stack, after: state }: Run): Promise<Ending> {
  session.note("Rolling back: this tenant was never healthy, so what was created for it is deleted.");
  const leftovers = await emptyClouds(session, stack, state);
  // A server that already existed may now accept no key but the one in this stack.
  const holdsAKey = state.spec?.servers.some(({ label, ssh }) => ssh && state.auditEntry(label, "packages"));
  return { status: "ROLLED_BACK", leftovers, isStackEmpty: leftovers.length === 0 && !holdsAKey };
}

/** Whether a resource is needed to log in to a server that was there before: the tenant's key, or one of its phases. */
function servesOldServer({ urn, type }: StoredResource, before: TenantState): boolean {
  const name = nameOf(urn);
  if (name === sshKeyName(`${before.name}`) && type.startsWith("random:")) return true;
  if (type === dynamicType("RetiredKeys")) return true;
  if (type === dynamicType("JumpHost")) return before.address(name.slice(`${before.name}-`.length)) !== undefined;
  const isPhase = type === COMMAND_TYPE || type === dynamicType("AuditEntry");
  return isPhase && before.address(name.slice(`${before.name}-`.length, name.lastIndexOf("-"))) !== undefined;
}

/** Whether it is the record that an old server's name was given when the wildcard stopped answering it. */
function namesOldServer({ type, inputs }: StoredResource, before: TenantState): boolean {
  const healthy = before.healthySpec;
  if (type !== RECORD_TYPE || !healthy) return false;
  const holder = healthy.servers.find((server) => namesOf(healthy, server).includes(`${inputs?.name}`));
  const addresses = holder ? [before.address(holder.label), before.instance(holder.label)?.ipv6] : [];
  return addresses.includes(`${inputs?.content}`);
}

/**
 * The URNs that a run added. Never a provider or a component: one with a new version or name may have taken over old
 * resources, which the engine would delete along with it. Nor the membership of a server that stays, which may have
 * been replaced and enrolled in this run.
 */
export function addedBy(before: TenantState, after: TenantState): string[] {
  const known = new Set(before.resources.map(({ urn }) => urn));
  const staying = before.resources.flatMap(({ urn, type }) => {
    const subject = cloudKindOf(type);
    return subject?.kind === "instance" ? `${nameOf(urn)}-${subject.cloud}` : [];
  });
  return after.resources
    .filter(({ urn, type, custom }) => !known.has(urn) && custom && !type.startsWith("pulumi:"))
    .filter(({ urn, type }) => type !== dynamicType("Membership") || !staying.includes(nameOf(urn)))
    .filter((resource) => !servesOldServer(resource, before) && !namesOldServer(resource, before))
    .map(({ urn }) => urn);
}

/** Whether a server that this run added was given a name that the tenant already had. */
function tookNames(healthy: TenantSpec, before: TenantState, after: TenantState): boolean {
  const { spec } = after;
  const held = healthy.servers.flatMap((server) => namesOf(healthy, server));
  const isAdded = (label: string): boolean =>
    after.address(label) !== undefined &&
    (before.address(label) === undefined || before.instance(label)?.cloud !== after.instance(label)?.cloud);
  return (
    spec !== undefined &&
    spec.servers.some((server) => isAdded(server.label) && namesOf(spec, server).some((name) => held.includes(name)))
  );
}

/** Applies the last healthy spec again. Nothing less restores both a name's DNS records and its site in the old Caddyfile. */
async function giveNamesBack({ session, stack, before }: Run, healthy: TenantSpec): Promise<void> {
  const labels = (servers: readonly { label: string }[]): string[] => servers.map(({ label }) => label).sort();
  // If servers were added or removed since, that spec would create or delete some that this run never touched.
  const hasItsServers = isDeepStrictEqual(labels(healthy.servers), labels(before.builtPlacement?.servers ?? []));
  let error: string | undefined = "The tenant's servers have changed since it was last healthy.";
  if (hasItsServers) {
    session.note("Rolling back: applying the last healthy spec, to give the old servers their names back.");
    const given = givenSpec(healthy, before);
    await stack.configure(given);
    const unstoppable = { ...withoutPhases(session), signal: undefined };
    error = (await runUp(unstoppable, { stack, spec: given, tenantName: before.name }))?.message;
  }
  if (error) session.warn(`Names that moved to the new server may not be back. Run \`up\` with the old spec. ${error}`);
}

/** Takes from a tenant that stays only what this run added. */
async function rollBackAdditions(run: Run): Promise<Leftover[]> {
  const { session, stack, before, after } = run;
  await deleteUntracked(session, stack, after);
  const healthy = before.healthySpec;
  const restores = healthy !== undefined && tookNames(healthy, before, after);
  if (restores) await giveNamesBack(run, healthy);
  const now = restores ? await stack.read() : after;
  const added = addedBy(before, after);
  const unwanted = added.filter((urn) => now.resources.some((resource) => resource.urn === urn));
  if (unwanted.length > 0) {
    await stack.edit((editor) => {
      editor.unprotect(unwanted);
      editor.detach(unwanted);
    });
    await deleteResources(session, stack, now, unwanted);
  }
  const staying = now.tracked.filter(({ urn }) => !added.includes(urn));
  return findLeftovers(session, stack, staying);
}

/** The labels of the servers that an earlier run created, and that may hold data by now. */
function earlierServersWithData({ before, after }: Run, history: History): string[] {
  const isSame = (label: string): boolean => after.tracked.some(({ id }) => id === before.instance(label)?.id);
  return before.instances
    .map(({ server }) => server)
    .filter((label) => isSame(label) && mayHoldData(after, history, label));
}

function stillBilled(labels: readonly string[], { instances }: TenantState): string {
  return (
    `An earlier run created ${labels.join(" and ")}, and services have begun there, so it may hold data and is not ` +
    `deleted. Still billed: ${instances.map(({ cloud, id, label }) => `the ${cloud} instance ${id} (${label})`).join(", ")}. ` +
    "`hiveforge up` carries on, and `hiveforge destroy` deletes it."
  );
}

/** Decides how much of a failed run to undo, and undoes it. */
async function rollBack(run: Run, history: History, wanted: boolean): Promise<Ending> {
  const { session, stack, before, after } = run;
  // The new servers are healthy and the old ones may be gone: what failed came after that, such as a delete.
  if (!isDeepStrictEqual(before.dynamic("Healthy")?.executions, after.dynamic("Healthy")?.executions)) {
    return { status: "FAILED", leftovers: after.unwanted.map(asLeftover) };
  }
  await startStoppedServers(session, after);
  if (!wanted) return { status: "FAILED", leftovers: [] };
  const withData = before.healthySpec ? [] : earlierServersWithData(run, history);
  if (withData.length > 0) session.warn(stillBilled(withData, before));
  // Protection that an earlier run put in place holds even for a tenant that never came up.
  const keepsOldParts = before.healthySpec !== undefined || before.isProtected || withData.length > 0;
  const givenUp = after.spec?.servers.filter(({ label }) => !keepsOldParts || before.address(label) === undefined);
  noticesOfExistingServers(after, history, givenUp).forEach(session.warn);
  const status = keepsOldParts ? "FAILED" : "ROLLED_BACK";
  try {
    if (!keepsOldParts) return await rollBackWhole(run);
    const leftovers = await rollBackAdditions(run);
    return { status, leftovers: [...leftovers, ...after.unwanted.map(asLeftover)] };
  } catch (error) {
    session.warn(`The rollback stopped short: ${messageOf(error)}`);
    const added = addedBy(before, after);
    const staying = after.tracked.filter(({ urn }) => keepsOldParts && !added.includes(urn));
    // A stack that cannot be written does not list what was made last, so the clouds are asked.
    const listed = await findLeftovers(session, stack, staying).catch(() => without(after.tracked, staying));
    return { status, leftovers: listed.map(asLeftover) };
  }
}

/** Finds out which step failed, and rolls back as much as is safe and wanted. */
export async function undo(run: Run, failure: EngineFailure): Promise<FailedEnding> {
  const { rollback = true, keepIfRateLimited = false } = run.options;
  const error = await explainFailure(run, failure);
  const history = await historyOfRun(run);
  const willRetry = keepIfRateLimited && error.retryAt !== undefined;
  return { error, history, ...(await rollBack(run, history, rollback && !willRetry)) };
}
