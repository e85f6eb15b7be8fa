/**
 * Pulumi hands a program its whole config in one environment variable, and Linux starts no program with one over
 * 128 KiB. So the library hands a larger value over in an encrypted file, and the config holds its path and key.
 */
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";

/** What is left is for the config's other keys. */
const LARGEST_IN_CONFIG = 120_000;
const CIPHER = "aes-256-gcm";

export type ConfigFile = Record<"path" | "key" | "iv" | "tag", string>;

export function fitsInConfig(value: object): boolean {
  // The engine writes these characters as escapes, and the language host writes the result as a JSON string.
  const escaped = JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, "\\u0000");
  return Buffer.byteLength(JSON.stringify(escaped)) <= LARGEST_IN_CONFIG;
}

/** What it answers is a secret. */
export function writeLargeConfig(path: string, value: object): ConfigFile {
  const [key, iv] = [randomBytes(32), randomBytes(12)];
  const cipher = createCipheriv(CIPHER, key, iv);
  writeFileSync(path, Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]), { mode: 0o600 });
  return { path, key: key.toString("hex"), iv: iv.toString("hex"), tag: cipher.getAuthTag().toString("hex") };
}

export function readLargeConfig<Value>({ path, key, iv, tag }: ConfigFile): Value {
  const decipher = createDecipheriv(CIPHER, Buffer.from(key, "hex"), Buffer.from(iv, "hex"));
  decipher.setAuthTag(Buffer.from(tag, "hex"));
  return JSON.parse(Buffer.concat([decipher.update(readFileSync(path)), decipher.final()]).toString()) as Value;
}
