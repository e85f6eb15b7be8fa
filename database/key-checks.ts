import type { Sql, TransactionalSql } from "./sql";

/** The stored check value of a secret, such as the passphrase. A machine compares its own secret against it. */
export async function storedCheck(sql: Sql, name: string): Promise<string | undefined> {
  const { rows } = await sql.query<{ value: string }>("SELECT value FROM key_checks WHERE name = $1", [name]);
  return rows[0]?.value;
}

/** Stores `value` unless there is one, and returns the stored value. */
export async function claimCheck(sql: Sql, name: string, value: string): Promise<string> {
  await sql.query("INSERT INTO key_checks (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING", [name, value]);
  return `${await storedCheck(sql, name)}`;
}

export type CheckMaker = (sql: Sql) => string | Promise<string>;

/**
 * Returns the stored check values, and makes the missing ones. Only the first machine calls the makers, so no other
 * generates a secret. One transaction stores them all, or two machines that start at once could each store one.
 */
export async function settleChecks<Name extends string>(
  database: TransactionalSql,
  makers: Record<Name, CheckMaker>,
): Promise<Record<Name, string>> {
  const names = Object.keys(makers) as Name[];
  const stored = async (sql: Sql): Promise<Record<string, string>> => {
    const { rows } = await sql.query<{ name: string; value: string }>("SELECT name, value FROM key_checks");
    return Object.fromEntries(rows.map(({ name, value }) => [name, value]));
  };
  const known = await stored(database);
  if (names.every((name) => name in known)) return known;
  return database.transaction(async (sql) => {
    await sql.query("LOCK TABLE key_checks IN EXCLUSIVE MODE");
    const checks = await stored(sql);
    for (const name of names) checks[name] ??= await claimCheck(sql, name, await makers[name](sql));
    return checks;
  });
}
