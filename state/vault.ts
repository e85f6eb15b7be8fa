import { createCipheriv, createDecipheriv, createHmac, randomBytes, scryptSync } from "node:crypto";
import { canonicalJson } from "../audit/canonical";

const VERSION = "v1";
const [IV_BYTES, TAG_BYTES] = [12, 16];

/** Encrypts what must not be stored in the clear. Its keys come from a passphrase that is not stored there. */
export class Vault {
  readonly #cipherKey: Buffer;
  readonly #digestKey: Buffer;

  constructor(passphrase: string, salt: string) {
    const keys = scryptSync(passphrase, salt, 64, { N: 2 ** 15, maxmem: 64 * 2 ** 20 });
    this.#cipherKey = keys.subarray(0, 32);
    this.#digestKey = keys.subarray(32);
  }

  /** @param owner Decrypting takes the same one, so a value cannot be moved to another tenant's row. */
  encrypt(value: unknown, owner: string): string {
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.#cipherKey, iv).setAAD(Buffer.from(owner));
    const body = Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]);
    return `${VERSION}:${Buffer.concat([iv, cipher.getAuthTag(), body]).toString("base64")}`;
  }

  decrypt<T>(encrypted: string, owner: string): T {
    if (!encrypted.startsWith(`${VERSION}:`)) throw new Error(`What is stored for ${owner} is from a later release.`);
    const bytes = Buffer.from(encrypted.slice(VERSION.length + 1), "base64");
    try {
      const decipher = createDecipheriv("aes-256-gcm", this.#cipherKey, bytes.subarray(0, IV_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(owner)).setAuthTag(bytes.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
      const text = Buffer.concat([decipher.update(bytes.subarray(IV_BYTES + TAG_BYTES)), decipher.final()]);
      return JSON.parse(text.toString()) as T;
    } catch (cause) {
      throw new Error(`What is stored for ${owner} has been altered. Restore it, or send its spec again.`, { cause });
    }
  }

  /** Equal for equal values, and of no use in guessing one. */
  digest(value: unknown): string {
    return createHmac("sha256", this.#digestKey).update(canonicalJson(value)).digest("hex");
  }
}
