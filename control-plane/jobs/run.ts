import { messageOf } from "../../core/errors";
import type { TenantSpec } from "../../spec/types";
import { noteBackup, noteFailure } from "../backups/state";
import { readRemoteRequest } from "../fleet/intake";
import { type Changes, type TenantRow, changeTenant, isDue, lockTenant, storedSpec, withTenant } from "../fleet/rows";
import type { Moved } from "../moves/perform";
import type { Plane } from "../plane";
import { STACK_DIGESTS } from "../rekey/stored-vault";
import { missingRepository } from "./repository";
import { type Answer, type Task, isBlocked } from "./tasks";

type Answered = { kind: "answered" } & Answer;

/** How a job ended. */
export type Ending =
  | Answered
  /** The library has a tenant under this slug that the control plane did not make. */
  | { kind: "taken" }
  /** It was no longer wanted, or no longer this worker's, before it changed anything. */
  | { kind: "called-off" }
  /** Its worker is stopping. */
  | { kind: "handed-back" };

export interface Job {
  plane: Plane;
  /** As it was when the job was claimed. */
  row: TenantRow;
  /** It never rejects. */
  run(task: Task): Promise<Answer>;
}

const ANY_TENANT = { name: "Unknown", baseDomain: "example.com" };

/** A teardown and a read go by the stack, so the slug alone will do for a spec that cannot be decrypted. */
export function specOrSlug(plane: Plane, row: TenantRow): TenantSpec {
  return storedSpec(plane, row) ?? { ...readRemoteRequest(ANY_TENANT, {}, true).spec, slug: row.slug };
}

export const stackKey = ({ vault }: Plane): string => vault.digestKeys(STACK_DIGESTS).join(" ");

export function taskFor(plane: Plane, task: Omit<Task, "key" | "failOn">): Task {
  const { mode, failOn } = plane.target;
  return { ...task, key: stackKey(plane), failOn: mode === "dry-run" ? (failOn?.(task.spec.slug) ?? []) : undefined };
}

/** Records a step that cannot be undone. Returns false if a newer request or another worker has replaced the job. */
function commit({ plane, row }: Job, changes: Changes, message: string): Promise<boolean> {
  return plane.db.transaction(async (tx) => {
    const now = await lockTenant(tx, row.slug);
    if (!now || now.job_id !== row.job_id || now.revision !== row.revision) return false;
    if (changes.teardown === "expire" && !isDue(now)) return false;
    await changeTenant(tx, row.slug, changes, message);
    return true;
  });
}

async function runTask({ plane, row, run }: Job, task: Omit<Task, "options" | "key" | "failOn">): Promise<Answered> {
  return { kind: "answered", ...(await run(taskFor(plane, { ...task, options: row.options, actor: row.actor }))) };
}

async function bringUp(job: Job): Promise<Ending> {
  const { plane, row } = job;
  const task = { spec: plane.vault.decrypt<TenantSpec>(row.sealed_spec, row.slug), defaulted: row.defaulted ?? {} };
  if (!row.owned && !row.options.adopt) {
    // Otherwise a customer who typed the name of a tenant from the command line would be given its servers.
    const found = await runTask(job, { ...task, kind: "look" });
    if (found.thrown) return found;
    if (found.result?.stack || found.result?.status === "RUNNING") return { kind: "taken" };
    if (!(await commit(job, { owned: true }, "The slug is free."))) return { kind: "called-off" };
  }
  return runTask(job, { ...task, kind: "up", expected: row.stack_digest });
}

/** How the job ends if the backup fails. */
async function backUp(job: Job, spec: TenantSpec): Promise<Ending | undefined> {
  const { slug, action, teardown } = job.row;
  const missing = await missingRepository(job.plane);
  // A teardown that broke off before it deleted anything has left the tenant serving, so it backs up again.
  const { thrown, value: id }: Answer = missing
    ? { thrown: { message: missing } }
    : await runTask(job, { kind: "backup", spec, isResumed: teardown !== null });
  if (typeof id === "string") await noteBackup(job.plane.db, slug, id);
  if (!thrown) return undefined;
  if (!isBlocked(thrown)) await withTenant(job.plane, slug, (tx, now) => noteFailure(tx, now, thrown.message));
  const message =
    `${action === "expire" ? "It has expired" : "Its destruction was asked for"}, but it is kept until it has been ` +
    `backed up. ${thrown.message} To do without, DELETE /tenants/${slug}?backup=false.`;
  return { kind: "answered", thrown: { ...thrown, message, problems: undefined } };
}

/** How an expiry ends if it is no longer due. The command may have given the tenant more time a moment ago. */
async function reprieveOf(job: Job, spec: TenantSpec): Promise<Ending | undefined> {
  const expected = job.row.stack_digest;
  if (!isDue(job.row)) return { kind: "called-off" };
  if (!expected) return undefined;
  const found = await runTask(job, { kind: "look", spec, expected });
  if (found.thrown) return found;
  return found.stack && found.stack.digest !== expected ? { ...found, isOutdated: true } : undefined;
}

async function tearDown(job: Job, action: "destroy" | "expire" | "rollback"): Promise<Ending> {
  const { plane, row } = job;
  const spec = specOrSlug(plane, row);
  if (action !== "rollback") {
    const reprieve = action === "expire" && !row.teardown && (await reprieveOf(job, spec));
    if (reprieve) return reprieve;
    const failed = row.owned && row.options.backup !== false && (await backUp(job, spec));
    if (failed) return failed;
    if (!row.teardown && !(await commit(job, { teardown: action }, "Tearing it down."))) return { kind: "called-off" };
  }
  return row.owned ? runTask(job, { kind: "destroy", spec, isRollback: action === "rollback" }) : { kind: "answered" };
}

async function move(job: Job, kind: "move" | "abandon-move"): Promise<Ending> {
  const { plane, row } = job;
  const missing = kind === "move" && (await missingRepository(plane));
  if (missing) return { kind: "answered", thrown: { message: missing } };
  const ending = await runTask(job, { kind, spec: specOrSlug(plane, row), defaulted: row.defaulted ?? {} });
  const backup = (ending.value as Moved | undefined)?.backup;
  if (backup) await noteBackup(plane.db, row.slug, backup.id);
  return ending;
}

async function steps(job: Job): Promise<Ending> {
  const { action } = job.row;
  if (action === "up") return bringUp(job);
  // A damaged row may hold any other action, which must never be taken for a teardown.
  if (action === "destroy" || action === "expire" || action === "rollback") return tearDown(job, action);
  if (action === "move" || action === "abandon-move") return move(job, action);
  if (action === "reboot" || action === "suspend" || action === "resume" || action === "rollback-release") {
    return runTask(job, { kind: action, spec: specOrSlug(job.plane, job.row) });
  }
  return { kind: "called-off" };
}

/** Does what a claimed tenant's row asks. It never rejects. */
export function runJob(job: Job): Promise<Ending> {
  return steps(job).catch((error: unknown) => ({ kind: "answered", thrown: { message: messageOf(error) } }));
}
