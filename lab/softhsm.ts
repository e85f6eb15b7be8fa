/* SoftHSM in the place of an admin's YubiKey or CAC. hiveforge drives it through PKCS#11, as it would those. */
import { X509Certificate } from "node:crypto";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runSync } from "../core/process";

export const SOFTHSM_MODULE = "/usr/lib/softhsm/libsofthsm2.so";
export const SOFTHSM_PACKAGES = ["softhsm2", "opensc", "openssl"];

export type ReaderSettings = Record<"SOFTHSM2_CONF" | "HIVEFORGE_PKCS11_MODULE", string>;

export interface TokenOptions {
  /** As `openssl req -newkey` takes it. @default "rsa:2048" */
  key?: string;
  /** Its keys, each with a certificate. @default ["01"] */
  ids?: string[];
  /** Shown in the place of its own certificates. */
  certificate?: string;
  /** The files of a CA that issues them. @default each signs itself */
  issuer?: { path: string; key: string };
}

/** Makes the folder `ports`. A process with these settings sees the tokens in it, and no others. */
export function softReader(ports: string): ReaderSettings {
  mkdirSync(ports);
  writeFileSync(`${ports}.conf`, `directories.tokendir = ${ports}\nlog.level = ERROR\n`);
  return { SOFTHSM2_CONF: `${ports}.conf`, HIVEFORGE_PKCS11_MODULE: SOFTHSM_MODULE };
}

/** Makes a token in a reader, working in `folder`. Returns its certificates, as PEM. */
export function makeSoftToken(
  folder: string,
  reader: ReaderSettings,
  { label, pin, key = "rsa:2048", ids = ["01"], certificate, issuer }: TokenOptions & { label: string; pin: string },
): string[] {
  const run = (...argv: string[]): string => runSync(argv, { cwd: folder, env: { ...process.env, ...reader } });
  run("softhsm2-util", "--init-token", "--free", "--label", label, "--pin", pin, "--so-pin", "12345678");
  return ids.map((id) => {
    const files = ["-keyout", "key", "-out", "crt", ...(issuer ? ["-CA", issuer.path, "-CAkey", issuer.key] : [])];
    run("openssl", "req", "-x509", "-newkey", key, "-nodes", ...files, "-days", "3650", "-subj", `/CN=${label}`);
    const shown = new X509Certificate(certificate ?? readFileSync(join(folder, "crt")));
    writeFileSync(join(folder, "der"), shown.raw);
    run("softhsm2-util", "--import", "key", "--token", label, "--label", label, "--id", id, "--pin", pin);
    run("pkcs11-tool", "--module", SOFTHSM_MODULE, "--write-object", "der", "--type", "cert", "--id", id);
    rmSync(join(folder, "key"));
    return shown.toString();
  });
}
