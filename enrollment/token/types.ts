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
