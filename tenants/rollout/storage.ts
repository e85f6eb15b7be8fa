/* The command's rollouts and the holds are kept beside the stacks: in files, or in PostgreSQL. */
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileLocks } from "../../core/file-lock";
import { ifPresent, readIfPresent, replaceFile } from "../../core/files";
import { type Environment, homeOf, privateFolder } from "../../core/home";
import type { Locks } from "../../core/lock";
import { Database } from "../../database/database";
import { databaseLocks } from "../../database/locks";
import { migrate } from "../../database/migrate";

/** JSON documents, by name. */
export interface Storage {
  read<T>(name: string): Promise<T | undefined>;
  write(name: string, value: unknown): Promise<void>;
  remove(name: string): Promise<void>;
  /** What follows the prefix in each name that has it, sorted. */
  list(prefix: string): Promise<string[]>;
  locks: Locks;
}

const MIGRATIONS = [['CREATE TABLE rollout_documents (name text COLLATE "C" PRIMARY KEY, body text NOT NULL)']];

const parsed = <T>(text: string | undefined): T | undefined => (text === undefined ? text : (JSON.parse(text) as T));

function inFiles(env: Environment): Storage {
  const folder = join(homeOf(env), "rollouts");
  const pathOf = (name: string): string => join(folder, `${name}.json`);
  return {
    read: async (name) => parsed(readIfPresent(pathOf(name))),
    async write(name, value) {
      privateFolder(folder);
      replaceFile(pathOf(name), JSON.stringify(value));
    },
    remove: async (name) => rmSync(pathOf(name), { force: true }),
    list: async (prefix) =>
      (ifPresent(() => readdirSync(folder)) ?? [])
        .filter((file) => file.startsWith(prefix) && file.endsWith(".json"))
        .map((file) => file.slice(prefix.length, -".json".length))
        .sort(),
    locks: fileLocks(join(folder, "locks")),
  };
}

async function inRows(database: Database): Promise<Storage> {
  await migrate(database, { schema: database.settings.schema, owner: "rollouts", migrations: MIGRATIONS });
  const query = async (text: string, ...values: string[]): Promise<string[]> =>
    (await database.query<{ text: string }>(text, values)).rows.map((row) => row.text);
  const upsert = "INSERT INTO rollout_documents VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET body = $2";
  return {
    read: async (name) => parsed((await query("SELECT body AS text FROM rollout_documents WHERE name = $1", name))[0]),
    write: async (name, value) => void (await query(upsert, name, JSON.stringify(value))),
    remove: async (name) => void (await query("DELETE FROM rollout_documents WHERE name = $1", name)),
    list: (prefix) =>
      query(
        "SELECT substr(name, length($1) + 1) AS text FROM rollout_documents WHERE starts_with(name, $1) ORDER BY name",
        prefix,
      ),
    locks: databaseLocks(database),
  };
}

export async function withStorage<T>(env: Environment, work: (storage: Storage) => Promise<T>): Promise<T> {
  const database = Database.of(env);
  try {
    return await work(database ? await inRows(database) : inFiles(env));
  } finally {
    await database?.close();
  }
}
