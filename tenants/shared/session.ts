import { randomUUID } from "node:crypto";
import { linkSignals } from "../../core/abort";
import { AbortError, InputError, hasCode, messageOf, throwIfAborted } from "../../core/errors";
import type { Environment } from "../../core/home";
import { inManagedRun, runIdOf, tellRun } from "../../core/managed-run";
import { Database } from "../../database/database";
import { Backend } from "../../engine/backend";
import { stackIsBusy } from "../../engine/stack-locks";
import { prepareKeys } from "../../engine/storage/keys";
import { unfinishedMove } from "../../spec/move";
import { isSpareName } from "../../spec/spare";
import { withLoginScope } from "../../ssh/scope";
import { LockLostError, type TenantLock, describeRunHolder, lockTenant, runHolder } from "../../state/tenant-lock";
import { type CurrentRecord, CurrentRecords } from "../stack/current-tenant-records";
import type { TenantState } from "../stack/state";
import type { TenantStack } from "../stack/tenant-stack";
import { TenantStacks } from "../stack/tenant-stacks";
import type { CommonOptions, Progress } from "../types";
import { settleKeys } from "./database-keys";
import { refuseDuringRekey } from "./rekey-guard";

/** One call of the library. */
export interface Session {
  /** The caller's environment, with this run's id. */
  env: Environment;
  backend: Backend;
  stacks: TenantStacks;
  /** Where stacks, chains and locks are kept, unless that is in files. */
  database?: Database;
  /** Only in work that changes a tenant. */
  lock?: TenantLock;
  /** Aborts when the caller's does, and when the lock is lost. */
  signal?: AbortSignal;
  /** The warnings so far. */
  warnings: string[];
  emit(event: Progress): void;
  note(message: string): void;
  warn(message: string): void;
}

export interface SessionOptions extends CommonOptions {
  /** The tenant that the call is about. */
  slug?: string;
}

export function progressOf(
  { onProgress, slug }: SessionOptions,
  run: string = randomUUID(),
): Pick<Session, "warnings" | "emit" | "note" | "warn"> {
  const warnings: string[] = [];
  const emit = (event: Progress): void => {
    try {
      onProgress?.({ ...event, slug: slug ?? null, run, at: new Date().toISOString() });
    } catch {
      // A listener's bug must not cut a run, or its rollback, short.
    }
  };
  return {
    warnings,
    emit,
    note: (message) => emit({ type: "note", message }),
    warn(message) {
      if (warnings.includes(message)) return;
      warnings.push(message);
      emit({ type: "warning", message });
    },
  };
}

/** Shows a run's progress. A warning is also kept for its result. */
export function show({ emit, warn, note }: Session, progress: Progress | undefined): void {
  if (progress?.type === "warning") warn(progress.message);
  else if (progress?.type === "note") note(progress.message);
  else if (progress) emit(progress);
}

/** For an extra pass of the engine, whose phases would overwrite those that the user is looking at. */
export function withoutPhases(session: Session): Session {
  return { ...session, emit: (event) => event.type === "resource" && session.emit(event), note: () => undefined };
}

/** For work that only reads. */
export function withSession<T>(options: SessionOptions, work: (session: Session) => Promise<T>): Promise<T> {
  return withRun(options, (env, database) => inSession(options, { env, database }, work));
}

export async function runOwner(slug: string, env: Environment, database?: Database): Promise<string | undefined> {
  const holder = await runHolder(slug, env, database);
  return holder && describeRunHolder(holder);
}

/** For work that changes a tenant, of which there is one at a time. */
export function withTenantLock<T>(
  slug: string,
  doing: string,
  options: CommonOptions,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  return withRun(options, async (env, database) => {
    prepareKeys(env);
    await refuseDuringRekey(env, database);
    if (database) await settleKeys(database, env);
    const lock = await lockTenant(slug, doing, env, database);
    try {
      await refuseDuringRekey(env, database);
      const parts = { env: tellRun(env, { lock: lock.token }), database, lock };
      const working = inSession({ ...options, slug }, parts, async (session) => {
        await session.backend.rows?.clearDeadLocks();
        const result = await work(session);
        await updateRecord(session, slug);
        return result;
      });
      // A lost lock is the error to report, whatever else failed because of it.
      return await working.finally(() => confirmLock(lock));
    } finally {
      await lock.release();
    }
  });
}

