/*
 * A tenant's lock is a row that names its holder and has a token. The holder lives for as long as its connection keeps
 * an advisory lock on that token and its heartbeats arrive, both of which the server judges: no process id or clock of
 * another machine counts. Writes name the token, and fail once the row has another (see schema.ts).
 */
import { randomUUID } from "node:crypto";
import { type Lock, LockHeldError, type LockHolder, type Locks, ownHolder, serialQueue } from "../core/lock";
import type { Database } from "./database";
import type { Sql } from "./sql";

const HEARTBEAT_MS = 5_000;
/** A holder stops when a heartbeat has had no answer for this long. That is before others may take its lock. */
const UNANSWERED_MS = 40_000;
const GIVE_UP_SECONDS = 60;

// Only the holder asks for the exclusive lock, so two readers of this test do not block each other.
const IS_ALIVE = `(heard_at > clock_timestamp() - interval '${GIVE_UP_SECONDS} seconds'
  AND NOT pg_try_advisory_xact_lock_shared(hashtextextended(token, 0)))`;

interface Row {
  tenant: string;
  holder: LockHolder;
  alive: boolean;
}

const SELECT_ROWS = `SELECT tenant, holder, ${IS_ALIVE} AS alive FROM tenant_locks`;

/** The tenants' locks, each named by its slug. */
export function databaseLocks(database: Database): Locks {
  const liveHolders = async (condition = "", values?: unknown[]): Promise<Map<string, LockHolder>> => {
    const { rows } = await database.query<Row>(`${SELECT_ROWS} ${condition}`, values);
    return new Map(rows.filter(({ alive }) => alive).map(({ tenant, holder }) => [tenant, holder]));
  };
  return {
    acquire: (tenant, fields) => acquire(database, tenant, ownHolder(fields)),
    holder: async (tenant) => (await liveHolders("WHERE tenant = $1", [tenant])).get(tenant),
    holders: () => liveHolders(),
  };
}

async function acquire(database: Database, tenant: string, holder: LockHolder): Promise<Lock> {
  const token = randomUUID();
  const loss = new AbortController();
  const connection = await database.dedicated((error) => loss.abort(error));
  let predecessor: LockHolder | undefined;
  try {
    await connection.query("SELECT pg_advisory_lock(hashtextextended($1, 0))", [token]);
    const previous = await database.transaction((sql) => claim(sql, tenant, token, holder));
    if (previous?.alive) throw new LockHeldError(tenant, previous.holder);
    predecessor = previous?.holder;
  } catch (error) {
    await connection.close();
    throw error;
  }

  const renew = async (): Promise<void> => {
    if (loss.signal.aborted) return;
    const timer = setTimeout(() => loss.abort(new Error("The database stopped answering.")), UNANSWERED_MS).unref();
    try {
      const beat = "UPDATE tenant_locks SET heard_at = clock_timestamp() WHERE token = $1 RETURNING tenant";
      if ((await connection.query(beat, [token])).rows.length === 0) throw new Error("Another run has taken it over.");
    } catch (error) {
      loss.abort(error);
    }
    clearTimeout(timer);
  };
  const inTurn = serialQueue();
  const heartbeat = setInterval(() => void inTurn(renew), HEARTBEAT_MS).unref();
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => (closing ??= connection.close());
  // This also fails a heartbeat that is still waiting for its answer.
  loss.signal.addEventListener("abort", () => void close());
  const release = async (): Promise<void> => {
    clearInterval(heartbeat);
    // If the delete fails, the lock is still free once the connection has closed.
    await inTurn(() => connection.query("DELETE FROM tenant_locks WHERE token = $1", [token])).catch(() => undefined);
    await close();
  };
  return { token, predecessor, lost: loss.signal, renew: () => inTurn(renew), release };
}

/** Writes the row unless its holder lives, and returns what was there. */
async function claim(sql: Sql, tenant: string, token: string, holder: LockHolder): Promise<Row | undefined> {
  await sql.query("SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || ' lock ' || $1, 0))", [tenant]);
  const { rows } = await sql.query<Row>(`${SELECT_ROWS} WHERE tenant = $1 FOR NO KEY UPDATE`, [tenant]);
  if (rows[0]?.alive) return rows[0];
  await sql.query(
    `INSERT INTO tenant_locks (tenant, token, holder, heard_at) VALUES ($1, $2, $3, clock_timestamp())
     ON CONFLICT (tenant) DO UPDATE SET token = excluded.token, holder = excluded.holder, heard_at = excluded.heard_at`,
    [tenant, token, JSON.stringify(holder)],
  );
  return rows[0];
}
