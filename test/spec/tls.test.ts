import { describe, expect, it } from "vitest";
import { noticesOf } from "../../spec/notices";
import { CA, parse, PRIVATE_KEY, problems, write } from "./helpers";

const OTHER = "https://other.test/dir";
const BINDING = { keyId: "id", hmacKey: "k".repeat(43) };

describe("tls", () => {
  const env = {
    CF_API_TOKEN: "from-env",
    HIVEFORGE_ACME_DIRECTORY: "https://ca.test:14000/dir",
    HIVEFORGE_TRUSTED_CA: write("ca.pem", `Our CA\r\n${CA.replaceAll("\n", "\r\n")}`),
  };

  it("warns that staging certificates fail the probes unless their roots are trusted", () => {
    const noticed = (tls: object) => noticesOf(parse({ tls })).join().includes("tls.trustedCa");
    const staging = { acmeDirectory: "staging" };
    expect([staging, { ...staging, trustedCa: CA }, {}].map(noticed)).toEqual([true, false, false]);
  });

  it("takes from the environment what the spec is silent on", () => {
    expect(parse({}, { env }).tls).toEqual({
      wildcard: true,
      cloudflareToken: "from-env",
      acmeDirectory: "https://ca.test:14000/dir",
      trustedCa: CA,
    });
    expect(
      parse({ tls: { cloudflareToken: "own", acmeDirectory: "Staging", trustedCa: CA + CA } }, { env }).tls,
    ).toEqual({
      wildcard: true,
      cloudflareToken: "own",
      acmeDirectory: "https://acme-staging-v02.api.letsencrypt.org/directory",
      trustedCa: CA + CA,
    });
  });

  it("treats an empty variable as unset", () => {
    expect(parse({}, { env: { CF_API_TOKEN: "", HIVEFORGE_TRUSTED_CA: " " } })).toEqual(parse());
  });

  it("drops the token when the wildcard is off", () => {
    expect(parse({ tls: { wildcard: false, cloudflareToken: "own" } }, { env }).tls).not.toHaveProperty(
      "cloudflareToken",
    );
  });

  it("refuses the token that manages DNS, unless it goes unused", () => {
    const shared = { env: { CF_API_TOKEN: "t0ken", CLOUDFLARE_API_TOKEN: "t0ken" } };
    expect(problems({}, shared)).toEqual([expect.stringMatching(/^tls.cloudflareToken: \$CF_API_TOKEN is the same/)]);
    expect(problems({ tls: { cloudflareToken: "t0ken" } }, shared)).toEqual([expect.stringMatching(/separate token/)]);
    expect(problems({ tls: { wildcard: false } }, shared)).toEqual([]);
  });

  it("takes a binding as the CA shows it, and knows that ZeroSSL needs one", () => {
    const fallback = { acme_directory: "ZeroSSL", key_id: " id ", hmac_key: "ab+/abcdabcdabcdabc=\r\n" };
    expect(parse({ tls: { fallback } }).tls.fallback).toEqual({
      acmeDirectory: "https://acme.zerossl.com/v2/DV90",
      keyId: "id",
      hmacKey: "ab-_abcdabcdabcdabc",
    });
    expect(problems({ tls: { fallback: { acmeDirectory: "zerossl" } } })).toHaveLength(2);
    expect(problems({ tls: { fallback: { acmeDirectory: OTHER } } })).toEqual([]);
  });

  it.each([
    [/^servers\[0\].openPorts: has 50-60\/udp/, { servers: [{ openPorts: ["50-60/udp"] }] }],
    [/^servers\[0\].label: is a DNS name/, { servers: [{ label: "acme-ns" }] }],
    [/host port 53 /, { app: { port: 80, compose: { services: { web: { image: "web", ports: ["53:53/udp"] } } } } }],
  ])("keeps the port and the name that a wildcard takes only without a token: %s", (problem, keys) => {
    expect(problems({ ...keys, tls: { wildcard: true } })).toEqual([expect.stringMatching(problem)]);
    expect(problems({ ...keys, tls: { cloudflareToken: "own" } })).toEqual([]);
  });

  it.each([
    [/^tls.fallback.acmeDirectory: is required/, { fallback: BINDING }],
    [
      /^tls.fallback.acmeDirectory: is the first CA's too/,
      { acmeDirectory: OTHER, fallback: { acmeDirectory: OTHER } },
    ],
    [/^tls.fallback.hmacKey: is required/, { fallback: { acmeDirectory: OTHER, keyId: "id" } }],
    [/^tls.fallback.keyId: must be/, { fallback: { ...BINDING, acmeDirectory: OTHER, keyId: "{$HOME}" } }],
    [/^tls.fallback.hmacKey: must be/, { fallback: { ...BINDING, acmeDirectory: OTHER, hmacKey: "k".repeat(41) } }],
    [/^tls.acmeDirectory: /, { acmeDirectory: "http://ca.test/dir" }],
    [/^tls.acmeDirectory: /, { acmeDirectory: "https://ca.test/{$HOME}" }],
    [/^tls.trustedCa: certificate 2 is damaged/, { trustedCa: CA + CA.slice(0, 200) }],
    [/^tls.trustedCa: holds a private key/, { trustedCa: CA + PRIVATE_KEY }],
    [/^tls.trustedCa: .*notes.txt: holds no certificate/, { trustedCa: write("notes.txt", "hello") }],
  ])("is refused with %s", (problem, tls) => {
    expect(problems({ tls })).toEqual([expect.stringMatching(problem)]);
  });
});
