import type { ConnectionOptions } from "node:tls";
import type { ClientConfig } from "pg";
import { messageOf } from "../core/errors";
import { readText } from "../core/text";
import { type DatabaseSettings, describeDatabase } from "./settings";
import { DatabaseError } from "./sql";

const CONNECT_TIMEOUT_MS = 30_000;
/** A network that drops every packet would otherwise hold a run for a quarter of an hour. */
const QUERY_TIMEOUT_MS = 120_000;
/** Ends the transaction of a frozen writer, which would otherwise block the audit log for the run that takes over. */
const IDLE_TRANSACTION_MS = 60_000;

/** The settings as `pg` takes them. */
export function clientConfig(settings: DatabaseSettings): ClientConfig {
  const { sslmode, sslFiles, schema, ...login } = settings;
  return {
    ...login,
    ssl: tlsOptions(settings),
    application_name: "hiveforge",
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    options: `-c search_path=${schema}`,
    query_timeout: QUERY_TIMEOUT_MS,
    idle_in_transaction_session_timeout: IDLE_TRANSACTION_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  };
}

/** Gives each sslmode the meaning that it has in `psql` and the engine. `pg` would read the URL's differently. */
function tlsOptions({ host, sslmode, sslFiles }: DatabaseSettings): ConnectionOptions | false {
  if (sslmode === "disable" || host.startsWith("/")) return false;
  const [ca, cert, key] = [sslFiles.sslrootcert, sslFiles.sslcert, sslFiles.sslkey].map(
    (path) => path && readText(path),
  );
  return {
    // Without this, `pg` checks the certificate of a server given by IP address against the name "localhost".
    host,
    ca,
    cert,
    key,
    rejectUnauthorized: sslmode !== "require" || ca !== undefined,
    ...(sslmode !== "verify-full" && { checkServerIdentity: () => undefined }),
  };
}

/** The fix for a connection that failed over TLS, in the words of `pg` or of the engine's client. */
export function tlsAdvice(reason: string): string | undefined {
  if (/does not support SSL|SSL is not enabled/.test(reason)) {
    return "Turn on TLS in PostgreSQL. On a network that you trust with the password and the stacks, add sslmode=disable to the URL instead.";
  }
  if (/does not match certificate|certificate is (not )?valid for|cannot validate certificate for/.test(reason)) {
    return "Give the URL a host that the certificate names, or add sslmode=verify-ca to check its issuer alone.";
  }
  if (/self.signed certificate|unable to (get|verify).* certificate|unknown authority/.test(reason)) {
    return "Add sslrootcert=/PATH/ca.pem to the URL, with the certificate of the CA that signed the server's.";
  }
  return /certificate has expired/.test(reason) ? "Renew the server's certificate." : undefined;
}

/** What `pg` threw, as an error that names the database. */
export function databaseError(error: unknown, settings: DatabaseSettings): DatabaseError {
  const { code, severity } = error as { code?: string; severity?: string };
  // When every address of a host refuses the connection, the error has a code and no message.
  const reason = (messageOf(error) || `${code}`).replace(/\.$/, "");
  const advice =
    severity === "ERROR" ? "" : ` ${tlsAdvice(reason) ?? "Check that it is up, and that its URL is right."}`;
  return new DatabaseError(`Cannot use ${describeDatabase(settings)}: ${reason}.${advice}`, severity && code);
}
