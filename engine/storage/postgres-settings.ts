import { FENCE_SETTING } from "../../database/schema";
import { type DatabaseSettings, isLocalHost } from "../../database/settings";

/** The engine's backend. It has no password, because the engine prints it in errors. */
export function backendUrl({ host, port, user, database, sslmode, sslFiles, schema }: DatabaseSettings): string {
  // The engine would prefix every key with a database that is named in the path, and lose them all to a rename.
  const query = new URLSearchParams({ host, port: `${port}`, user, dbname: database, sslmode, search_path: schema });
  for (const [name, path] of Object.entries(sslFiles)) query.set(name, path);
  return `postgres:///?${query}`;
}

/** A backend that the user named. Left to itself, the engine would accept any certificate from a PostgreSQL server. */
export function withVerifiedTls(url: string, defaultHost = ""): string {
  const parsed = URL.parse(url);
  if (parsed?.protocol !== "postgres:" || parsed.searchParams.get("sslmode")) return url;
  const host = parsed.searchParams.get("host") || parsed.hostname.replace(/^\[|\]$/g, "") || defaultHost;
  return !host || isLocalHost(host) ? url : `${url}${url.includes("?") ? "&" : "?"}sslmode=verify-full`;
}

/** What the engine's client reads from the environment, with the shell's own PostgreSQL settings taken out. */
export function clientVariables(
  { password }: DatabaseSettings,
  inherited: readonly string[],
  lock: string | undefined,
): Record<string, string | undefined> {
  return {
    ...Object.fromEntries(inherited.filter((name) => /^PG[A-Z]/.test(name)).map((name) => [name, undefined])),
    PGPASSWORD: password,
    PGOPTIONS: lock && `-c ${FENCE_SETTING}=${lock}`,
  };
}

/** A line of a password file, as `$PGPASSFILE` names one. */
export function passwordFileLine({ port, database, user, password = "" }: DatabaseSettings): string {
  const fields = [`${port}`, database, user, password].map((field) => field.replace(/[\\:]/g, "\\$&"));
  return `*:${fields.join(":")}\n`;
}
