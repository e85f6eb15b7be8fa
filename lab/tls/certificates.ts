import { join } from "node:path";
import { run } from "../../core/process";
import { ACME_HOST, CLOUDFLARE_HOST, REGISTRY_HOSTS } from "../network/addresses";

/** Paths of PEM files. */
export interface Listener {
  authority: string;
  certificate: string;
  key: string;
}

/** Where `makeListener` leaves the certificate of its CA. */
export const authorityIn = (folder: string): string => join(folder, "authority.pem");

/** A certificate for the lab's own HTTPS listeners, from a CA that is made for this run and trusted only inside it. */
export async function makeListener(folder: string): Promise<Listener> {
  const issue = (name: string, subject: string, extensions: string[], signer: string[] = []): Promise<string> =>
    run(
      [
        ...["openssl", "req", "-config", "/dev/null", "-x509", "-days", "365", "-subj", `/CN=${subject}`, ...signer],
        ...["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"],
        ...["-keyout", `${name}.key`, "-out", `${name}.pem`],
        ...["subjectKeyIdentifier=hash", ...extensions].flatMap((extension) => ["-addext", extension]),
      ],
      { cwd: folder },
    );
  await issue("authority", "hiveforge lab", ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"]);
  await issue(
    "listener",
    ACME_HOST,
    [
      `subjectAltName=${[ACME_HOST, CLOUDFLARE_HOST, ...REGISTRY_HOSTS].map((name) => `DNS:${name}`).join()}`,
      "extendedKeyUsage=serverAuth",
      "authorityKeyIdentifier=keyid",
    ],
    ["-CA", "authority.pem", "-CAkey", "authority.key"],
  );
  return {
    authority: authorityIn(folder),
    certificate: join(folder, "listener.pem"),
    key: join(folder, "listener.key"),
  };
}
