import type { Secret } from "../../core/secret";

/** Which key of which token. A YubiKey or a CAC differs from a software token by these alone. */
export interface TokenAddress {
  /** The path of the PKCS#11 module. */
  module: string;
  /** The id of the signing key and its certificate, in hex. */
  keyId: string;
  /** The id of the key that decrypts. A CAC keeps it apart from the one that signs. */
  encryptionKeyId: string;
  /** Picks one of several tokens that are plugged in. */
  serial?: string;
}

/** What a token shows without its PIN. None of it proves anything until the token signs. */
export interface TokenIdentity {
  serial: string;
  label: string;
  /** PEM, of an RSA key of at least 2048 bits. */
  certificate: string;
  encryptionCertificate: string;
}

/** A token whose PIN has been given. */
export interface Token extends TokenIdentity {
  /** Whether it is plugged in. It needs no PIN and no touch. @throws TokenBusyError if it stays busy. */
  present(): Promise<boolean>;
  /** RSASSA-PKCS1-v1_5 with SHA-256. Start `data` with a label that no other use shares. */
  sign(data: Uint8Array): Promise<Buffer>;
  /** Undoes `wrapFor`. */
  unwrap(wrapped: Uint8Array): Promise<Buffer>;
  /** For a program that drives the token itself, such as sbsign. The PIN must not reach a command line. */
  reference(): { module: string; uri: string; pin: Secret };
  /** Drops the PIN, so that the token signs and unwraps no more. */
  forget(): void;
}

export class TokenError extends Error {
  override name = "TokenError";
}

/** The token, or its reader, did not answer as it should. It may well be plugged in. */
export class TokenBusyError extends TokenError {
  override name = "TokenBusyError";

  constructor(errorText: string) {
    super(
      `The token is busy or cannot be read (${errorText}). ` +
        "Stop any program that holds it, such as gpg's with `gpgconf --kill scdaemon`, or plug it in again.",
    );
  }
}
