import type { Environment } from "../../core/home";
import type { Sql } from "../../database/sql";
import type { Checkpoint } from "../../tenants/stack/state";
import type { EngineHolder } from "../stack-locks";
import { StackDecoder } from "./decode";

const STACKS = ".pulumi/stacks/";
const LOCKS = ".pulumi/locks/";

const textOf = ({ base64 }: { base64: string }): string => Buffer.from(base64, "base64").toString();

/** As `StackFiles`, for the engine's PostgreSQL backend, which keeps each file as a row. */
export class StackRows {
  private readonly decoder: StackDecoder;

  constructor(
    private readonly sql: Sql,
    env: Environment,
  ) {
    this.decoder = new StackDecoder(env);
  }

  async list(): Promise<{ name: string; lastUpdate: string }[] | undefined> {
    const { rows } = await this.sql.query<{ key: string; stamp: string }>(
      `SELECT key, extract(epoch FROM updated_at)::text AS stamp FROM pulumi_state
       WHERE key LIKE '${STACKS}%' AND key ~ '\\.json(\\.gz|\\.zst)?$' ORDER BY key`,
    );
    const stacks = rows.map(({ key, stamp }) => ({ path: key.slice(STACKS.length), stamp }));
    if (stacks.some(({ path }) => !/^[^/]+\/[^/]+\.json$/.test(path))) return undefined;
    return stacks.map(({ path, stamp }) => ({
      name: `organization/${path.replace(/\.json$/, "")}`,
      lastUpdate: stamp,
    }));
  }

  async read(project: string, stack: string, withSecrets: boolean): Promise<Checkpoint | undefined> {
    const key = `${STACKS}${project}/${stack}.json`;
    const { rows } = await this.sql.query<{ key: string; base64: string }>(
      "SELECT key, data->>'data' AS base64 FROM pulumi_state WHERE key = ANY ($1)",
      [[key, `${key}.gz`, `${key}.zst`]],
    );
    return rows.length === 1 && rows[0]?.key === key ? this.decoder.decode(textOf(rows[0]), withSecrets) : undefined;
  }

  /** Who is running plain Pulumi on a stack. */
  async plainHolder(stack: string): Promise<EngineHolder | undefined> {
    const { rows } = await this.sql.query<{ base64: string }>(
      `SELECT data->>'data' AS base64 FROM pulumi_state
       WHERE key LIKE '${LOCKS}%' AND starts_with(key, $1) AND lock_token IS NULL`,
      [`${LOCKS}${stack}/`],
    );
    return rows[0] && (JSON.parse(textOf(rows[0])) as EngineHolder);
  }

  /**
   * Removes the stack locks of engines that can no longer write, and of the caller's own, which must have ended.
   * @returns Whether there was one.
   */
  async clearDeadLocks(ownToken: string | undefined): Promise<boolean> {
    const { rows } = await this.sql.query(
      `DELETE FROM pulumi_state WHERE key LIKE '${LOCKS}%' AND lock_token IS NOT NULL
       AND (lock_token = $1 OR lock_token NOT IN (SELECT token FROM tenant_locks)) RETURNING key`,
      [ownToken],
    );
    return rows.length > 0;
  }
}
