/** A real PostgreSQL server for tests, the campaign and benchmarks. */
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client, type QueryResultRow } from "pg";
import { run, start } from "../core/process";
import { waitFor } from "../core/retry";
import { installPackages } from "./system/packages";
import { withSystemPath } from "./system/path";

const VERSIONS = "/usr/lib/postgresql";
const isRoot = process.getuid?.() === 0;

export interface TestDatabase {
  /** By Unix socket, so it works from inside the lab too. */
  url: string;
  /** By loopback. */
  tcpUrl: string;
  /** Its owner's, who is no superuser. It has characters that a URL has to encode. */
  password: string;
  /** Runs one statement as the server's superuser. */
  query(text: string, values?: unknown[]): Promise<QueryResultRow[]>;
}

export interface Postgres {
  /** A new, empty database. */
  createDatabase(): Promise<TestDatabase>;
  stop(): Promise<void>;
}

function programs(): string | undefined {
  const versions = existsSync(VERSIONS) ? readdirSync(VERSIONS).sort((a, b) => Number(b) - Number(a)) : [];
  return versions.map((version) => join(VERSIONS, version, "bin")).find((bin) => existsSync(join(bin, "initdb")));
}

export function postgresUnavailable(): string | undefined {
  if (programs() || (isRoot && existsSync("/usr/bin/apt-get"))) return undefined;
  return "Debian's postgresql is not installed, and only root can install it";
}

async function install(): Promise<string> {
  await installPackages(["postgresql-common"], process.env, console.error);
  // Otherwise the server's package makes a cluster of its own, and starts it.
  const setting = "/etc/postgresql-common/createcluster.d/hiveforge-tests.conf";
  await run(["install", "-D", "-m", "644", "/dev/null", setting]);
  writeFileSync(setting, "create_main_cluster = false\n");
  await installPackages(["postgresql"], process.env, console.error).finally(() => rmSync(setting));
  const installed = programs();
  if (!installed) throw new Error(`Debian's postgresql put no server under ${VERSIONS}.`);
  return installed;
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Starts a throwaway server, which ends with this process at the latest. Installs PostgreSQL if it is missing. */
export async function startPostgres(): Promise<Postgres> {
  const bin = programs() ?? (await install());
  const folder = mkdtempSync(join(tmpdir(), "hf-pg-"));
  chmodSync(folder, 0o755);
  // PostgreSQL refuses to run as root.
  const asOwner = isRoot ? ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"] : [];
  if (isRoot) chownSync(folder, Number(await run(["id", "-u", "postgres"])), 0);
  const [data, passwordFile] = [join(folder, "data"), join(folder, "password")];
  const password = `p@ss:w/rd ${randomBytes(9).toString("hex")}`;
  writeFileSync(passwordFile, password);
  const initdb = [join(bin, "initdb"), "-D", data, "-U", "postgres", "-A", "scram-sha-256", "-E", "UTF8"];
  await run([...asOwner, ...initdb, "--no-locale", "--no-sync", `--pwfile=${passwordFile}`], { cwd: folder });
  rmSync(passwordFile);

  const port = await freePort();
  const postgres = [join(bin, "postgres"), "-D", data, "-k", folder, "-h", "127.0.0.1", "-p", `${port}`, "-F"];
  const untilInputCloses = ["sh", "-c", '"$@" & read -r line; kill -QUIT $!; wait', "-"];
  const server = start([...asOwner, ...untilInputCloses, ...postgres], {
    cwd: folder,
    env: withSystemPath({}),
    stdio: ["pipe", "ignore", "ignore"],
  });

  const query = async (database: string, text: string, values?: unknown[]): Promise<QueryResultRow[]> => {
    const client = new Client({ host: folder, port, user: "postgres", password, database, ssl: false });
    await client.connect();
    return (await client.query(text, values).finally(() => client.end())).rows;
  };
  await waitFor("PostgreSQL to start", 120, () => query("postgres", "SELECT 1").catch(() => undefined));
  await query("postgres", `CREATE ROLE forge LOGIN PASSWORD '${password}'`);
  return {
    async createDatabase() {
      const name = `test_${randomBytes(4).toString("hex")}`;
      await query("postgres", `CREATE DATABASE ${name} OWNER forge`);
      const login = `postgres://forge:${encodeURIComponent(password)}`;
      return {
        url: `${login}@localhost:${port}/${name}?host=${folder}`,
        tcpUrl: `${login}@127.0.0.1:${port}/${name}`,
        password,
        query: (text, values) => query(name, text, values),
      };
    },
    async stop() {
      server.process.stdin?.end();
      await server.ended;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
