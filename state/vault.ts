import { createCipheriv, createDecipheriv, createHmac, randomBytes, scryptSync } from "node:crypto";
import { canonicalJson } from "../audit/canonical";

const VERSION = "v1";
const [IV_BYTES, TAG_BYTES] = [12, 16];
const DIGEST_KEYS = "the keys of digests";

const hmac = (text: string, key: Buffer | string): string => createHmac("sha256", key).update(text).digest("hex");

/** Each key is applied to the result of the one before. */
export function keyedDigest(value: unknown, keys: readonly (Buffer | string)[]): string {
  return keys.reduce<string>((text, key) => hmac(text, key), canonicalJson(value));
}

/** Encrypts what must not be stored in the clear. Its keys come from a passphrase that is not stored there. */
export class Vault {
  readonly #cipherKey: Buffer;
  readonly #digestKey: Buffer;
  /** What each of its ciphertexts begins with. */
  #label = `${VERSION}:`;
  #formerDigestKeys: Buffer[] = [];

  constructor(
    passphrase: string,
    private readonly salt: string,
  ) {
    const keys = scryptSync(passphrase, salt, 64, { N: 2 ** 15, maxmem: 64 * 2 ** 20 });
    this.#cipherKey = keys.subarray(0, 32);
    this.#digestKey = keys.subarray(32);
  }

  get label(): string {
    return this.#label;
  }

  /** Tells a wrong passphrase. */
  get keyCheck(): string {
    return keyedDigest("key check", [this.#digestKey]);
  }

  /**
   * What `successor` needs in order to take this vault's place. A stored digest cannot be made anew, since its value is
   * gone. So the successor's digest is a digest of this one's, which the former passphrase alone cannot work out.
   */
  digestKeysFor(successor: Vault): string {
    const keys = [...this.#formerDigestKeys, this.#digestKey].map((key) => key.toString("hex"));
    return successor.encrypt(keys, DIGEST_KEYS);
  }

  /** @param digestKeys From `digestKeysFor`. */
  succeed(digestKeys: string): void {
    this.#formerDigestKeys = this.decrypt<string[]>(digestKeys, DIGEST_KEYS).map((key) => Buffer.from(key, "hex"));
    this.#label = `${VERSION}:${this.salt.slice(0, 8)}:`;
  }

  /** @param owner Decrypting takes the same one, so a value cannot be moved to another tenant's row. */
  encrypt(value: unknown, owner: string): string {
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.#cipherKey, iv).setAAD(Buffer.from(owner));
    const body = Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]);
    return `${this.#label}${Buffer.concat([iv, cipher.getAuthTag(), body]).toString("base64")}`;
  }

  decrypt<T>(encrypted: string, owner: string): T {
    if (!encrypted.startsWith(`${VERSION}:`)) throw new Error(`What is stored for ${owner} is from a later release.`);
    const bytes = Buffer.from(encrypted.slice(encrypted.lastIndexOf(":") + 1), "base64");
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
    return keyedDigest(value, [...this.#formerDigestKeys, this.#digestKey]);
  }

  /** Keys for `keyedDigest`, for a process that is not given the vault. */
  digestKeys(purpose: string): string[] {
    return [...this.#formerDigestKeys, this.#digestKey].map((key) => keyedDigest(purpose, [key]));
  }

  /** What a digest of its predecessor's is now. @param purpose For one that was made with `digestKeys`. */
  carryOver(digest: string, purpose?: string): string {
    return hmac(digest, purpose === undefined ? this.#digestKey : keyedDigest(purpose, [this.#digestKey]));
  }
}
