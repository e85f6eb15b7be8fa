import type { Sql, TransactionalSql } from "./sql";

/** By name, the stored check values of secrets such as the passphrase. A machine compares its own against them. */
export async function storedChecks(sql: Sql): Promise<Record<string, string>> {
  const { rows } = await sql.query<{ name: string; value: string }>("SELECT name, value FROM key_checks");
  return Object.fromEntries(rows.map(({ name, value }) => [name, value]));
}

/** Stores `value` unless there is one, and returns the stored value. */
export async function claimCheck(sql: Sql, name: string, value: string): Promise<string> {
  await sql.query("INSERT INTO key_checks (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING", [name, value]);
  return `${(await storedChecks(sql))[name]}`;
}

/**
 * Returns the stored check values, and makes the missing ones. Only the first machine calls the makers, so no other
 * generates a secret. One transaction stores them all, or two machines that start at once could each store one.
 */
export async function settleChecks<Name extends string>(
  database: TransactionalSql,
  makers: Record<Name, (sql: Sql) => string | Promise<string>>,
): Promise<Record<Name, string>> {
  const names = Object.keys(makers) as Name[];
  const known = await storedChecks(database);
  if (names.every((name) => name in known)) return known;
  return database.transaction(async (sql) => {
    await sql.query("LOCK TABLE key_checks IN EXCLUSIVE MODE");
    const checks = await storedChecks(sql);
    for (const name of names) checks[name] ??= await claimCheck(sql, name, await makers[name](sql));
    return checks;
  });
}
