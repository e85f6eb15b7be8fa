import type { Sql, TransactionalSql } from "../../database/sql";

/** PostgreSQL, be it a server or embedded. Inside a transaction use `tx` alone: the embedded one has one connection. */
export interface PlaneDatabase extends TransactionalSql {
  close(): Promise<void>;
}

export async function firstRow<Row>(db: Sql, text: string, values: unknown[] = []): Promise<Row | undefined> {
  return (await db.query<Row>(text, values)).rows[0];
}

/** Text as PostgreSQL can store it. */
export function storable(text: string): string {
  return text.replace(/[\0\p{Cs}]/gu, "\uFFFD");
}
