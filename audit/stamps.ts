/* A stamp is a text that changes whenever a log does. While it stays the same, so does the log's verdict. */
import { statSync } from "node:fs";
import type { Environment } from "../core/home";
import type { Sql } from "../database/sql";
import { savedHeadKey } from "./anchor";
import { checkpointPath } from "./file-snapshot";
import { logPath, savedHeadPath } from "./locate";

function fileStamp(slug: string, env: Environment): string {
  const log = logPath(slug, env);
  // Unlike the time of modification, the time of change cannot be set back.
  const stats = [log, checkpointPath(log), savedHeadPath(slug, env)].map((path) =>
    statSync(path, { throwIfNoEntry: false }),
  );
  return [log, ...stats.map((each) => each && `${each.ino}:${each.size}:${each.ctimeMs}`)].join(" ");
}

/** An edit in the middle of a chain shows in none of these, so a trigger deletes the tenant's record then. */
async function rowStamps(sql: Sql, slugs: readonly string[]): Promise<string[]> {
  const { rows } = await sql.query<{ stamp: string }>(
    `SELECT md5(concat_ws(' ',
       (SELECT checkpoint FROM audit_chains WHERE tenant = slug AND NOT dry_run),
       (SELECT max(seq) FROM audit_records WHERE tenant = slug AND NOT dry_run),
       (SELECT data::text FROM pulumi_state WHERE key = head))) AS stamp
     FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS wanted (slug, head, place) ORDER BY place`,
    [slugs, slugs.map(savedHeadKey)],
  );
  return rows.map(({ stamp }) => stamp);
}

/** The stamps of these tenants' logs, in their order. */
export async function logStamps(slugs: readonly string[], env: Environment, database?: Sql): Promise<string[]> {
  return database ? rowStamps(database, slugs) : slugs.map((slug) => fileStamp(slug, env));
}
