import { HiveforgeError } from "../core/errors";

/** Runs one statement. */
export interface Sql {
  query<Row>(text: string, values?: unknown[]): Promise<{ rows: Row[] }>;
}

/** What `Database` and PGlite have in common. */
export interface TransactionalSql extends Sql {
  transaction<T>(work: (sql: Sql) => Promise<T>): Promise<T>;
}

/** The database cannot be reached or used. The message never holds its password. */
export class DatabaseError extends HiveforgeError {
  override name = "DatabaseError";
  readonly code = "database";

  /** @param sqlState PostgreSQL's own code, where the server answered. */
  constructor(
    message: string,
    readonly sqlState?: string,
  ) {
    super(message);
  }
}
