/*
 * Puts the engine's files under another passphrase. Only salts and ciphertexts are replaced, in the text, so whatever
 * else a file holds stays as it is: large numbers, comments, or the part of a checkpoint that a full disk left.
 */
import { gunzipSync, gzipSync } from "node:zlib";
import { unlessThrows } from "../../core/errors";
import { decrypt, encrypt, keyOf } from "./cipher";

const CIPHERTEXT = "v1:[A-Za-z0-9+/]{16}:[A-Za-z0-9+/=]+";
const SALT = `v1:[A-Za-z0-9+/=]+:${CIPHERTEXT}`;

/** Each pattern has two groups: what stands before the value, and the value. */
interface Format {
  salt: RegExp;
  secret: RegExp;
}

/** A checkpoint, or an entry of a stack's history, which holds the config of that update and no salt. */
export const STATE: Format = {
  salt: new RegExp(`("type":\\s*"passphrase",\\s*"state":\\s*\\{\\s*"salt":\\s*")(${SALT})`),
  secret: new RegExp(`("(?:ciphertext|secure)":\\s*")(${CIPHERTEXT})`, "g"),
};

/** `Pulumi.STACK.yaml`, which may also be written as JSON. */
export const CONFIG: Format = {
  salt: new RegExp(`(^[^#\\n]*?["']?encryptionsalt["']?:\\s*["']?)(${SALT})`, "m"),
  secret: new RegExp(`(\\bsecure["']?:\\s*(?:[|>]-?\\s+)?["']?)(${CIPHERTEXT})`, "g"),
};

const isGzip = (bytes: Buffer): boolean => bytes[0] === 0x1f && bytes[1] === 0x8b;

/** One file of the engine's. */
export class EncryptedFile {
  /** Latin-1 gives every byte back as it was. */
  private readonly text: string;
  readonly salt: string | undefined;

  constructor(
    private readonly bytes: Buffer,
    private readonly format: Format,
  ) {
    this.text = (isGzip(bytes) ? (unlessThrows(() => gunzipSync(bytes)) ?? bytes) : bytes).toString("latin1");
    this.salt = format.salt.exec(this.text)?.[2];
  }

  get hasSecrets(): boolean {
    return this.text.search(this.format.secret) >= 0;
  }

  toString(): string {
    return Buffer.from(this.text, "latin1").toString();
  }

  /** Undefined if nothing would change. A secret that none of the keys opens is left as it is. */
  reencrypted(oldKeys: readonly Buffer[], { salt, key }: { salt: string; key: Buffer }): Buffer | undefined {
    const replaceSecret = (whole: string, before: string, ciphertext: string): string => {
      for (const old of oldKeys) {
        const plaintext = unlessThrows(() => decrypt(ciphertext, old));
        if (plaintext) return before + encrypt(plaintext, key);
      }
      return whole;
    };
    const text = this.text.replace(this.format.secret, replaceSecret).replace(this.format.salt, `$1${salt}`);
    if (text === this.text) return undefined;
    const bytes = Buffer.from(text, "latin1");
    return isGzip(this.bytes) ? gzipSync(bytes) : bytes;
  }
}

/** Takes files from any of the former passphrases to the present salt and its key. */
export class Reencrypter {
  constructor(
    private readonly former: readonly string[],
    private readonly present: { salt: string; key: Buffer },
  ) {}

  /** Undefined for a salt that no former passphrase opens. */
  async formerKey(salt: string | undefined): Promise<Buffer | undefined> {
    return salt === undefined || salt === this.present.salt ? undefined : keyOf(salt, ...this.former);
  }

  /**
   * The file's new bytes, or undefined if it stays as it is.
   * @param salts Those that a file without a salt of its own may be encrypted under.
   */
  async convert(file: EncryptedFile, salts: Iterable<string> = []): Promise<Buffer | undefined> {
    const found = await Promise.all((file.salt ? [file.salt] : [...salts]).map((salt) => this.formerKey(salt)));
    const keys = found.filter((key) => key !== undefined);
    return keys.length > 0 ? file.reencrypted(keys, this.present) : undefined;
  }
}
