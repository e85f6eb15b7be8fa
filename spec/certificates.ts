import { X509Certificate } from "node:crypto";
import type { z } from "zod";
import { refuse } from "../core/data";
import { text } from "./fields";
import type { FileReader } from "./key";
import { holdsPrivateKey } from "./ssh-keys";

export const LETS_ENCRYPT = {
  production: "https://acme-v02.api.letsencrypt.org/directory",
  staging: "https://acme-staging-v02.api.letsencrypt.org/directory",
} as const;

export const ZEROSSL = "https://acme.zerossl.com/v2/DV90";

export const acmeDirectory = text.transform((value) => {
  const shorthand = value.toLowerCase();
  if (shorthand === "staging" || shorthand === "production") return LETS_ENCRYPT[shorthand];
  return directoryUrl(value, "\"staging\" for Let's Encrypt's staging service");
});

export const fallbackDirectory = text.transform((value) =>
  value.toLowerCase() === "zerossl" ? ZEROSSL : directoryUrl(value, '"zerossl"'),
);

function directoryUrl(value: string, otherwise: string): string {
  // Narrower than a URL may be, as it goes into a Caddyfile and a command line. It also keeps out user:password@.
  if (/^https:\/\/[\w.:[\]-]+(\/[\w./~%+=?&:-]*)?$/i.test(value) && URL.canParse(value)) return new URL(value).href;
  return refuse(`must be the https:// URL of an ACME directory, or ${otherwise}.`);
}

/** Some CAs show it in plain base64, and Caddy reads only base64url without padding. */
export const hmacKey = text.transform((value) => {
  const key = value
    .replace(/={1,2}$/, "")
    .replaceAll("+", "-")
    .replaceAll("/", "_");
  if (/^[\w-]{16,1024}$/.test(key) && key.length % 4 !== 1) return key;
  return refuse("must be the binding's HMAC key alone, in base64 as the CA shows it. Copy all of it again.");
});

/** PEM text, or the path of a file with it. */
export const certificates = (files: FileReader): z.ZodType<string> =>
  text.transform((value) =>
    /-----BEGIN|\n/.test(value) ? certificatesIn(value) : files.readFile(value, certificatesIn),
  );

/** The certificates of a PEM file, without whatever text lay between them. */
function certificatesIn(pem: string): string {
  if (holdsPrivateKey(pem)) refuse("holds a private key, which must stay with the CA. Give its certificate alone.");
  const blocks = pem.split("-----BEGIN CERTIFICATE-----").slice(1);
  if (blocks.length === 0) refuse('holds no certificate. Give PEM, which starts "-----BEGIN CERTIFICATE-----".');
  const parsed = blocks.map((block, index) => {
    try {
      return new X509Certificate(Buffer.from(block.split("-----END")[0] ?? "", "base64")).toString();
    } catch {
      return refuse(`certificate ${index + 1} is damaged or cut short. Copy it again.`);
    }
  });
  return parsed.join("");
}
