import { withoutUndefined } from "../core/data";
import { LETS_ENCRYPT } from "./certificates";
import type { Reader } from "./reader";
import { TLS } from "./schema";
import type { TlsSpec } from "./types";

export function readTls(input: unknown, reader: Reader): Partial<TlsSpec> {
  const tls = reader.section(TLS, input, "tls");
  const givenOr = (key: "cloudflareToken" | "acmeDirectory" | "trustedCa", variable: string): string | undefined =>
    tls.has(key) ? tls.values[key] : reader.readVariable(TLS[key], variable, `tls.${key}`);

  const hasToken = tls.has("cloudflareToken") || Boolean(reader.env.CF_API_TOKEN?.trim());
  const wildcard = tls.values.wildcard ?? hasToken;
  const token = wildcard ? givenOr("cloudflareToken", "CF_API_TOKEN") : undefined;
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
    ...tls.values,
    wildcard,
    cloudflareToken: token,
    acmeDirectory: givenOr("acmeDirectory", "HIVEFORGE_ACME_DIRECTORY") ?? LETS_ENCRYPT.production,
    trustedCa: givenOr("trustedCa", "HIVEFORGE_TRUSTED_CA"),
  });
}
