import { BlockList, isIP } from "node:net";
import { isAbsolute } from "node:path";
import { InputError } from "../core/errors";
import type { Environment } from "../core/home";

export const DATABASE_VARIABLE = "HIVEFORGE_DATABASE_URL";
export const SCHEMA_VARIABLE = "HIVEFORGE_DATABASE_SCHEMA";

const SSL_MODES = ["disable", "require", "verify-ca", "verify-full"] as const;
const TLS_MODE = /^(require|verify-)/;
const SSL_FILES = ["sslrootcert", "sslcert", "sslkey"] as const;
const PARAMETERS = ["host", "port", "user", "password", "dbname", "sslmode", ...SSL_FILES];
const EXAMPLE = "postgres://USER:PASSWORD@HOST:5432/DATABASE";

/** Every part is explicit, because the engine's client and ours have different defaults. */
export interface DatabaseSettings {
  /** A name, an address, or the folder of a Unix socket. */
  host: string;
  port: number;
  user: string;
  password?: string;
  database: string;
  sslmode: (typeof SSL_MODES)[number];
  sslFiles: Partial<Record<(typeof SSL_FILES)[number], string>>;
  /** Holds all of one installation's tables. It is safe in SQL between double quotes. */
  schema: string;
}

export function usesDatabase(env: Environment): boolean {
  return Boolean(env[DATABASE_VARIABLE]?.trim());
}

export function schemaOf(env: Environment): string {
  const schema = env[SCHEMA_VARIABLE]?.trim() || "hiveforge";
  if (/^(?!pg_)[a-z][a-z0-9_]{0,39}$/.test(schema)) return schema;
  throw InputError.at(SCHEMA_VARIABLE, 'must be up to 40 lower-case letters, digits and "_", such as hiveforge_eu.');
}

/** Whether a connection stays on this machine: by a Unix socket or by loopback. */
export function isLocalHost(host: string): boolean {
  if (host.startsWith("/") || host.toLowerCase() === "localhost") return true;
  const loopback = new BlockList();
  loopback.addSubnet("127.0.0.0", 8);
  loopback.addAddress("::1", "ipv6");
  return isIP(host) !== 0 && loopback.check(host, isIP(host) === 6 ? "ipv6" : "ipv4");
}

/** The database that stacks, audit chains and locks are kept in, if one is set. No message repeats the URL. */
export function databaseSettings(env: Environment): DatabaseSettings | undefined {
  if (!usesDatabase(env)) return undefined;
  const parts = partsOf(`${env[DATABASE_VARIABLE]}`.trim());
  const { host, user, port = "5432" } = parts;
  if (!host || !user) refuse(`names no ${host ? "user" : "host"}. Write it as ${EXAMPLE}.`);
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65535) refuse("has a port that is not a number up to 65535.");
  const mode = parts.sslmode ?? (isLocalHost(host) ? "disable" : "verify-full");
  const sslmode = SSL_MODES.find((each) => each === mode) ?? refuse(`needs an sslmode from: ${SSL_MODES.join(", ")}.`);
  // The engine and the program run in folders of their own.
  const relative = SSL_FILES.find((name) => parts[name] && !isAbsolute(parts[name]));
  if (relative) refuse(`needs an absolute path for ${relative}.`);
  // `psql` would use TLS with any of these, so the default must not send the password in the clear instead.
  const signOfTls = SSL_FILES.find((name) => parts[name]) ?? (TLS_MODE.test(env.PGSSLMODE ?? "") && "$PGSSLMODE");
  if (signOfTls && !parts.sslmode && sslmode === "disable" && !host.startsWith("/")) {
    refuse(`has no sslmode, so it would use no TLS in spite of ${signOfTls}. Add one, such as sslmode=verify-full.`);
  }
  return {
    host,
    port: Number(port),
    user,
    password: parts.password ?? (env.PGPASSWORD || undefined),
    database: parts.dbname ?? user,
    sslmode,
    sslFiles: Object.fromEntries(SSL_FILES.flatMap((name) => (parts[name] ? [[name, parts[name]]] : []))),
    schema: schemaOf(env),
  };
}

/** What to call the database in a message. */
export function describeDatabase({ host, port, database }: DatabaseSettings): string {
  return `the database ${database} at ${host.startsWith("/") ? host : `${host}:${port}`}`;
}

function refuse(message: string): never {
  throw InputError.at(DATABASE_VARIABLE, message);
}

function partsOf(text: string): Partial<Record<string, string>> {
  const malformed = `must look like ${EXAMPLE}. Percent-encode any of / ? # % in the password.`;
  // With a socket's folder in the query the host may be empty, which a URL with a user cannot otherwise be.
  const url = URL.parse(text.replace(/^([a-z]+:\/\/[^/?#]*@)(?=[/?]|$)/, "$1-"));
  // An "@" further on means that a password was cut in two, and its first half would be shown as a port.
  if (!url || !/^postgres(ql)?:$/.test(url.protocol) || url.hash || url.pathname.includes("@")) refuse(malformed);
  if ([...url.searchParams.keys()].some((name) => !PARAMETERS.includes(name))) {
    refuse(`has a parameter that hiveforge does not know. Keep to: ${PARAMETERS.join(", ")}.`);
  }
  const encoded = {
    host: url.hostname.replace(/^-$|^\[|\]$/g, ""),
    port: url.port,
    user: url.username,
    password: url.password,
    dbname: url.pathname.slice(1),
  };
  try {
    const decoded = Object.entries(encoded).map(([name, value]) => [name, decodeURIComponent(value)] as const);
    return Object.fromEntries([...decoded, ...url.searchParams].filter(([, value]) => value !== ""));
  } catch {
    refuse(malformed);
  }
}

/** Whether a `PULUMI_BACKEND_URL` is one that `hiveforge env` has made from these settings. */
export function isOurBackend(url = ""): boolean {
  return /^postgres:\/\/\/\?host=.*&search_path=/.test(url);
}
