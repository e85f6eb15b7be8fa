import type { Database } from "../database/database";
import { claimCheck, storedChecks } from "../database/key-checks";
import { describeDatabase } from "../database/settings";
import type { Sql } from "../database/sql";
import { parseSavedHead, savedHeadKey } from "./anchor";
import { claimsOf } from "./chain";
import type { ChainStore, Extension } from "./chain-store";
import { AUDIT_KEY_CHECK, anotherKey } from "./key";
import type { SavedHead } from "./records";
import type { Advice, Snapshot } from "./snapshot";

/** Most reads end within a few records, and a record can be a mebibyte long. */
const [FIRST_PAGE, LARGEST_PAGE] = [16, 256];
const OF_CHAIN = "tenant = $1 AND dry_run = $2";

const ADVICE: Advice = {
  restore: "Restore its rows in audit_records and audit_chains from a backup of the database.",
  findNewest: "Restore the tables audit_records and audit_chains from a backup of the database.",
  startOver: "To start afresh instead, copy its rows in audit_records and audit_chains, and delete them.",
  keepEvidence: 'Keep a copy as evidence ("hiveforge audit export") and compare it with a backup.',
  restoreCheckpoint: "Restore its row in audit_chains from a backup of the database.",
  dropCheckpoint: "Restore its row in audit_chains, or delete that row and the log will record the loss.",
};

type ChainKey = [tenant: string, dryRun: boolean];

/** A chain up to its present end. Rows are only ever added, so later appends do not disturb it. */
class RowSnapshot implements Snapshot {
  readonly advice = ADVICE;
  /** An append is one transaction. */
  readonly torn = undefined;

  private constructor(
    private readonly sql: Sql,
    private readonly chain: ChainKey,
    readonly name: string,
    readonly checkpoint: Buffer | undefined,
    readonly savedHead: SavedHead | undefined,
    readonly last: number,
  ) {}

  static async take(sql: Sql, chain: ChainKey, name: string): Promise<RowSnapshot> {
    const { rows } = await sql.query<{ checkpoint: string | null; head: string | null; last: number | null }>(
      `SELECT (SELECT checkpoint FROM audit_chains WHERE ${OF_CHAIN}) AS checkpoint,
              (SELECT data->>'data' FROM pulumi_state WHERE key = $3 AND NOT $2) AS head,
              (SELECT max(seq) FROM audit_records WHERE ${OF_CHAIN}) AS last`,
      [...chain, savedHeadKey(chain[0])],
    );
    const { checkpoint = null, head, last } = rows[0] ?? {};
    const savedHead = parseSavedHead(Buffer.from(head ?? "", "base64").toString());
    const signed = checkpoint === null ? undefined : Buffer.from(checkpoint);
    return new RowSnapshot(sql, chain, name, signed, savedHead, last ?? -1);
  }

  get exists(): boolean {
    return this.last >= 0;
  }

  oldestFirst(): AsyncIterable<Buffer> {
    return this.lines("ASC");
  }

  newestFirst(): AsyncIterable<Buffer> {
    return this.lines("DESC");
  }

  onwardFrom(seq: number): AsyncIterable<Buffer> {
    return this.lines("ASC", seq);
  }

  async close(): Promise<void> {}

  private async *lines(order: "ASC" | "DESC", from = -(2 ** 31)): AsyncGenerator<Buffer> {
    let [low, high] = [from, this.last];
    for (let size = FIRST_PAGE; ; size = Math.min(4 * size, LARGEST_PAGE)) {
      const { rows } = await this.sql.query<{ seq: number; line: string }>(
        `SELECT seq, line FROM audit_records WHERE ${OF_CHAIN} AND seq BETWEEN $3::bigint AND $4::bigint
         ORDER BY seq ${order} LIMIT $5`,
        [...this.chain, low, high, size],
      );
      for (const { line } of rows) yield Buffer.from(line);
      const edge = rows[size - 1]?.seq;
      if (edge === undefined) return;
      [low, high] = order === "ASC" ? [edge + 1, high] : [low, edge - 1];
    }
  }
}

export function chainName({ settings }: Database, tenant: string, dryRun: boolean): string {
  return `${settings.schema}/${dryRun ? "dry-run/" : ""}${tenant} in ${describeDatabase(settings)}`;
}

