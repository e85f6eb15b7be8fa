import type { Owned } from "../../clouds/owned";
import { ID_TYPE } from "../../components/resource-names";
import { messageOf } from "../../core/errors";
import { installationsAmong } from "../../engine/installation-id";
import { describeHolder } from "../../engine/stack-locks";
import { bakeIdOf, lockOf } from "../bake/labels";
import { type Session, runOwner } from "../shared/session";
import { TenantState } from "../stack/state";
import { keyOf } from "./listing";

/** Something that no stack tracks. With a reason, it may not be deleted now. */
export interface Unclaimed {
  item: Owned;
  slug?: string;
  reason?: string;
  /** Why it may be no orphan at all. To a backend that was restored from a backup, every newer server looks like one. */
  doubt?: string;
}

const NEVER_HERE = "This backend shows no sign of ever having had its tenant.";
const NO_BROKEN_RUN = "Its tenant's last run in this backend ended well, and did not make it.";

const idsIn = (state: TenantState): unknown[] => state.ofType(ID_TYPE).map(({ outputs }) => outputs?.hex);

async function runnerOf(
  { env, backend, database }: Session,
  stack: string,
  slugs: readonly string[],
): Promise<string | undefined> {
  const engine = (await backend.plainHolders(stack)).get(stack);
  const owners = await Promise.all(slugs.map((slug) => runOwner(slug, env, database)));
  return owners.find(Boolean) ?? (engine && describeHolder(engine));
}

async function read({ backend }: Session, stack: string): Promise<TenantState> {
  const contents = await backend.contents(stack, false).catch((cause: unknown) => {
    const message = `The stack ${stack} cannot be read, so nothing is known to be an orphan. If it was being destroyed, sweep again.`;
    throw new Error(`${message} ${messageOf(cause)}`, { cause });
  });
  return new TenantState(contents);
}

/**
 * Judges what was made for a tenant that has a stack, and is not in it. The locks are checked first and the stack is
 * read again after that. If no lock is held, the run that made these has ended and will add nothing to the stack.
 */
async function judgeUntracked(session: Session, stack: string, slugs: string[], items: Owned[]): Promise<Unclaimed[]> {
  const runner = await runnerOf(session, stack, slugs);
  const state = await read(session, stack);
  const tracked = new Set(state.tracked.map(keyOf));
  let reason: string | undefined;
  if (runner) reason = `${runner} is running, and may be creating it.`;
  // Only files and the database show whether plain Pulumi holds a stack.
  else if (state.wasInterrupted && !session.backend.isReadDirectly) {
    reason = "Its stack has a run that has not finished. If that run is dead, `up` or `destroy` deletes this.";
  } else if (state.isProtected) reason = "Its tenant is protected.";
  const slug = slugs.length === 1 ? slugs[0] : undefined;
  const doubt = state.isHealthy ? NO_BROKEN_RUN : undefined;
  return items.filter((item) => !tracked.has(keyOf(item))).map((item) => ({ item, slug, reason, doubt }));
}

/** A builder is in no stack, and is wanted for as long as its bake holds its lock. */
async function judgeBuilder({ env, database }: Session, item: Owned): Promise<Unclaimed> {
  const baker = await runOwner(lockOf(`${item.tenantId}`), env, database);
  return { item, reason: baker && `${baker} is baking an image on it.` };
}

/**
 * What of a listing belongs to no stack. The session must have been opened after the listing was taken: a run stores its
 * tenant's id before it creates anything, so then the stack of whatever is being created is seen, however new it is.
 */
export async function findUnclaimed(session: Session, listing: readonly Owned[]): Promise<Unclaimed[]> {
  const untracked = new Map(listing.map((item) => [keyOf(item), item]));
  const stacksById = new Map<unknown, { stack: string; slugs: string[] }[]>();
  let unseen: string | undefined;
  for (const stack of await session.stacks.names()) {
    if (installationsAmong([stack]).length > 0) continue;
    // Before the stack is read, since a run may end in between.
    const runner = await runnerOf(session, stack, []);
    const state = await read(session, stack);
    for (const each of state.tracked) untracked.delete(keyOf(each));
    for (const id of idsIn(state)) stacksById.set(id, [...(stacksById.get(id) ?? []), { stack, slugs: state.slugs }]);
    // An engine that was told to skip its checkpoints stores nothing until it ends.
    if (runner && idsIn(state).length === 0) unseen = `${runner} is running on ${stack}, and may be creating it.`;
  }

  const verdicts = new Map<Owned, Unclaimed>();
  const stackless = [...untracked.values()].filter(({ tenantId }) => !stacksById.has(tenantId));
  const removedStacks = stackless.length > 0 ? await session.backend.removedStacks() : [];
  const removed = new Set(removedStacks.flatMap((contents) => idsIn(new TenantState(contents))));
  for (const item of untracked.values()) verdicts.set(item, { item });
  for (const item of stackless)
    verdicts.set(item, { item, reason: unseen, doubt: removed.has(item.tenantId) ? undefined : NEVER_HERE });
  for (const id of new Set([...untracked.values()].map(({ tenantId }) => tenantId))) {
    const items = [...untracked.values()].filter(({ tenantId }) => tenantId === id);
    for (const { stack, slugs } of stacksById.get(id) ?? []) {
      const judged = await judgeUntracked(session, stack, slugs, items);
      for (const item of items) {
        const verdict = judged.find((each) => each.item === item);
        if (!verdict) verdicts.delete(item);
        else if (verdicts.has(item) && !verdicts.get(item)?.reason) verdicts.set(item, verdict);
      }
    }
  }
  for (const item of stackless.filter(bakeIdOf)) verdicts.set(item, await judgeBuilder(session, item));
  return [...verdicts.values()];
}
