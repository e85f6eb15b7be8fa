import { readFileSync } from "node:fs";
import { join } from "node:path";
import { unlessThrows } from "../core/errors";
import { replaceFile } from "../core/files";
import { type Environment, homeOf, privateFolder } from "../core/home";
import type { Sql } from "../database/sql";

/** Where the signed text of each tenant's record is kept. */
export interface RecordStorage {
  read(slugs: readonly string[]): Promise<Map<string, Buffer | undefined>>;
  write(slug: string, text: string): Promise<void>;
}

export function recordFiles(env: Environment): RecordStorage {
  const folder = join(homeOf(env), "records");
  // One that cannot be read, such as one that root left in this home, is rebuilt like one that is absent.
  const read = (slug: string): Buffer | undefined => unlessThrows(() => readFileSync(join(folder, `${slug}.json`)));
  return {
    read: async (slugs) => new Map(slugs.map((slug) => [slug, read(slug)])),
    write: async (slug, text) => replaceFile(join(privateFolder(folder), `${slug}.json`), text),
  };
}

export function recordRows(sql: Sql): RecordStorage {
  return {
    async read(slugs) {
      const query = "SELECT tenant, record FROM tenant_records WHERE tenant = ANY ($1)";
      const { rows } = await sql.query<{ tenant: string; record: string }>(query, [slugs]);
      return new Map(rows.map(({ tenant, record }) => [tenant, Buffer.from(record)]));
    },
    async write(slug, text) {
      const query = "INSERT INTO tenant_records VALUES ($1, $2) ON CONFLICT (tenant) DO UPDATE SET record = $2";
      await sql.query(query, [slug, text]);
    },
  };
}