/**
 * Brings a tenant's record up to date after a change, so that no listing has to. If this fails, the next listing does.
 * @param stacks @default a new listing
 */
export async function updateRecord(
  session: Session,
  slug: string,
  stacks = new TenantStacks(session.backend),
): Promise<CurrentRecord | undefined> {
  if (!session.backend.isReadDirectly) return undefined;
  const opening = CurrentRecords.open({ ...session, stacks }, [slug]);
  return opening.then((records) => records.of(slug)).catch(() => undefined);
}

/** PostgreSQL refuses a write under a lost lock by itself. A change of a cloud or a server has to call this first. */
export async function confirmLock(lock: TenantLock | undefined): Promise<void> {
  await lock?.renew?.();
  if (!lock?.lost?.aborted) return;
  const cause: unknown = lock.lost.reason;
  const outcome = "It stopped where it was, and rolled nothing back. Run it again, here or elsewhere, to finish.";
  throw new LockLostError(`This run lost its lock on the tenant. ${messageOf(cause)} ${outcome}`, { cause });
}

async function withRun<T>(
  { env: given = process.env, signal }: CommonOptions,
  work: (env: Environment, database: Database | undefined) => Promise<T>,
): Promise<T> {
  throwIfAborted(signal);
  const env = inManagedRun(given, { id: randomUUID() });
  const database = Database.of(env);
  try {
    return await work(env, database);
  } catch (error) {
    // Node.js throws a signal's reason in some places, and an error of its own in others.
    const isTheAbort = signal?.aborted && (error === signal.reason || hasCode(error, "ABORT_ERR"));
    throw isTheAbort ? new AbortError(messageOf(signal.reason), { cause: signal.reason }) : error;
  } finally {
    await database?.close();
  }
}

async function inSession<T>(
  options: SessionOptions,
  parts: Pick<Session, "env" | "database" | "lock">,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const { env, database, lock } = parts;
  const progress = progressOf(options, runIdOf(env));
  const { signal, unlink } = linkSignals(options.signal, lock?.lost);
  const backend = new Backend(env, progress.note, { database, signal, isLocked: lock !== undefined, lost: lock?.lost });
  try {
    if (lock?.predecessor) progress.note(`Taking over from ${describeRunHolder(lock.predecessor)}, which has died.`);
    const session = { ...parts, backend, stacks: new TenantStacks(backend), signal, ...progress };
    return await withLoginScope(session, () => work(session));
  } finally {
    unlink();
    backend.close();
  }
}

export function noSuchTenant(slug: string, hint = "`hiveforge status` lists those that there are."): InputError {
  return InputError.at("tenant", `There is no tenant "${slug}". ${hint}`);
}

/** For work that only reads a tenant's stack. */
export async function tenantState({ stacks }: Session, slug: string): Promise<TenantState> {
  const state = await stacks.state(slug);
  if (!state) throw noSuchTenant(slug);
  return state;
}

/** For work that changes a tenant's stack, which a move that is not over rules out. */
export async function openTenant(session: Session, slug: string): Promise<{ stack: TenantStack; state: TenantState }> {
  refuseIfSpare(slug);
  const stack = await session.stacks.find(slug);
  if (!stack) throw noSuchTenant(slug);
  const state = (await stack.read()).of(slug);
  refuseIfMoving(slug, state);
  return { stack, state };
}

export function refuseIfSpare(slug: string): void {
  if (!isSpareName(slug)) return;
  throw InputError.at("tenant", `${slug} is a spare, and no tenant. \`hiveforge spares\` lists and deletes those.`);
}

export function refuseIfMoving(slug: string, { move }: TenantState): void {
  if (move) throw InputError.at("tenant", unfinishedMove(slug, move));
}

/** An edit of a stack is an export and then an import, which would undo whatever plain Pulumi does in between. */
export async function refuseIfPulumiRuns({ backend }: Session, stack: TenantStack): Promise<void> {
  const holder = (await backend.plainHolders(stack.name)).get(stack.name);
  if (holder) throw stackIsBusy(holder);
}

export function refuseIfShared(stack: TenantStack, state: TenantState): void {
  if (!state.isShared) return;
  throw InputError.at(
    "slug",
    `The stack ${stack.name} holds this tenant among other resources. Change it with the program that made it, or set another \`slug\`.`,
  );
}
