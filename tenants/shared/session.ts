import { randomUUID } from "node:crypto";
import { linkSignals } from "../../core/abort";
import { AbortError, InputError, hasCode, messageOf, throwIfAborted } from "../../core/errors";
import type { Environment } from "../../core/home";
import { Database } from "../../database/database";
import { LOCK_VARIABLE } from "../../database/locks";
import { Backend } from "../../engine/backend";
import type { TenantStack } from "../../engine/stack";
import { asRunHolder, describeHolder } from "../../engine/stack-locks";
import { StackRows } from "../../engine/storage/rows";
import { type TenantLock, describeRun, lockTenant, runHolder, BusyError, LockLostError } from "../../state/tenant-lock";
import { settleKeys } from "../prepare-storage";
import type { TenantState } from "../stack/state";
import { stateOfTenant } from "../stack/user-programs";
import type { CommonOptions, Progress } from "../types";

/** One call of the library. */
export interface Session {
  /** The caller's environment, with this run's id. */
  env: Environment;
  backend: Backend;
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
  return holder && describeRun(holder);
}

/** For work that changes a tenant, of which there is one at a time. */
export function withTenantLock<T>(
  slug: string,
  doing: string,
  options: CommonOptions,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  return withRun(options, async (env, database) => {
    if (database) await settleKeys(database, env);
    const lock = await lockTenant(slug, doing, env, database);
    try {
      if (database) await new StackRows(database, env).clearDeadLocks(lock.token);
      const parts = { env: { ...env, [LOCK_VARIABLE]: lock.token }, database, lock };
      // Whatever a run without its lock made of its failures, the loss is what its caller has to know.
      return await inSession({ ...options, slug }, parts, work).finally(() => confirmLock(lock));
    } finally {
      await lock.release();
    }
  });
}

/** The database fences its own tables. Whatever else only a lock's holder may do has to ask first. */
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
  const env = { ...given, HIVEFORGE_RUN: randomUUID(), [LOCK_VARIABLE]: undefined };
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
  const progress = progressOf(options, env.HIVEFORGE_RUN);
  const { signal, unlink } = linkSignals(options.signal, lock?.lost);
  const backend = new Backend(env, progress.note, { database, signal, lost: lock?.lost });
  try {
    if (lock?.predecessor) progress.note(`Taking over from ${describeRun(lock.predecessor)}, which has died.`);
    return await work({ ...parts, backend, signal, ...progress });
  } finally {
    unlink();
    backend.close();
  }
}

export function noSuchTenant(slug: string, hint = "`hiveforge status` lists those that there are."): InputError {
  return InputError.at("tenant", `There is no tenant "${slug}". ${hint}`);
}

export async function openTenant(session: Session, slug: string): Promise<{ stack: TenantStack; state: TenantState }> {
  const stack = await session.backend.find(slug);
  if (!stack) throw noSuchTenant(slug);
  return { stack, state: stateOfTenant(await stack.read(), slug) };
}

/** A change of the stored state is an export and then an import, which would undo what plain Pulumi does in between. */
export async function refuseIfPulumiRuns({ backend }: Session, stack: TenantStack): Promise<void> {
  const holder = await backend.plainHolder(stack.name);
  if (!holder) return;
  throw new BusyError(`The stack is in use by ${describeHolder(holder)}. Wait for it to end.`, asRunHolder(holder));
}

export function refuseIfShared(stack: TenantStack, state: TenantState): void {
  if (!state.isShared) return;
  throw InputError.at(
    "slug",
    `The stack ${stack.name} holds this tenant among other resources. Change it with the program that made it, or set another \`slug\`.`,
  );
}
