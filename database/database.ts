import type { Client, Pool, PoolClient } from "pg";
import type { Environment } from "../core/home";
import { retry } from "../core/retry";
import { clientConfig, databaseError } from "./client";
import { migrate } from "./migrate";
import { libraryTables } from "./schema";
import { type DatabaseSettings, databaseSettings } from "./settings";
import type { Sql, TransactionalSql, DatabaseError } from "./sql";

const TOO_MANY_CONNECTIONS = "53300";
const CONNECT_ATTEMPTS = 100;

export interface PoolOptions {
  /** @default 2 */
  connections?: number;
  /** How long a connection stays open for the next statement. @default 100 */
  lingerMs?: number;
}

/**
 * hiveforge's schema in PostgreSQL, which is on the search path and is migrated before the first statement. Idle
 * connections end by themselves, so one that is dropped without `close` leaves nothing behind.
 */
export class Database implements TransactionalSql {
  // Private fields keep the password from whoever prints an object that holds one of these.
  readonly #settings: DatabaseSettings;
  #pool?: Promise<Pool>;
  #migrated?: Promise<void>;

  constructor(
    settings: DatabaseSettings,
    private readonly options: PoolOptions = {},
  ) {
    this.#settings = settings;
  }

  /** The database that `$HIVEFORGE_DATABASE_URL` names, if it is set. Nothing is loaded or opened before it is used. */
  static of(env: Environment, options?: PoolOptions): Database | undefined {
    const settings = databaseSettings(env);
    return settings && new Database(settings, options);
  }

  get settings(): DatabaseSettings {
    return this.#settings;
  }

  async query<Row>(text: string, values?: unknown[]): Promise<{ rows: Row[] }> {
    await this.ready();
    return this.#borrow((sql) => sql.query<Row>(text, values));
  }

  async transaction<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    await this.ready();
    return this.#transaction(work);
  }

  /** Runs statements without migrating first, for callers that only inspect the database. */
  get asItIs(): TransactionalSql {
    return {
      query: (text, values) => this.#borrow((sql) => sql.query(text, values)),
      transaction: (work) => this.#transaction(work),
    };
  }

  /** Makes or updates the library's tables. */
  ready(): Promise<void> {
    return (this.#migrated ??= migrate(this.asItIs, libraryTables(this.#settings.schema)).catch((error: unknown) => {
      this.#migrated = undefined;
      throw error;
    }));
  }

  /** A connection outside the pool, for state that belongs to one connection, such as an advisory lock. */
  async dedicated(onBroken: (error: Error) => void): Promise<Sql & { close(): Promise<void> }> {
    await this.ready();
    const { Client } = await import("pg");
    const client = await this.#connect(async () => {
      const fresh = new Client(clientConfig(this.#settings));
      await fresh.connect();
      return fresh.on("error", (error) => onBroken(databaseError(error, this.#settings)));
    });
    return { ...this.#sqlOn(client), close: () => client.end() };
  }

  async close(): Promise<void> {
    const pool = this.#pool;
    this.#pool = undefined;
    await (await pool)?.end();
  }

  #transaction<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.#borrow(async (sql) => {
      // Whatever the server's default is, a statement must see what was committed while it waited for a lock.
      await sql.query("BEGIN ISOLATION LEVEL READ COMMITTED");
      const result = await work(sql);
      await sql.query("COMMIT");
      return result;
    });
  }

  async #borrow<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    const pool = await (this.#pool ??= this.#newPool());
    const client = await this.#connect(() => pool.connect());
    try {
      const result = await work(this.#sqlOn(client));
      client.release();
      return result;
    } catch (error) {
      // Ending the connection rolls back whatever it had begun.
      client.release(true);
      throw error;
    }
  }

  async #newPool(): Promise<Pool> {
    const { Pool } = await import("pg");
    const { connections = 2, lingerMs = 100 } = this.options;
    const pool = new Pool({
      ...clientConfig(this.#settings),
      max: connections,
      idleTimeoutMillis: lingerMs,
      allowExitOnIdle: true,
    });
    // A broken connection fails the statement that meets it. With no listener, its error event would end the process.
    const ignore = (): void => undefined;
    return pool.on("error", ignore).on("connect", (client) => client.on("error", ignore));
  }

  #connect<Connection>(open: () => Promise<Connection>): Promise<Connection> {
    return retry(() => open().catch((cause: unknown) => Promise.reject(databaseError(cause, this.#settings))), {
      retryIf: (error) => (error as DatabaseError).sqlState === TOO_MANY_CONNECTIONS,
      attempts: CONNECT_ATTEMPTS,
      delayMs: () => 100 + Math.random() * 400,
    });
  }

  #sqlOn(client: Client | PoolClient): Sql {
    const fail = (cause: unknown): Promise<never> => Promise.reject(databaseError(cause, this.#settings));
    return { query: async (text, values) => ({ rows: (await client.query(text, values).catch(fail)).rows }) };
  }
}
