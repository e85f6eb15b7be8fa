/* The engine's encryption under a passphrase: PBKDF2 and AES-256-GCM. */
import { createCipheriv, createDecipheriv, pbkdf2, randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { sha256Hex } from "../../core/digest";
import { unlessThrows } from "../../core/errors";

const ROUNDS = 1_000_000;
const [SALT_BYTES, NONCE_BYTES, TAG_BYTES] = [8, 12, 16];
/** A salt is `v1:BYTES:CIPHERTEXT`. Its ciphertext is of this word, by which a wrong passphrase is known. */
const KNOWN_WORD = "pulumi";

const stretched = new Map<string, Promise<Buffer>>();

/** Makes `v1:NONCE:TEXT`, with the tag at the end of the text. */
export function encrypt(plaintext: Buffer | string, key: Buffer): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv("aes-256-gcm", key, nonce);
  const bytes = Buffer.concat([cipher.update(plaintext), cipher.final(), cipher.getAuthTag()]);
  return `v1:${nonce.toString("base64")}:${bytes.toString("base64")}`;
}

/** Throws on a wrong key. */
export function decrypt(ciphertext: string, key: Buffer): Buffer {
  const [version, nonce = "", text = ""] = ciphertext.split(":");
  if (version !== "v1") throw new Error("This secret is in an unknown format.");
  const bytes = Buffer.from(text, "base64");
  const cipher = createDecipheriv("aes-256-gcm", key, Buffer.from(nonce, "base64"), { authTagLength: TAG_BYTES });
  cipher.setAuthTag(bytes.subarray(-TAG_BYTES));
  return Buffer.concat([cipher.update(bytes.subarray(0, -TAG_BYTES)), cipher.final()]);
}

/** It takes half a second, off the main thread, and once in a process for each passphrase and salt. */
export function stretch(passphrase: string, salt: string): Promise<Buffer> {
  const bytes = salt.split(":")[1] ?? "";
  const id = `${bytes} ${sha256Hex(passphrase)}`;
  const key = stretched.get(id) ?? promisify(pbkdf2)(passphrase, Buffer.from(bytes, "base64"), ROUNDS, 32, "sha256");
  stretched.set(id, key);
  return key;
}

export function isKeyOf(salt: string, key: Buffer): boolean {
  return unlessThrows(() => decrypt(salt.split(":").slice(2).join(":"), key))?.toString() === KNOWN_WORD;
}

/** The key of the first of these passphrases that the salt was made with, if one is. */
export async function keyOf(salt: string, ...passphrases: string[]): Promise<Buffer | undefined> {
  for (const passphrase of passphrases) {
    const key = await stretch(passphrase, salt);
    if (isKeyOf(salt, key)) return key;
  }
  return undefined;
}

export async function newSalt(passphrase: string): Promise<{ salt: string; key: Buffer }> {
  const start = `v1:${randomBytes(SALT_BYTES).toString("base64")}`;
  const key = await stretch(passphrase, start);
  return { salt: `${start}:${encrypt(KNOWN_WORD, key)}`, key };
}
