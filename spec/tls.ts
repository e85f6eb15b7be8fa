import { X509Certificate } from "node:crypto";
import { refuse, withoutUndefined } from "../core/data";
import { boolean, matching, text } from "./fields";
import { holdsPrivateKey } from "./keys";
import { type Keys, maskable, type Reader } from "./reader";
import type { TlsSpec } from "./types";

export const LETS_ENCRYPT = {
  production: "https://acme-v02.api.letsencrypt.org/directory",
  staging: "https://acme-staging-v02.api.letsencrypt.org/directory",
} as const;

const acmeDirectory = text.transform((value) => {
  const shorthand = value.toLowerCase();
  if (shorthand === "staging" || shorthand === "production") return LETS_ENCRYPT[shorthand];
  // Narrower than a URL may be, as it goes into a Caddyfile and a command line. It also keeps out user:password@.
  if (/^https:\/\/[\w.:[\]-]+(\/[\w./~%+=?&:-]*)?$/i.test(value) && URL.canParse(value)) return new URL(value).href;
  return refuse("must be the https:// URL of an ACME directory, or \"staging\" for Let's Encrypt's staging service.");
});

const cloudflareToken = maskable(
  matching(text, /^[\w-]{1,256}$/, 'a Cloudflare API token alone: letters, digits, "_" and "-"'),
);

export function tlsKeys(reader: Reader): Keys<TlsSpec> {
  const trustedCa = text.transform((value) =>
    /-----BEGIN|\n/.test(value) ? certificatesIn(value) : reader.readFile(value, certificatesIn),
  );
  return { wildcard: boolean, cloudflareToken, acmeDirectory, trustedCa };
}

export function readTls(input: unknown, reader: Reader): Partial<TlsSpec> {
  const keys = tlsKeys(reader);
  const tls = reader.section(keys, input, "tls");

  const hasToken = tls.has("cloudflareToken") || Boolean(reader.env.CF_API_TOKEN?.trim());
  const wildcard = tls.values.wildcard ?? hasToken;
  let token: string | undefined;
  if (wildcard) {
    token = tls.has("cloudflareToken")
      ? tls.values.cloudflareToken
      : reader.readVariable(cloudflareToken, "CF_API_TOKEN", "tls.cloudflareToken");
  }
  if (wildcard && !hasToken) {
    tls.report("wildcard", "needs a Cloudflare token for DNS-01. Set tls.cloudflareToken or $CF_API_TOKEN.");
  }
  if (token && token === reader.env.CLOUDFLARE_API_TOKEN?.trim()) {
    tls.report(
      "cloudflareToken",
      `${tls.has("cloudflareToken") ? "is" : "$CF_API_TOKEN is"} the same as $CLOUDFLARE_API_TOKEN, which manages DNS ` +
        "and must not be stored on a server. Make a separate token, or set tls.wildcard to false.",
    );
  }

  return withoutUndefined({
    wildcard,
    cloudflareToken: token,
    acmeDirectory: tls.has("acmeDirectory")
      ? tls.values.acmeDirectory
      : (reader.readVariable(acmeDirectory, "HIVEFORGE_ACME_DIRECTORY", "tls.acmeDirectory") ??
        LETS_ENCRYPT.production),
    trustedCa: tls.has("trustedCa")
      ? tls.values.trustedCa
      : reader.readVariable(keys.trustedCa, "HIVEFORGE_TRUSTED_CA", "tls.trustedCa"),
  });
}

/** The certificates of a PEM file, without whatever text lay between them. */
function certificatesIn(pem: string): string {
  if (holdsPrivateKey(pem)) refuse("holds a private key, which must stay with the CA. Give its certificate alone.");
  const blocks = pem.split("-----BEGIN CERTIFICATE-----").slice(1);
  if (blocks.length === 0) refuse('holds no certificate. Give PEM, which starts "-----BEGIN CERTIFICATE-----".');
  const certificates = blocks.map((block, index) => {
    try {
      return new X509Certificate(Buffer.from(block.split("-----END")[0] ?? "", "base64")).toString();
    } catch {
      return refuse(`certificate ${index + 1} is damaged or cut short. Copy it again.`);
    }
  });
  return certificates.join("");
}
