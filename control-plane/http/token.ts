import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import type { Sql } from "../../database/sql";
import { firstRow } from "../db/queries";

const hashOf = (token: string): Buffer => createHash("sha256").update(token).digest();

/** The API's bearer token. Of one that is made here, the database keeps a hash alone. */
export class Token {
  private hash?: Buffer;

  constructor(env: Environment) {
    const given = env.HIVEFORGE_API_TOKEN?.trim();
    if (given && !/^[!-~]+$/.test(given)) {
      throw InputError.at("HIVEFORGE_API_TOKEN", "must be printable ASCII with no spaces. Try: openssl rand -hex 32");
    }
    this.hash = given ? hashOf(given) : undefined;
  }

  /** With no token given, takes the stored one, or else makes one and returns it. */
  async loadOrCreate(db: Sql): Promise<string | undefined> {
    if (this.hash) return undefined;
    const fresh = `hf_${randomBytes(32).toString("base64url")}`;
    const stored = await firstRow<{ token_hash: string }>(
      db,
      "UPDATE plane_installation SET token_hash = COALESCE(token_hash, $1) RETURNING token_hash",
      [hashOf(fresh).toString("hex")],
    );
    this.hash = Buffer.from(`${stored?.token_hash}`, "hex");
    return this.hash.equals(hashOf(fresh)) ? fresh : undefined;
  }

  /** Hashes are of one length, so the time taken says nothing of the token's. */
  accepts(authorization: string | undefined): boolean {
    const given = /^Bearer +(\S+)$/i.exec(authorization ?? "")?.[1];
    return given !== undefined && this.hash !== undefined && timingSafeEqual(hashOf(given), this.hash);
  }
}
