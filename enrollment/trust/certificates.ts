import { type KeyObject, X509Certificate, createHash } from "node:crypto";

/** The certificates in PEM text, in their order. */
export function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? [];
  return blocks.map((block) => new X509Certificate(block));
}

/** Whether `authority` issued the first certificate in `pem`, itself or through the cross-certificates that follow it. */
export function chainsTo(pem: string, authority: string): boolean {
  const { publicKey } = new X509Certificate(authority);
  const chain = certificatesIn(pem);
  for (const [index, certificate] of chain.entries()) {
    if (certificate.verify(publicKey)) return true;
    const issuer = chain[index + 1];
    if (!issuer?.ca || !certificate.verify(issuer.publicKey)) break;
  }
  return false;
}

/** `sha256//BASE64`, as curl's `--pinnedpubkey` takes it. */
export function pinOf(key: KeyObject): string {
  const spki = key.export({ type: "spki", format: "der" });
  return `sha256//${createHash("sha256").update(spki).digest("base64")}`;
}
