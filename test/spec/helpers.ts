import { createHash, generateKeyPairSync } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { InputError } from "../../core/errors";
import { type ParseOptions, parseSpec } from "../../spec/parse";

export const SEEDED = { seed: 2026, numRuns: 150 };

export const folder = mkdtempSync(join(tmpdir(), "hiveforge-spec-"));
afterAll(() => rmSync(folder, { recursive: true }));

export function write(name: string, content: string | Buffer) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const bytesFrom = (seed: string) => createHash("sha256").update(seed).digest();

export function keyLine(type: string, ...fields: Buffer[]) {
  const framed = [Buffer.from(type), ...fields].flatMap((field) => [
    Buffer.from(field.length.toString(16).padStart(8, "0"), "hex"),
    field,
  ]);
  return `${type} ${Buffer.concat(framed).toString("base64")}`;
}

export const ed25519 = (seed: string) => keyLine("ssh-ed25519", bytesFrom(seed));
export const wireguardKey = (seed: string) => bytesFrom(seed).toString("base64");

export const KEY = `${ed25519("operator")} ops@laptop`;
export const CA = readFileSync(join(__dirname, "ca.crt"), "utf8");
export const ecPair = generateKeyPairSync("ec", { namedCurve: "P-256" });
export const PRIVATE_KEY = ecPair.privateKey.export({ type: "sec1", format: "pem" }).toString();
export const MINIMAL = { name: "Acme Training", baseDomain: "ctfhive.us", authorizedKey: KEY };

export const parse = (keys: object = {}, options: ParseOptions = {}) =>
  parseSpec({ ...MINIMAL, ...keys }, { env: {}, folder, ...options });

/** The problems that `action` throws, each as `path: message`. */
export function problemsOf(action: () => unknown) {
  try {
    action();
  } catch (error) {
    if (error instanceof InputError) return error.problems.map(({ path, message }) => `${path}: ${message}`);
    throw error;
  }
  return [];
}

export const problems = (keys: object, options?: ParseOptions) => problemsOf(() => parse(keys, options));
