import { X509Certificate, constants, createPublicKey, publicEncrypt, verify } from "node:crypto";
import { sha256Hex } from "../../core/digest";
import { unlessThrows } from "../../core/errors";

const MIN_RSA_BITS = 2048;

/** The SHA-256 of a certificate's DER form, in lower-case hex. */
export function fingerprintOf(certificate: string): string {
  return sha256Hex(new X509Certificate(certificate).raw);
}

/** Whether the key of `certificate` made `signature`, as `Token.sign` does. */
export function isSignedBy(certificate: string, data: Uint8Array, signature: Uint8Array): boolean {
  // It throws for a key of a kind that cannot sign in this way.
  return unlessThrows(() => verify("sha256", data, createPublicKey(certificate), signature)) ?? false;
}

/** Encrypts a short secret to a token. OAEP has SHA-1 here, which is sound for it and all that some modules offer. */
export function wrapFor(certificate: string, secret: Uint8Array): Buffer {
  const key = new X509Certificate(certificate).publicKey;
  return publicEncrypt({ key, padding: constants.RSA_PKCS1_OAEP_PADDING, oaepHash: "sha1" }, secret);
}

/** Of an RSA key, and 0 for any other. */
export function bitsOf(certificate: string): number {
  return new X509Certificate(certificate).publicKey.asymmetricKeyDetails?.modulusLength ?? 0;
}

/** Why a certificate cannot be an admin's, if it cannot. */
export function whyUnfit(certificate: string): string | undefined {
  const [type, bits] = [new X509Certificate(certificate).publicKey.asymmetricKeyType, bitsOf(certificate)];
  if (type === "rsa" && bits >= MIN_RSA_BITS) return undefined;
  return `its key is ${type === "rsa" ? `RSA-${bits}` : type?.toUpperCase()}, and an admin needs RSA-${MIN_RSA_BITS} or longer`;
}
