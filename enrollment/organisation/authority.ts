import "reflect-metadata";
import * as x509 from "@peculiar/x509";
import { KeyObject, X509Certificate, createPrivateKey, webcrypto } from "node:crypto";
import { Secret } from "../../core/secret";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 86_400_000;

/** A machine's clock is often wrong at its first boot. */
export const backdated = (): Date => new Date(Date.now() - DAY_MS);

const pemOf = ({ rawData }: x509.X509Certificate): string => new X509Certificate(Buffer.from(rawData)).toString();

export interface Authority {
  /** PEM, ECDSA P-256, self-signed. */
  certificate: string;
  /** PKCS#8 PEM. */
  key: Secret;
}

export async function createAuthority(organisation: string): Promise<Authority> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const made = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ O: [organisation] }, { CN: ["hiveforge enrollment CA"] }],
    notBefore: backdated(),
    notAfter: new Date(Date.now() + 20 * 365 * DAY_MS),
    signingAlgorithm: ALGORITHM,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(
        x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign | x509.KeyUsageFlags.digitalSignature,
        true,
      ),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return {
    certificate: pemOf(made),
    key: new Secret(KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString()),
  };
}

/** Signs a certificate, and gives it in PEM. It lasts as long as the CA's own, and by default from as early. */
export type Certify = (
  fields: Pick<x509.X509CertificateCreateWithKeyParams, "subject" | "publicKey" | "notBefore">,
  extensions: readonly x509.Extension[],
) => Promise<string>;

export async function certifierOf({ certificate, key }: { certificate: string; key: string }): Promise<Certify> {
  const { subjectName: issuer, notBefore, notAfter, publicKey } = new x509.X509Certificate(certificate);
  const pkcs8 = createPrivateKey(key).export({ type: "pkcs8", format: "der" });
  const signingKey = await webcrypto.subtle.importKey("pkcs8", pkcs8, ALGORITHM, false, ["sign"]);
  const keyIdentifier = await x509.AuthorityKeyIdentifierExtension.create(publicKey);
  // Nothing can renew a certificate while the window is shut. A node is cut off by the member list instead.
  const common = { issuer, notBefore, notAfter, signingKey, signingAlgorithm: ALGORITHM };
  return async (fields, own) =>
    pemOf(await x509.X509CertificateGenerator.create({ ...common, ...fields, extensions: [...own, keyIdentifier] }));
}

/**
 * The next CA's key, certified by the one before it, in PEM. With it a member that pins the old CA can check the new one.
 * The two have one name, which makes this certificate self-issued, so the CA's path length of 0 allows it (RFC 5280, 4.2.1.9).
 */
export async function crossCertificate(next: string, before: { certificate: string; key: string }): Promise<string> {
  const { subjectName: subject, publicKey, extensions } = new x509.X509Certificate(next);
  return (await certifierOf(before))({ subject, publicKey }, extensions);
}
