import { withoutUndefined } from "../core/data";
import { LETS_ENCRYPT } from "./certificates";
import type { Reader } from "./reader";
import { TLS } from "./schema";
import type { TlsSpec } from "./types";

export function readTls(input: unknown, reader: Reader): Partial<TlsSpec> {
  const tls = reader.section(TLS, input, "tls");

  const hasToken = tls.has("cloudflareToken") || Boolean(reader.env.CF_API_TOKEN?.trim());
  const wildcard = tls.values.wildcard ?? hasToken;
  let token: string | undefined;
  if (wildcard) {
    token = tls.has("cloudflareToken")
      ? tls.values.cloudflareToken
      : reader.readVariable(TLS.cloudflareToken, "CF_API_TOKEN", "tls.cloudflareToken");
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
    ...tls.values,
    wildcard,
    cloudflareToken: token,
    acmeDirectory: tls.has("acmeDirectory")
      ? tls.values.acmeDirectory
      : (reader.readVariable(TLS.acmeDirectory, "HIVEFORGE_ACME_DIRECTORY", "tls.acmeDirectory") ??
        LETS_ENCRYPT.production),
    trustedCa: tls.has("trustedCa")
      ? tls.values.trustedCa
      : reader.readVariable(TLS.trustedCa, "HIVEFORGE_TRUSTED_CA", "tls.trustedCa"),
  });
}
