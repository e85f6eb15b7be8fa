/** Where a tenant's stack and audit log are kept. The campaign reads both directly, and not through the product. */
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Client, DatabaseError } from "pg";
import { ifPresent, readIfPresent } from "../../core/files";
import type { Environment } from "../../core/home";
import { LOCKS, keyOfStack } from "../../engine/storage/storage";
import type { Disks } from "./disks";

export type Stored = [place: string, text: string];

export interface Storage {
  /** What sends the command here. */
  env: Environment;
  stack(slug: string): Promise<string | undefined>;
  /** How many locks the engine has on stacks. */
  locks(): Promise<number>;
  log(slug: string): Promise<string>;
  /** All that is stored. */
  contents(): Promise<Stored[]>;
  /** Ends the command's connections, and says whether it had any. */
  cut(): Promise<boolean>;
  close(): Promise<void>;
}

export function filesIn(folder: string): Stored[] {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => [join(parentPath, name), readFileSync(join(parentPath, name), "latin1")]);
}

export function inFiles(disks: Disks): Storage {
  return {
    env: { PULUMI_BACKEND_URL: `file://${disks.path("state")}`, HIVEFORGE_DATABASE_URL: undefined },
    stack: async (slug) => readIfPresent(disks.path("state", keyOfStack(slug))),
    async locks() {
      const files = ifPresent(() => readdirSync(disks.path("state", LOCKS), { recursive: true })) ?? [];
      return files.filter((file) => String(file).endsWith(".json")).length;
    },
    log: async (slug) => readIfPresent(disks.path("audit", "audit", `${slug}.jsonl`)) ?? "",
    contents: async () => filesIn(disks.path("state")),
    cut: () => Promise.reject(new Error("Files have no connection to cut.")),
    close: async () => undefined,
  };
}

const NO_SUCH_TABLE = "42P01";
const FILE_TEXT = "encode(decode(data->>'data', 'base64'), 'escape')";

export async function inDatabase(url: string): Promise<Storage> {
  const client = new Client({ connectionString: url, ssl: false, options: "-c search_path=hiveforge" });
  await client.connect();
  /** The first command makes the tables. */
  const rows = (text: string, ...values: unknown[]): Promise<string[][]> =>
    client.query<string[]>({ text, values, rowMode: "array" }).then(
      (result) => result.rows,
      (error: Error) => (error instanceof DatabaseError && error.code === NO_SUCH_TABLE ? [] : Promise.reject(error)),
    );
  return {
    env: { PULUMI_BACKEND_URL: undefined, HIVEFORGE_DATABASE_URL: url },
    async stack(slug) {
      const [[base64] = []] = await rows("SELECT data->>'data' FROM pulumi_state WHERE key = $1", keyOfStack(slug));
      return base64 && Buffer.from(base64, "base64").toString();
    },
    locks: async () => (await rows("SELECT FROM pulumi_state WHERE starts_with(key, $1)", LOCKS)).length,
    async log(slug) {
      const lines = await rows("SELECT line FROM audit_records WHERE tenant = $1 AND NOT dry_run ORDER BY seq", slug);
      return lines.map(([line]) => `${line}\n`).join("");
    },
    async contents() {
      const stored = (await rows(`SELECT key, ${FILE_TEXT} FROM pulumi_state ORDER BY key`)) as Stored[];
      for (const [table] of await rows("SELECT tablename FROM pg_tables WHERE schemaname = 'hiveforge'")) {
        stored.push([`the table ${table}`, (await rows(`SELECT each::text FROM ${table} each`)).join("\n")]);
      }
      return stored;
    },
    async cut() {
      const ended = await rows(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND usename = current_user AND pid <> pg_backend_pid()`);
      return ended.length > 0;
    },
    close: () => client.end(),
  };
}
