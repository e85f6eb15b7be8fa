import { openAnchoredLog } from "../audit/anchored-log";
import { auditSummary } from "../audit/summary";
import { protectionProblems } from "../clouds/checks";
import { InputError, refuseAny, throwIfAborted } from "../core/errors";
import { missingTokens, servicesInUse, takeInventory } from "./shared/cloud-inventory";
import { noticesOfExistingServers } from "./shared/existing-server-notices";
import { type Session, noSuchTenant, refuseIfShared, refuseIfSpare, withTenantLock } from "./shared/session";
import { emptyClouds } from "./shared/teardown";
import { CurrentRecords } from "./stack/current-tenant-records";
import type { TenantState } from "./stack/state";
import { statusOf } from "./status";
import type { CommonOptions, TenantResult } from "./types";
import { runningServers } from "./up/resizes";

export interface DestroyOptions extends CommonOptions {
  /** Goes on even though a cloud lists nothing of the tenant's, as after deleting it all in the cloud's console. */
  force?: boolean;
}

/** With another account's token every delete would find nothing and pass, and the servers would go on being billed. */
async function refuseWrongAccount(session: Session, state: TenantState): Promise<void> {
  const { owned, silent } = await takeInventory(state, session.env, session.signal);
  const answered = (cloud: string): boolean => !silent.some(({ service }) => service === cloud);
  const lost = state.instances.find(({ cloud }) => answered(cloud) && !owned.some((each) => each.cloud === cloud));
  if (!lost) return;
  const message = `This ${lost.cloud} account lists nothing of the tenant's, not even the instance ${lost.label}. Check that the token is for the right account. If it was all deleted by hand, pass --force.`;
  throw InputError.at("tenant", message);
}

/** For a tenant with no stack. One that was rolled back is recorded as destroyed, and its old failure is not reported. */
async function destroyStackless(session: Session, slug: string): Promise<TenantResult> {
  const gone = statusOf(await CurrentRecords.reread(session, slug));
  if (gone.status === "PENDING") throw noSuchTenant(slug, gone.warnings[0]);
  // With leftovers a rollback keeps the stack, which must then be in another backend.
  if (gone.status === "DESTROYED" || gone.leftovers.length > 0) return gone;
  const log = await openAnchoredLog(slug, undefined, session.env, { database: session.database });
  await log.append({ kind: "destroy", event: "finished", status: "DESTROYED", leftovers: [] });
  return statusOf(await CurrentRecords.reread(session, slug));
}

/**
 * Deletes all that hiveforge created for a tenant, without SSH, and confirms in the clouds' own listings that it is gone.
 * Its audit log stays, and so do servers that already existed.
 */
export async function destroyTenant(slug: string, options: DestroyOptions = {}): Promise<TenantResult> {
  refuseIfSpare(slug);
  return withTenantLock(slug, "destroy", options, (session) => destroyUnderLock(session, slug, options));
}

/** The rest of a destroy. A spare is deleted by this too. */
export async function destroyUnderLock(session: Session, slug: string, options: DestroyOptions): Promise<TenantResult> {
  const stack = (await session.stacks.find(slug)) ?? (await session.stacks.unfinished(slug));
  if (!stack) return destroyStackless(session, slug);
  const state = await stack.read();
  refuseIfShared(stack, state);
  if (state.isProtected) {
    throw InputError.at("protect", `${slug} is protected. Apply \`protect: false\` with \`hiveforge up\` first.`);
  }
  refuseAny(missingTokens(servicesInUse(state.spec, state), session.env));
  if (!options.force) await refuseWrongAccount(session, state);
  // A cloud that cannot be asked is named among the leftovers.
  refuseAny(await protectionProblems(runningServers(state), session.env, session.signal).catch(() => []));
  await session.backend.requireEngine();
  // From here on it finishes: half a teardown would leave servers to be billed.
  throwIfAborted(session.signal);

  const log = await openAnchoredLog(slug, state.anchor, session.env, { secrets: state.keyring?.values });
  await log.append({ kind: "destroy", event: "started" });

  const leftovers = await emptyClouds(session, stack, state);
  noticesOfExistingServers(state).forEach(session.warn);
  const status = leftovers.length === 0 ? "DESTROYED" : "FAILED";
  const error = leftovers.length === 0 ? null : { message: "Not everything could be deleted." };
  await log.append({ kind: "destroy", event: "finished", status, leftovers, error: error?.message });
  // Last, since without a stack or that record the next destroy would have to fear that the tenant is elsewhere.
  if (leftovers.length === 0) await stack.remove();
  return {
    status,
    slug,
    name: state.placement?.name,
    stack: stack.exists ? stack.shortName : undefined,
    url: null,
    servers: [],
    error,
    leftovers,
    warnings: session.warnings,
    audit: await auditSummary(log),
  };
}
