import "reflect-metadata";
import * as x509 from "@peculiar/x509";
import { KeyObject, X509Certificate, createPrivateKey, webcrypto } from "node:crypto";
import { Secret } from "../../core/secret";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 86_400_000;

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
    // A machine's clock is often wrong at its first boot.
    notBefore: new Date(Date.now() - DAY_MS),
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
    certificate: new X509Certificate(Buffer.from(made.rawData)).toString(),
    key: new Secret(KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString()),
  };
}

/**
 * The next CA's key, certified by the one before it, in PEM. With it a member that pins the old CA can check the new one.
 * The two have one name, which makes this certificate self-issued, so the CA's path length of 0 allows it (RFC 5280, 4.2.1.9).
 */
export async function crossCertificate(next: string, before: { certificate: string; key: string }): Promise<string> {
  const [subject, issuer] = [new x509.X509Certificate(next), new x509.X509Certificate(before.certificate)];
  const pkcs8 = createPrivateKey(before.key).export({ type: "pkcs8", format: "der" });
  const made = await x509.X509CertificateGenerator.create({
    subject: subject.subjectName,
    issuer: issuer.subjectName,
    notBefore: issuer.notBefore,
    notAfter: issuer.notAfter,
    publicKey: subject.publicKey,
    signingKey: await webcrypto.subtle.importKey("pkcs8", pkcs8, ALGORITHM, false, ["sign"]),
    signingAlgorithm: ALGORITHM,
    extensions: [...subject.extensions, await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey)],
  });
  return new X509Certificate(Buffer.from(made.rawData)).toString();
}
