import { withoutUndefined } from "../core/data";
import { LETS_ENCRYPT, ZEROSSL } from "./certificates";
import type { Reader } from "./reader";
import { FALLBACK, TLS } from "./schema";
import type { TlsSpec } from "./types";

export function readTls(input: unknown, reader: Reader): Partial<TlsSpec> {
  const tls = reader.section(TLS, input, "tls");
  const givenOr = (key: "cloudflareToken" | "acmeDirectory" | "trustedCa", variable: string): string | undefined =>
    tls.has(key) ? tls.values[key] : reader.readVariable(TLS[key], variable, `tls.${key}`);

  const hasToken = tls.has("cloudflareToken") || Boolean(reader.env.CF_API_TOKEN?.trim());
  const wildcard = tls.values.wildcard ?? hasToken;
  const token = wildcard ? givenOr("cloudflareToken", "CF_API_TOKEN") : undefined;
  if (token && token === reader.env.CLOUDFLARE_API_TOKEN?.trim()) {
    tls.report(
      "cloudflareToken",
      `${tls.has("cloudflareToken") ? "is" : "$CF_API_TOKEN is"} the same as $CLOUDFLARE_API_TOKEN, which manages DNS ` +
        "and must not be stored on a server. Leave it out and set tls.wildcard to true, or make a separate token.",
    );
  }

  const acmeDirectory = givenOr("acmeDirectory", "HIVEFORGE_ACME_DIRECTORY") ?? LETS_ENCRYPT.production;
  return withoutUndefined({
    ...tls.values,
    wildcard,
    cloudflareToken: token,
    acmeDirectory,
    trustedCa: givenOr("trustedCa", "HIVEFORGE_TRUSTED_CA"),
    fallback: tls.has("fallback") ? readFallback(tls.values.fallback, acmeDirectory, reader) : undefined,
  });
}

function readFallback(input: unknown, first: string, reader: Reader): TlsSpec["fallback"] {
  const fallback = reader.section(FALLBACK, input, "tls.fallback");
  const { acmeDirectory, ...binding } = fallback.values;
  if (acmeDirectory === first) fallback.report("acmeDirectory", "is the first CA's too. Name another CA.");
  if (acmeDirectory === ZEROSSL || fallback.has("keyId") || fallback.has("hmacKey")) {
    const advice = "An external account binding has a keyId and an hmacKey. The CA's dashboard gives both.";
    for (const key of ["keyId", "hmacKey"] as const) fallback.require(key, advice);
  }
  return acmeDirectory === undefined ? undefined : { acmeDirectory, ...withoutUndefined(binding) };
}
