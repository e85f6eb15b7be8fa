import { X509Certificate } from "node:crypto";
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { InputError, unlessThrows } from "../../core/errors";
import type { Environment } from "../../core/home";
import { readText, resolvePath } from "../../core/text";
import { type Admin, MAX_STORES, NAME, type Storage } from "../organisation/record";
import { isBucket, parseBucket } from "../shards/s3";

export function checkName(name: string, setting: string): string {
  if (NAME.test(name)) return name;
  throw InputError.at(
    setting,
    `${JSON.stringify(name)} will not do. Use up to 63 small letters and digits, with ".", "_" or "-" between them.`,
  );
}

/** @param needed By default a majority. */
export function storageFrom(
  env: Environment,
  given: readonly string[],
  needed = Math.floor(given.length / 2) + 1,
): Storage {
  if (given.length < 1 || given.length > MAX_STORES)
    throw InputError.at("--store", `give it 1 to ${MAX_STORES} times.`);
  if (needed < 1 || needed > given.length) {
    throw InputError.at("--needed", `must be from 1 to ${given.length}, the number of stores.`);
  }
  const places = new Set<string>();
  const stores = given.map((text) => {
    const { address, place } = storeFrom(env, text.trim());
    if (places.has(place)) throw InputError.at("--store", `${address} is given twice. Each shard needs its own store.`);
    places.add(place);
    return address;
  });
  return { needed, stores };
}

function storeFrom(env: Environment, text: string): { address: string; place: string } {
  if (isBucket(text)) {
    const { url, prefix } = parseBucket(text);
    return { address: text, place: `${url}/${prefix}` };
  }
  if (text === "" || /^[a-z][a-z\d+.-]+:\/\//i.test(text)) {
    throw InputError.at("--store", "give a folder, or a bucket as s3:https://HOST/BUCKET.");
  }
  const address = resolvePath(text, process.cwd(), env);
  return { address, place: existsSync(address) ? realpathSync(address) : address };
}

/** The certificates in a PEM file, or the one in a DER file, each as PEM. */
export function readCertificates(path: string): [string, ...string[]] {
  const stats = statSync(path, { throwIfNoEntry: false });
  const small = stats?.isFile() && stats.size < 2 ** 16 ? readFileSync(path) : undefined;
  // DER opens a sequence, with a length of two bytes.
  const blocks = small?.[0] === 0x30 && small[1] === 0x82 ? [small] : pemBlocks(readText(path));
  const [first, ...rest] = unlessThrows(() => blocks.map((block) => new X509Certificate(block).toString())) ?? [];
  if (first) return [first, ...rest];
  throw InputError.at(path, "holds no certificate, or a damaged one. Give X.509 in PEM or DER.");
}

export function pemBlocks(text: string): Buffer[] {
  const blocks = text.matchAll(/-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----/g);
  return [...blocks].map(([, body = ""]) => Buffer.from(body.replace(/[^\w+/]/g, ""), "base64"));
}

/** A token's certificate, and that of its encryption key if it has another. */
export function readTokenCertificates(path: string): Pick<Admin, "certificate" | "encryptionCertificate"> {
  const [certificate, encryptionCertificate = certificate, more] = readCertificates(path);
  const issued = (issuer: string, subject: string): boolean =>
    new X509Certificate(subject).verify(new X509Certificate(issuer).publicKey);
  // A chain includes its CA's certificate. The CA's holder must not become an admin or be able to unwrap the key.
  const isChain =
    encryptionCertificate !== certificate &&
    (issued(encryptionCertificate, certificate) || issued(certificate, encryptionCertificate));
  if (!more && !isChain) return { certificate, encryptionCertificate };
  throw InputError.at(
    path,
    "holds a chain. Give the token's own certificates, as `hiveforge-admin certificate` prints them.",
  );
}
