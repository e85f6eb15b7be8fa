/* A backend's files as they are stored, in a folder or as rows of PostgreSQL. Keys are paths under its root. */
import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { backendFolder } from "../../audit/backend-folder";
import { hasCode } from "../../core/errors";
import { createFileOnce, ifPresent, makeFolder, replaceFile } from "../../core/files";
import { type Environment, privateFolder } from "../../core/home";
import { managedRunOf } from "../../core/managed-run";
import { Database } from "../../database/database";
import { FENCE_SETTING } from "../../database/schema";
import type { TransactionalSql } from "../../database/sql";

export interface BackendObjects {
  /** @param folder It ends in a slash. */
  keysUnder(folder: string): Promise<string[]>;
  read(key: string): Promise<Buffer | undefined>;
  /** A reader, or a crash, finds the old bytes or the new. */
  write(key: string, bytes: Buffer | string): Promise<void>;
  /** As `write`, but one that is there stays as it is. */
  create(key: string, text: string): Promise<void>;
  /** As `write`, but one that has been removed stays so. */
  replace(key: string, bytes: Buffer): Promise<void>;
  remove(key: string): Promise<void>;
}

/** A draft has a fixed name, so that the next write removes what a crash has left. */
const DRAFT = ".draft";

/** Undefined for a backend that only the engine can read. */
export function objectsOf(
  env: Environment,
  database: TransactionalSql | undefined = Database.of(env),
): BackendObjects | undefined {
  if (database) return inRows(database, managedRunOf(env)?.lock);
  const root = stacksFolder(env);
  return root === undefined ? undefined : inFolder(root);
}

/** A query can move the stacks of a file backend to another folder. */
export function stacksFolder(env: Environment): string | undefined {
  return env.PULUMI_BACKEND_URL?.includes("prefix=") ? undefined : backendFolder(env);
}

function inFolder(root: string): BackendObjects {
  const write = async (key: string, bytes: Buffer | string): Promise<void> => {
    const path = join(root, key);
    privateFolder(dirname(path));
    // Whoever can use the backend now must be able to afterwards.
    const { uid, gid, mode } = ifPresent(() => statSync(path)) ?? statSync(root);
    replaceFile(path, bytes, path + DRAFT, { uid, gid, mode: mode & 0o666 });
  };
  return {
    keysUnder: async (folder) =>
      (ifPresent(() => readdirSync(join(root, folder), { recursive: true, withFileTypes: true })) ?? [])
        .filter((entry) => entry.isFile() && !entry.name.endsWith(DRAFT))
        .map(({ parentPath, name }) => relative(root, join(parentPath, name)).replaceAll(sep, "/"))
        .sort(),
    read: (key) =>
      readFile(join(root, key)).catch((error: Error) => (hasCode(error, "ENOENT") ? undefined : Promise.reject(error))),
    write,
    async create(key, text) {
      // The engine makes its folders under the umask too.
      makeFolder(dirname(join(root, key)));
      createFileOnce(join(root, key), text, statSync(root).mode & 0o666);
    },
    replace: async (key, bytes) => (existsSync(join(root, key)) ? write(key, bytes) : undefined),
    remove: async (key) => rmSync(join(root, key), { force: true }),
  };
}

/** @param lock Writes fail once this lock is lost. */
function inRows(database: TransactionalSql, lock = ""): BackendObjects {
  const change = (statement: string, key: string, bytes?: Buffer | string): Promise<void> =>
    database.transaction(async (sql) => {
      const data = bytes === undefined ? [] : [`{"data":"${Buffer.from(bytes).toString("base64")}"}`];
      await sql.query("SELECT set_config($1, $2, true)", [FENCE_SETTING, lock]);
      await sql.query(statement, [key, ...data]);
    });
  const texts = async (query: string, key: string): Promise<string[]> =>
    (await database.query<{ text: string }>(query, [key])).rows.map(({ text }) => text);
  const set = "SET data = $2, updated_at = now()";
  return {
    keysUnder: async (folder) =>
      (await texts("SELECT key AS text FROM pulumi_state WHERE starts_with(key, $1)", folder)).sort(),
    async read(key) {
      const [base64] = await texts("SELECT data->>'data' AS text FROM pulumi_state WHERE key = $1", key);
      return base64 === undefined ? undefined : Buffer.from(base64, "base64");
    },
    write: (key, bytes) =>
      change(`INSERT INTO pulumi_state (key, data) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE ${set}`, key, bytes),
    create: (key, text) =>
      change("INSERT INTO pulumi_state (key, data) VALUES ($1, $2) ON CONFLICT DO NOTHING", key, text),
    replace: (key, bytes) => change(`UPDATE pulumi_state ${set} WHERE key = $1`, key, bytes),
    remove: (key) => change("DELETE FROM pulumi_state WHERE key = $1", key),
  };
}
