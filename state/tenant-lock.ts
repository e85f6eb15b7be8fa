import { hostname } from "node:os";
import { join } from "node:path";
import { actorOf } from "../audit/author";
import { HiveforgeError, InputError } from "../core/errors";
import { fileLocks } from "../core/file-lock";
import { type Environment, homeOf } from "../core/home";
import { type Lock, LockHeldError, type Locks } from "../core/lock";
import { runIdOf } from "../core/managed-run";
import { Database } from "../database/database";
import { databaseLocks } from "../database/locks";

/** The run that has a tenant. */
export interface RunHolder {
  actor: string;
  /** Such as `up`, `destroy` or `backup`; `pulumi` for plain Pulumi. */
  doing: string;
  host: string;
  pid: number;
  /** In ISO 8601. */
  since: string;
  /** The id that its audit records and progress events carry. Plain Pulumi has none. */
  run?: string;
}

/** Another run has the tenant. Nothing was changed. */
export class BusyError extends HiveforgeError {
  override name = "BusyError";
  readonly code = "busy";

  constructor(
    message: string,
    readonly holder: RunHolder,
  ) {
    super(message);
  }
}

/** The run lost its lock, so it stopped where it was and rolled nothing back. The next run takes over from there. */
export class LockLostError extends HiveforgeError {
  override name = "LockLostError";
  readonly code = "lock-lost";
}

export type TenantLock = Lock<RunHolder>;

function locksOf(env: Environment, database: Database | undefined): Locks<RunHolder> {
  const locks = database ? databaseLocks(database) : fileLocks(join(homeOf(env), "locks"));
  // `lockTenant` gives every holder the fields of a run.
  return locks as unknown as Locks<RunHolder>;
}

export function requireSlug(slug: string): string {
  if (/^[a-z0-9][a-z0-9-]{0,62}$/.test(slug)) return slug;
  throw InputError.at(
    "tenant",
    `${JSON.stringify(slug)} is not a slug: it has lower-case letters, digits and hyphens.`,
  );
}

export function describeRunHolder({ actor, host, pid, doing, since }: RunHolder): string {
  return `${actor} (${doing}, pid ${pid}${host === hostname() ? "" : ` on ${host}`}, since ${since})`;
}

/** The live run that has a tenant, if one does. */
export async function runHolder(
  slug: string,
  env: Environment,
  database = Database.of(env),
): Promise<RunHolder | undefined> {
  return locksOf(env, database).holder(requireSlug(slug));
}

/** Every live run, by its tenant's slug. */
export async function runHolders(env: Environment, database = Database.of(env)): Promise<Map<string, RunHolder>> {
  return locksOf(env, database).holders();
}

/** @throws BusyError if a live run has the tenant. */
export async function lockTenant(
  slug: string,
  doing: string,
  env: Environment,
  database: Database | undefined,
): Promise<TenantLock> {
  try {
    const fields = { actor: actorOf(env), doing, run: `${runIdOf(env)}` };
    return await locksOf(env, database).acquire(requireSlug(slug), fields);
  } catch (error) {
    if (!(error instanceof LockHeldError)) throw error;
    const holder = error.holder as unknown as RunHolder;
    throw new BusyError(`${slug} is in use by ${describeRunHolder(holder)}. Wait for that run to end.`, holder);
  }
}
