import { type KeyObject, createHash, createPrivateKey, createPublicKey } from "node:crypto";

export interface KeyPair {
  /** One line of authorized_keys. */
  publicKey: string;
  /** In OpenSSH's own file format, the only one in which every client reads an ed25519 key. */
  privateKey: string;
}

const PKCS8_ED25519_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");
const KEY_TYPE = "ssh-ed25519";
const COMMENT = "hiveforge";

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** SSH's wire format: each value after its length in four bytes (RFC 4251). */
export function fields(...values: (Buffer | string)[]): Buffer {
  return Buffer.concat(values.flatMap((value) => [uint32(Buffer.byteLength(value)), Buffer.from(value)]));
}

/** A 32-byte seed, in base64. The password is long and random, so it needs no stretching. */
export function seedFromPassword(password: string): string {
  return createHash("sha256").update(password).digest("base64");
}

export function ed25519FromSeed(seed: Buffer): KeyObject {
  return createPrivateKey({ key: Buffer.concat([PKCS8_ED25519_PREFIX, seed]), format: "der", type: "pkcs8" });
}

/** The same 32 bytes always give the same text, so the key can be derived anew on every run instead of stored. */
export function keyPairFromSeed(seed: Buffer): KeyPair {
  const point = createPublicKey(ed25519FromSeed(seed)).export({ format: "der", type: "spki" }).subarray(-32);
  const publicBlob = fields(KEY_TYPE, point);
  // The two equal check numbers only serve to detect a wrong passphrase, and there is none.
  const body = Buffer.concat([uint32(0), uint32(0), fields(KEY_TYPE, point, Buffer.concat([seed, point]), COMMENT)]);
  const padding = Buffer.from([1, 2, 3, 4, 5, 6, 7].slice(0, (8 - (body.length % 8)) % 8));
  const file = Buffer.concat([
    Buffer.from("openssh-key-v1\0"),
    fields("none", "none", ""),
    uint32(1),
    fields(publicBlob, Buffer.concat([body, padding])),
  ]);
  const lines = file.toString("base64").match(/.{1,70}/g) ?? [];
  return {
    publicKey: `${KEY_TYPE} ${publicBlob.toString("base64")} ${COMMENT}`,
    privateKey: ["-----BEGIN OPENSSH PRIVATE KEY-----", ...lines, "-----END OPENSSH PRIVATE KEY-----", ""].join("\n"),
  };
}
