/** The backup that comes before a teardown. It runs in a job's process. */
import { hostname } from "node:os";
import { openAnchoredLog } from "../../audit/anchored-log";
import { emptyHistory } from "../../state/history";
import { historyOf } from "../../state/record";
import { backupTenant } from "../../tenants/backup/backup";
import { takeInventory, vanishedFrom } from "../../tenants/shared/cloud-inventory";
import { type Session, progressOf, withSession } from "../../tenants/shared/session";
import type { TenantState } from "../../tenants/stack/state";
import type { CommonOptions } from "../../tenants/types";
import { mayHoldData } from "../../tenants/up/data-on-disk";
import type { Task } from "./tasks";

async function hasServed({ env, database }: Session, slug: string, state: TenantState): Promise<boolean> {
  const log = openAnchoredLog(slug, state.anchor, env, { database });
  // With no history, every server that got far enough counts as holding data.
  const history = await log.then((opened) => historyOf(opened, env, database)).catch(emptyHistory);
  return (state.builtPlacement?.servers ?? []).some(({ label }) => mayHoldData(state, history, label));
}

async function isGoneFromClouds({ env, signal }: Session, state: TenantState): Promise<boolean> {
  if (state.spec?.servers.some(({ ssh }) => ssh)) return false;
  const vanished = vanishedFrom(state, await takeInventory(state, env, signal));
  return state.tracked.every(({ kind, urn }) => kind !== "instance" || vanished.some((gone) => gone.urn === urn));
}

/** Decided from the stack, because the tenant's row does not show changes made from the command line. */
async function reasonToSkip(session: Session, task: Task, state: TenantState | undefined): Promise<string | undefined> {
  if (!state) return "It has no stack";
  if (!state.healthySpec) {
    // The mark of a healthy tenant is the first thing that a teardown deletes.
    if (task.isResumed) return "Its teardown has begun";
    if (!(await hasServed(session, task.spec.slug, state))) return "No service was ever started on its servers";
  }
  return task.options.force && (await isGoneFromClouds(session, state)) ? "Its servers are gone" : undefined;
}

/** Returns the backup's id, if it made one. */
export async function backUp(task: Task, common: CommonOptions): Promise<string | undefined> {
  const { slug } = task.spec;
  const { note } = progressOf(common);
  const { reason, wasHealthy } = await withSession({ ...common, slug }, async (session) => {
    const state = await session.stacks.state(slug);
    return { reason: await reasonToSkip(session, task, state), wasHealthy: state?.healthySpec !== undefined };
  });
  if (reason) return void note(`${reason}, so there is nothing to back up.`);
  // A tenant that never came up lacks some of what a healthy one has.
  const { id, repository } = await backupTenant(slug, { ...common, partial: !wasHealthy, before: "teardown" });
  note(`Backed up as ${id} in ${repository}, by ${hostname()}.`);
  return id;
}
