/* Looks for secrets as a reader of a backend would, who has its files and no passphrase. */
import { createHash, createPrivateKey, createPublicKey } from "node:crypto";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { scratch } from "./tenants";

const SEED_BYTES = 32;
const PKCS8_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

export function filesUnder(folder: string): Record<string, string> {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return Object.fromEntries(
    files.map(({ parentPath, name }) => {
      const bytes = readFileSync(join(parentPath, name));
      return [join(parentPath, name), (name.endsWith(".gz") ? gunzipSync(bytes) : bytes).toString("latin1")];
    }),
  );
}

/** The text itself, and what each run of base64, hex, or percent and JSON escapes in it stands for, three layers deep. */
function readings(text: string, depth = 3): Buffer[] {
  if (depth === 0) return [Buffer.from(text, "latin1")];
  const runs = (pattern: RegExp) => [...new Set(text.match(pattern))];
  const unescaped = text
    .replace(/(?:\\u00|%)([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)))
    .replace(/\\(["\\/])/g, "$1")
    .replace(/\\n/g, "");
  const decoded = [
    ...runs(/[\w+/-]{16,}/g).flatMap((run) => [0, 1, 2, 3].map((skip) => Buffer.from(run.slice(skip), "base64"))),
    ...runs(/[0-9a-f]{16,}/gi).flatMap((run) => [0, 1].map((skip) => Buffer.from(run.slice(skip), "hex"))),
  ];
  const deeper = [...(unescaped === text ? [] : [unescaped]), ...decoded.map((bytes) => bytes.toString("latin1"))];
  return [Buffer.from(text, "latin1"), ...deeper.flatMap((inner) => readings(inner, depth - 1))];
}

/** The names of the places that hold one of these values, in any encoding. */
export function placesHolding(values: (string | Buffer)[], places: Record<string, string>) {
  const needles = values.map((value) => Buffer.from(value));
  return Object.keys(places).filter((name) => {
    const haystack = Buffer.concat(readings(places[name]!));
    return needles.some((needle) => haystack.includes(needle));
  });
}

function publicPoint(seed: Buffer) {
  const key = createPrivateKey({ key: Buffer.concat([PKCS8_PREFIX, seed]), format: "der", type: "pkcs8" });
  return createPublicKey(key).export({ format: "der", type: "spki" }).subarray(-SEED_BYTES);
}

/** The strings from which this ed25519 key follows: as they are, decoded, or hashed. */
export function seedsOf(publicKey: string, places: Record<string, string>) {
  const point = Buffer.from(publicKey.split(" ")[1]!, "base64").subarray(-SEED_BYTES);
  const words = new Set(Object.values(places).flatMap((text) => text.match(/[\w+/-]{32,128}={0,2}/g) ?? []));
  return [...words].filter((word) => {
    const forms = [Buffer.from(word), Buffer.from(word, "base64"), Buffer.from(word, "hex")];
    const seeds = forms.flatMap((bytes) => [
      bytes.subarray(0, SEED_BYTES),
      createHash("sha256").update(bytes).digest(),
    ]);
    return seeds.some((seed) => seed.length === SEED_BYTES && publicPoint(seed).equals(point));
  });
}

export function keyFile(privateKey: string) {
  const path = join(scratch(), "key");
  writeFileSync(path, privateKey, { mode: 0o600 });
  return path;
}
