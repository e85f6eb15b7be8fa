/** The vault that a control plane's database is encrypted with, and how it is replaced. */
import { randomBytes } from "node:crypto";
import { unlessThrows } from "../../core/errors";
import { DatabaseError, type Sql, type TransactionalSql } from "../../database/sql";
import { Vault } from "../../state/vault";
import type { Passphrases } from "../../tenants/rekey/types";
import { firstRow } from "../db/queries";
import { SILENT_SECONDS } from "../jobs/tasks";

export const STACK_DIGESTS = "the key of stacks' digests";
/** PostgreSQL's codes for a lock that was not to be had in time, and for a deadlock. */
const CONTENTION = ["55P03", "40P01"];

/** Every encrypted column, with the expression that gives its row's owner. */
export const SEALED_COLUMNS = [
  { table: "plane_tenants", column: "sealed_spec", owner: "slug" },
  { table: "plane_operations", column: "sealed_input", owner: "id::text" },
  { table: "plane_operations", column: "sealed_outcome", owner: "id::text" },
  { table: "plane_rollouts", column: "sealed_patch", owner: "id::text" },
  { table: "plane_rollout_tenants", column: "sealed_previous", owner: "rollout::text || ' ' || slug" },
];

export interface Installation {
  salt: string;
  key_check: string;
  /** Null until the passphrase has been changed. */
  digest_keys: string | null;
}

/** Within a transaction, it keeps the vault from being replaced until that ends. */
export function installationOf(sql: Sql): Promise<Installation | undefined> {
  return firstRow(sql, "SELECT salt, key_check, digest_keys FROM plane_installation");
}

/** Undefined if none of the passphrases opens it. */
export function vaultOf({ salt, key_check, digest_keys }: Installation, ...passphrases: string[]): Vault | undefined {
  for (const passphrase of passphrases) {
    const vault = new Vault(passphrase, salt);
    if (vault.keyCheck !== key_check) continue;
    if (digest_keys) vault.succeed(digest_keys);
    return vault;
  }
  return undefined;
}

export const newSalt = (): string => randomBytes(16).toString("hex");

/** Replaces each value of one expression. @param owner An expression that tells the table's rows apart. */
async function update(
  tx: Sql,
  { table, owner, read, write }: Record<"table" | "owner" | "read" | "write", string>,
  change: (value: string, owner: string) => string,
): Promise<void> {
  const query = `SELECT ${owner} AS owner, ${read} AS value FROM ${table} WHERE ${read} <> ''`;
  const { rows } = await tx.query<{ owner: string; value: string }>(query, []);
  await tx.query(
    `UPDATE ${table} SET ${write} FROM unnest($1::text[], $2::text[]) AS new (owner, value) WHERE ${owner} = new.owner`,
    [rows.map((row) => row.owner), rows.map((row) => change(row.value, row.owner))],
  );
}

async function convert(tx: Sql, old: Vault, passphrase: string): Promise<void> {
  const salt = newSalt();
  const vault = new Vault(passphrase, salt);
  const digestKeys = old.digestKeysFor(vault);
  vault.succeed(digestKeys);
  for (const { table, column, owner } of SEALED_COLUMNS) {
    const constraint = `${column}_is_current`;
    await tx.query(`ALTER TABLE ${table} DROP CONSTRAINT IF EXISTS ${constraint}`);
    await update(tx, { table, owner, read: column, write: `${column} = new.value` }, (sealed, whose) => {
      // One that is damaged stays so, and stops nothing else.
      const value = unlessThrows(() => old.decrypt<unknown>(sealed, whose));
      return value === undefined ? vault.label : vault.encrypt(value, whose);
    });
    // A process that has not noticed the change cannot store what nobody could read.
    await tx.query(
      `ALTER TABLE ${table} ADD CONSTRAINT ${constraint} CHECK (starts_with(${column}, '${vault.label}'))`,
    );
  }
  for (const [column, purpose] of [["spec_digest"], ["stack_digest", STACK_DIGESTS]]) {
    const place = { table: "plane_tenants", owner: "slug", read: `${column}`, write: `${column} = new.value` };
    await update(tx, place, (digest) => vault.carryOver(digest, purpose));
  }
  const members = { table: "plane_rollout_tenants", owner: "rollout::text || ' ' || slug" };
  await update(tx, { ...members, read: "member::text", write: "member = new.value::json" }, (json) =>
    json.replace(/(?<="planned":\{[^{}]*"digest":")[0-9a-f]{64}/, (digest) => vault.carryOver(digest)),
  );
  const values = [salt, vault.keyCheck, digestKeys];
  await tx.query("UPDATE plane_installation SET salt = $1, key_check = $2, digest_keys = $3", values);
}

/** `busy` asks for another try, and `foreign` says that none of the passphrases opens the database. */
export type Conversion = "done" | "busy" | "foreign";

/** Puts the database under the present passphrase, all or nothing. */
export async function reencryptDatabase(db: TransactionalSql, { present, former }: Passphrases): Promise<Conversion> {
  const stored = await installationOf(db);
  if (!stored || vaultOf(stored, present)) return "done";
  const old = vaultOf(stored, ...former);
  if (!old) return "foreign";
  const attempt = db.transaction(async (tx): Promise<Conversion> => {
    // Every request waits behind this lock, also while it is only being asked for.
    await tx.query("SET LOCAL lock_timeout = '2s'");
    await tx.query("LOCK TABLE plane_installation IN ACCESS EXCLUSIVE MODE");
    // A job holds ciphertexts and digests from its start to its end.
    const job = `SELECT FROM plane_tenants WHERE job_state = 'running' AND heard_at > now() - make_interval(secs => $1)`;
    const isBusy = (await tx.query(job, [3 * SILENT_SECONDS])).rows.length > 0;
    if (isBusy || (await installationOf(tx))?.salt !== stored.salt) return "busy";
    await convert(tx, old, present);
    return "done";
  });
  return attempt.catch((error: unknown) => {
    if (error instanceof DatabaseError && CONTENTION.includes(`${error.sqlState}`)) return "busy";
    throw error;
  });
}