/** A chain in PostgreSQL: one row for each line that a file would have, and one for the checkpoint. */
export class DatabaseStore implements ChainStore {
  readonly name: string;
  readonly savesHead: boolean;

  /** @param lock The token of the tenant lock that the writer holds, if it does. Once that is lost, appends fail. */
  constructor(
    private readonly database: Database,
    private readonly chain: ChainKey,
    private readonly lock?: string,
  ) {
    this.name = chainName(database, ...chain);
    this.savesHead = !chain[1];
  }

  async keyId(): Promise<string | undefined> {
    return (await storedChecks(this.database))[AUDIT_KEY_CHECK];
  }

  snapshot(): Promise<Snapshot> {
    return RowSnapshot.take(this.database, this.chain, this.name);
  }

  settledSnapshot(): Promise<Snapshot> {
    return this.snapshot();
  }

  exclusively<T>(work: (snapshot: Snapshot, write: (extension: Extension) => Promise<void>) => Promise<T>): Promise<T> {
    return this.asOnlyWriter(async (sql) => {
      const snapshot = await RowSnapshot.take(sql, this.chain, this.name);
      return work(snapshot, (extension) => this.write(sql, snapshot.last, extension));
    });
  }

  replace(suffix: string, begin: (kept: string | undefined) => Extension): Promise<void> {
    const [tenant, dryRun] = this.chain;
    return this.asOnlyWriter(async (sql) => {
      const { rows } = await sql.query(
        `WITH records AS (UPDATE audit_records SET tenant = $3 WHERE ${OF_CHAIN} RETURNING 1),
              chains AS (UPDATE audit_chains SET tenant = $3 WHERE ${OF_CHAIN} RETURNING 1)
         SELECT FROM records UNION SELECT FROM chains`,
        [...this.chain, tenant + suffix],
      );
      await this.write(sql, -1, begin(rows.length > 0 ? chainName(this.database, tenant + suffix, dryRun) : undefined));
    });
  }

  private asOnlyWriter<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.database.transaction(async (sql) => {
      if (this.lock) await sql.query("SELECT require_lock($1)", [this.lock]);
      const writers = `hiveforge audit ${this.database.settings.schema} ${this.chain.join(" ")}`;
      await sql.query("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", [writers]);
      return work(sql);
    });
  }

  private async write(sql: Sql, last: number, extension: Extension): Promise<void> {
    const { lines, checkpoint, firstCheckpoint, savedHead } = extension;
    if (firstCheckpoint) {
      const keyId = `${claimsOf(Buffer.from(firstCheckpoint)).keyId}`;
      const known = await claimCheck(sql, AUDIT_KEY_CHECK, keyId);
      if (known !== keyId) throw anotherKey(this.database, known, keyId);
    }
    await sql.query(
      `WITH added AS (
         INSERT INTO audit_records (tenant, dry_run, seq, line)
         SELECT $1::text, $2::boolean, $3::integer + place, line FROM unnest($4::text[]) WITH ORDINALITY AS new (line, place))
       INSERT INTO audit_chains (tenant, dry_run, checkpoint) VALUES ($1, $2, $5)
       ON CONFLICT (tenant, dry_run) DO UPDATE SET checkpoint = excluded.checkpoint`,
      [...this.chain, last, lines, checkpoint],
    );
    if (!this.savesHead || !savedHead) return;
    // In the form in which the engine keeps each of its files as a row.
    const data = JSON.stringify({ data: Buffer.from(JSON.stringify(savedHead)).toString("base64") });
    await sql.query(
      `INSERT INTO pulumi_state (key, data) VALUES ($1, $2::text::json)
       ON CONFLICT (key) DO UPDATE SET data = excluded.data, updated_at = now()`,
      [savedHeadKey(this.chain[0]), data],
    );
  }
}

/** The slugs of the tenants that have a chain. One whose checkpoint or whose first record is gone still counts. */
export async function chainedTenants(sql: Sql, dryRun = false): Promise<string[]> {
  const { rows } = await sql.query<{ tenant: string }>(
    `SELECT tenant FROM audit_chains WHERE dry_run = $1
     UNION SELECT tenant FROM audit_records WHERE dry_run = $1 AND seq = 0`,
    [dryRun],
  );
  // No slug has a dot: those are the chains that a restart has set aside.
  return rows.flatMap(({ tenant }) => (tenant.includes(".") ? [] : [tenant])).sort();
}
