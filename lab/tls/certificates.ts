import { run } from "../../core/process";
import { ACME_HOST, CLOUDFLARE_HOST, FALLBACK_ACME_HOST, REGISTRY_HOSTS } from "../network/addresses";
import type { LabPaths } from "../paths";

type Files = LabPaths["listener"];

async function issue({ certificate, key }: Files, subject: string, extensions: string[], ca?: Files): Promise<void> {
  await run([
    ...["openssl", "req", "-config", "/dev/null", "-x509", "-days", "365", "-subj", `/CN=${subject}`],
    ...(ca ? ["-CA", ca.certificate, "-CAkey", ca.key] : []),
    ...["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key, "-out", certificate],
    ...["subjectKeyIdentifier=hash", ...extensions].flatMap((extension) => ["-addext", extension]),
  ]);
}

/** A certificate for the lab's own HTTPS listeners, from a CA that is made for this run and trusted only inside it. */
export async function makeCertificates({ authority, listener }: LabPaths): Promise<void> {
  await issue(authority, "hiveforge lab", ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"]);
  const names = [ACME_HOST, FALLBACK_ACME_HOST, CLOUDFLARE_HOST, ...REGISTRY_HOSTS].map((name) => `DNS:${name}`);
  const extensions = [`subjectAltName=${names.join()}`, "extendedKeyUsage=serverAuth", "authorityKeyIdentifier=keyid"];
  await issue(listener, ACME_HOST, extensions, authority);
}
