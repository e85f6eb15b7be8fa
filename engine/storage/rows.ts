import { posix } from "node:path";
import type { Environment } from "../../core/home";
import { managedRunOf } from "../../core/managed-run";
import type { Sql } from "../../database/sql";
import type { Checkpoint } from "../checkpoint";
import type { EngineHolder } from "../stack-locks";
import { StackDecoder, asExport } from "./decode";
import type { BackendObjects } from "./objects";
import { LOCKS, type ListedStack, STACKS, type StackStorage, keyOfStack, stacksAmong } from "./storage";

/** The stacks of the engine's PostgreSQL backend, which keeps each of its files as a row. */
export class StackRows implements StackStorage {
  private readonly decoder: StackDecoder;

  constructor(
    private readonly sql: Sql,
    private readonly env: Environment,
    objects?: BackendObjects,
  ) {
    this.decoder = new StackDecoder(env, objects);
  }

  async list(): Promise<ListedStack[] | undefined> {
    const { rows } = await this.sql.query<{ key: string; stamp: string }>(
      `SELECT key, extract(epoch FROM updated_at)::text AS stamp FROM pulumi_state
       WHERE key LIKE '${STACKS}%' AND key NOT LIKE '%.bak'`,
    );
    const stamps = new Map(rows.map(({ key, stamp }) => [key.slice(STACKS.length), stamp]));
    return stacksAmong([...stamps.keys()])?.map(({ name, path }) => ({ name, stamp: `${stamps.get(path)}` }));
  }

  async read(name: string, withSecrets: boolean): Promise<Checkpoint | undefined> {
    const key = keyOfStack(name);
    const [file, compressed] = await this.files("key = ANY ($1)", [[key, `${key}.gz`, `${key}.zst`]]);
    return file?.key === key && !compressed ? this.decoder.decode(file.text, withSecrets) : undefined;
  }

  async plainHolders(): Promise<Map<string, EngineHolder>> {
    // The engines that the library launches write under its lock's token.
    const locks = await this.files(`key LIKE '${LOCKS}%' AND lock_token IS NULL`);
    return new Map(locks.map(({ key, text }) => [posix.dirname(key.slice(LOCKS.length)), JSON.parse(text)]));
  }

  async removed(): Promise<Checkpoint[]> {
    const backups = await this.files(`key LIKE '${STACKS}%.json.bak'
      AND NOT EXISTS (SELECT FROM pulumi_state live WHERE live.key = left(file.key, -length('.bak')))`);
    return backups.flatMap(({ text }) => asExport(text) ?? []);
  }

  /**
   * Removes the stack locks of engines that can no longer write, and of this run's own, which must have ended.
   * @returns Whether there was one.
   */
  async clearDeadLocks(): Promise<boolean> {
    const { rows } = await this.sql.query(
      `DELETE FROM pulumi_state WHERE key LIKE '${LOCKS}%' AND lock_token IS NOT NULL
       AND (lock_token = $1 OR lock_token NOT IN (SELECT token FROM tenant_locks)) RETURNING key`,
      [managedRunOf(this.env)?.lock],
    );
    return rows.length > 0;
  }

  private async files(condition: string, values?: unknown[]): Promise<{ key: string; text: string }[]> {
    const query = `SELECT key, data->>'data' AS base64 FROM pulumi_state file WHERE ${condition}`;
    const { rows } = await this.sql.query<{ key: string; base64: string }>(query, values);
    return rows.map(({ key, base64 }) => ({ key, text: Buffer.from(base64, "base64").toString() }));
  }
}

/** Whether the engine has put any stack into this database. */
export async function holdsStacks(sql: Sql): Promise<boolean> {
  return (await sql.query(`SELECT FROM pulumi_state WHERE key LIKE '${STACKS}%.json' LIMIT 1`)).rows.length > 0;
}
