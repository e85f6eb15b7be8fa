import { randomBytes, timingSafeEqual } from "node:crypto";
import { sha256Hex } from "../../core/digest";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import type { Sql } from "../../database/sql";
import { firstRow } from "../db/queries";
import { FIRST_TOKEN, TOKEN_PREFIX, type TokenRow } from "./store";
import type { TokenSelf } from "./views";

export interface Caller extends TokenSelf {
  /** Of a stored token, which can be revoked. */
  hash?: string;
  /** It has the local key, which is good for the routes of tokens alone. */
  isLocal?: boolean;
}

/** Hashes are of one length, so the time taken says nothing of the token's. */
const isSame = (hash: string, other: string): boolean => timingSafeEqual(Buffer.from(hash), Buffer.from(other));

/** Finds out whose a bearer token is. A stored one is looked up each time, so a revocation holds at once everywhere. */
export class Callers {
  /** For `hiveforge token` on this machine, while the service has the embedded database. It ends with the process. */
  readonly localKey = randomBytes(32).toString("hex");
  private readonly localHash = sha256Hex(this.localKey);
  private readonly environmentHash?: string;

  constructor(env: Environment) {
    const given = env.HIVEFORGE_API_TOKEN?.trim();
    if (given && !/^[!-~]+$/.test(given)) {
      throw InputError.at("HIVEFORGE_API_TOKEN", "must be printable ASCII with no spaces. Try: openssl rand -hex 32");
    }
    this.environmentHash = given ? sha256Hex(given) : undefined;
  }

  get hasEnvironmentToken(): boolean {
    return this.environmentHash !== undefined;
  }

  async find(db: Sql, authorization: string | undefined): Promise<Caller | undefined> {
    const given = /^Bearer +(\S+)$/i.exec(authorization ?? "")?.[1];
    if (given === undefined) return undefined;
    const hash = sha256Hex(given);
    if (this.environmentHash && isSame(hash, this.environmentHash)) return { name: FIRST_TOKEN, access: "full" };
    if (isSame(hash, this.localHash)) return { name: "the command", access: "full", isLocal: true };
    if (!given.startsWith(TOKEN_PREFIX)) return undefined;
    const row = await firstRow<TokenRow & { is_noted: boolean | null }>(
      db,
      `SELECT name, access, last_used_at > now() - interval '1 minute' AS is_noted
       FROM plane_tokens WHERE hash = $1 AND revoked_at IS NULL`,
      [hash],
    );
    // Setting the variable is how a first token that has leaked is replaced.
    if (!row || (row.name === FIRST_TOKEN && this.hasEnvironmentToken)) return undefined;
    if (!row.is_noted) await db.query("UPDATE plane_tokens SET last_used_at = now() WHERE hash = $1", [hash]);
    return { name: row.name, access: row.access === "full" ? "full" : "read", hash };
  }
}
