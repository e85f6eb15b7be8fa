import { hostname } from "node:os";
import { join } from "node:path";
import { actorOf } from "../audit/author";
import { InputError } from "../core/errors";
import { LockHeldError, acquireLock, lockHolder } from "../core/file-lock";
import { type Environment, homeOf, privateFolder } from "../core/home";
import { Database } from "../database/database";
import { type Lease, liveHolder, takeLease } from "../database/locks";
import { BusyError } from "../engine/stack-locks";
import type { RunHolder } from "../tenants/types";

/** A lock in a folder cannot be lost, so it has `release` alone. */
export type TenantLock = Partial<Lease<RunHolder>> & Pick<Lease<RunHolder>, "release">;

function checked(slug: string): string {
  if (/^[a-z0-9][a-z0-9-]{0,62}$/.test(slug)) return slug;
  throw InputError.at(
    "tenant",
    `${JSON.stringify(slug)} is not a slug: it has lower-case letters, digits and hyphens.`,
  );
}

export function describeRun({ actor, host, pid, doing, since }: RunHolder): string {
  return `${actor} (${doing}, pid ${pid}${host === hostname() ? "" : ` on ${host}`}, since ${since})`;
}

/** The live run that has a tenant, if one does. */
export async function runHolder(
  slug: string,
  env: Environment,
  database = Database.of(env),
): Promise<RunHolder | undefined> {
  if (database) return liveHolder(database, checked(slug));
  return (await lockHolder(join(homeOf(env), "locks", checked(slug)))) as RunHolder | undefined;
}

/** @throws BusyError if a live run has the tenant. */
export async function lockTenant(
  slug: string,
  doing: string,
  env: Environment,
  database: Database | undefined,
): Promise<TenantLock> {
  checked(slug);
  const busy = (holder: RunHolder): BusyError =>
    new BusyError(`${slug} is in use by ${describeRun(holder)}. Wait for that run to end.`, holder);
  const own = { actor: actorOf(env), doing, run: `${env.HIVEFORGE_RUN}` };
  if (database) {
    const holder: RunHolder = { ...own, host: hostname(), pid: process.pid, since: new Date().toISOString() };
    const outcome = await takeLease(database, slug, holder);
    if ("heldBy" in outcome) throw busy(outcome.heldBy);
    return outcome.lease;
  }
  return acquireLock(join(privateFolder(homeOf(env), "locks"), slug), { holder: own, waitMs: 0 }).catch(
    (error: unknown) => {
      throw error instanceof LockHeldError ? busy(error.holder as unknown as RunHolder) : error;
    },
  );
}
