/** Named tokens. The database has a hash of each, and nothing else of it. */
import { randomBytes } from "node:crypto";
import { sha256Hex } from "../../core/digest";
import { InputError } from "../../core/errors";
import type { Sql, TransactionalSql } from "../../database/sql";
import { firstRow } from "../db/queries";
import { HttpError } from "../http-error";
import type { Access, NewToken, TokenView } from "./views";

export interface TokenRow {
  name: string;
  hash: string;
  access: Access;
  created_at: Date;
  created_by: string | null;
  last_used_at: Date | null;
  revoked_at: Date | null;
}

/** The name of the token that the first start makes, and of `HIVEFORGE_API_TOKEN`, which takes that one's place. */
export const FIRST_TOKEN = "api";
export const TOKEN_PREFIX = "hf_";
const MAX_TOKENS = 1000;

function viewOf(row: TokenRow): TokenView {
  return {
    name: row.name,
    access: row.access,
    createdAt: row.created_at.toISOString(),
    createdBy: row.created_by,
    lastUsedAt: row.last_used_at?.toISOString() ?? null,
    revokedAt: row.revoked_at?.toISOString() ?? null,
    fromEnvironment: false,
  };
}

/** Changes take turns, so that two tokens cannot revoke each other at the same moment. */
function inTurn<T>(db: TransactionalSql, work: (tx: Sql) => Promise<T>): Promise<T> {
  return db.transaction((tx) => tx.query("SELECT FROM plane_installation FOR UPDATE").then(() => work(tx)));
}

async function hasFullToken(tx: Sql): Promise<boolean> {
  return (
    (await firstRow(tx, "SELECT name FROM plane_tokens WHERE access = 'full' AND revoked_at IS NULL")) !== undefined
  );
}

/** A revoked token's name can be given again. Undefined if the name is in use. */
async function insert(tx: Sql, name: string, access: Access, by: string | null): Promise<NewToken | undefined> {
  const token = TOKEN_PREFIX + randomBytes(32).toString("base64url");
  await tx.query("DELETE FROM plane_tokens WHERE name = $1 AND revoked_at IS NOT NULL", [name]);
  const row = await firstRow<TokenRow>(
    tx,
    "INSERT INTO plane_tokens (name, hash, access, created_by) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING *",
    [name, sha256Hex(token), access, by],
  );
  return row && { ...viewOf(row), token };
}

export function addToken(db: TransactionalSql, name: string, access: Access, by: string): Promise<NewToken> {
  return inTurn(db, async (tx) => {
    // GET /tokens/self is a route of its own.
    if (name === FIRST_TOKEN || name === "self") throw InputError.at("name", `${name} is reserved. Choose another.`);
    const live = await firstRow<{ count: number }>(
      tx,
      "SELECT count(*)::int FROM plane_tokens WHERE revoked_at IS NULL",
    );
    if (live && live.count >= MAX_TOKENS)
      throw new HttpError(409, `There are ${MAX_TOKENS} tokens. Revoke some first.`);
    const made = await insert(tx, name, access, by);
    if (made) return made;
    throw new HttpError(409, `There is a token named ${name}. Choose another name, or revoke that one first.`);
  });
}

/** Makes a full token if there is none, and returns it. */
export function addFirstToken(db: TransactionalSql): Promise<string | undefined> {
  return inTurn(db, async (tx) =>
    (await hasFullToken(tx)) ? undefined : (await insert(tx, FIRST_TOKEN, "full", null))?.token,
  );
}

export async function storedTokens(db: Sql): Promise<TokenView[]> {
  const { rows } = await db.query<TokenRow>("SELECT * FROM plane_tokens ORDER BY revoked_at IS NOT NULL, name", []);
  return rows.map(viewOf);
}

/** @param mayBeLast Whether the caller has another way in, and so may revoke the last full token. */
export function markRevoked(db: TransactionalSql, name: string, mayBeLast: boolean): Promise<TokenView> {
  return inTurn(db, async (tx) => {
    const row = await firstRow<TokenRow>(
      tx,
      "UPDATE plane_tokens SET revoked_at = COALESCE(revoked_at, now()) WHERE name = $1 RETURNING *",
      [name],
    );
    if (!row) throw new HttpError(404, `There is no token named ${JSON.stringify(name)}. Check the list of tokens.`);
    if (mayBeLast || (await hasFullToken(tx))) return viewOf(row);
    throw new HttpError(409, `${name} is the last full token. Make another before you revoke it.`);
  });
}
