/*
 * A tenant's claim on its names is its accepted spec, whose outline is not encrypted. So nothing else has to be kept
 * in step, and an edit or a destroy frees a name by itself.
 */
import { join } from "node:path";
import { type Problem, refuseAny } from "../../core/errors";
import { acquireLock } from "../../core/file-lock";
import { type Environment, homeOf, privateFolder } from "../../core/home";
import { poll } from "../../core/retry";
import { Database } from "../../database/database";
import { Backend } from "../../engine/backend";
import { type Claim, addedDomains, claimProblems, claimsMore } from "../../spec/domain-claims";
import { indexStacks } from "../stack-index";

/** Longer than the engine takes to store an accepted spec. */
const HOLD_MS = 30_000;
const WAIT_MS = 120_000;

/** A damaged stack stops no other tenant. It keeps the names that it had. */
async function claimsIn(backend: Backend): Promise<Claim[]> {
  return (await indexStacks(backend, await backend.list())).flatMap(({ claims }) => claims);
}

/** Why a tenant may not have the names that it adds. An edit that adds none reads no stack. */
export async function takenNames(backend: Backend, wanted: Claim, held: Claim | undefined): Promise<Problem[]> {
  return claimsMore(wanted, held) ? claimProblems(wanted, held, await claimsIn(backend)) : [];
}

/** Undefined for a backend that only the engine can read, which its own provider cannot start. */
function openBackend(env: Environment): { backend: Backend; database?: Database; close(): Promise<void> } | undefined {
  const database = Database.of(env);
  const backend = new Backend(env, () => undefined, { database });
  return backend.isReadDirectly
    ? { backend, database, close: async () => void (await Promise.all([backend.close(), database?.close()])) }
    : undefined;
}

/** As `takenNames`, in the dynamic provider. */
export async function takenNamesFor(env: Environment, wanted: Claim, held: Claim | undefined): Promise<Problem[]> {
  const open = claimsMore(wanted, held) ? openBackend(env) : undefined;
  return open ? takenNames(open.backend, wanted, held).finally(() => open.close()) : [];
}

/** Answers with what releases it. It also frees itself when this process ends. */
async function lockClaims(env: Environment, database: Database | undefined): Promise<() => Promise<void>> {
  if (!database) {
    const lock = await acquireLock(join(privateFolder(join(homeOf(env), "index")), "names.lock"), { waitMs: WAIT_MS });
    return () => lock.release();
  }
  const connection = await database.dedicated(() => undefined);
  try {
    await connection.query(`SET lock_timeout = ${WAIT_MS}`);
    await connection.query("SELECT pg_advisory_lock(hashtextextended(current_schema() || ' domain claims', 0))");
  } catch (error) {
    await connection.close();
    throw error;
  }
  return () => connection.close();
}

/**
 * Runs `accept` unless another tenant has one of the added domains. The engine stores the spec only after that has
 * returned, so the lock is kept until the stack shows it. Of two runs that race, the second then sees the first.
 */
export async function claimDomains<T>(
  env: Environment,
  wanted: Claim,
  held: Claim | undefined,
  accept: () => Promise<T>,
): Promise<T> {
  const added = addedDomains(wanted, held);
  const open = added.length > 0 ? openBackend(env) : undefined;
  if (!open) return accept();
  const isStored = async (): Promise<boolean> =>
    (await claimsIn(open.backend)).some((each) => each.slug === wanted.slug && addedDomains(wanted, each).length === 0);
  let release: (() => Promise<void>) | undefined;
  const end = (): Promise<unknown> => Promise.allSettled([release?.(), open.close()]);
  try {
    release = await lockClaims(env, open.database);
    refuseAny(await takenNames(open.backend, wanted, held));
    const accepted = await accept();
    void poll(isStored, { delayMs: 100, timeoutMs: HOLD_MS }).then(end, end);
    return accepted;
  } catch (error) {
    await end();
    throw error;
  }
}
