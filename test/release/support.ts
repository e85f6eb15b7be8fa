import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { PGlite } from "@electric-sql/pglite";

/** One folder for each release. */
export const FIXTURES = join(__dirname, "fixtures");

/** Builds release 0.1.0 in an empty folder, from the repository's history. */
export function buildFirstRelease(folder: string) {
  const checkout = join(__dirname, "../..");
  execFileSync("sh", ["-c", 'git archive 74f1127 | tar -x -C "$1"', "-", folder], { cwd: checkout });
  symlinkSync(join(checkout, "node_modules"), join(folder, "node_modules"));
  execFileSync(process.execPath, ["scripts/build.mjs"], { cwd: folder });
}

/** They open these fixtures and nothing else. Every key inside belonged to a lab guest that is gone. */
export const TEST_KEYS = {
  PULUMI_CONFIG_PASSPHRASE: "test-only-passphrase-of-the-fixtures",
  HIVEFORGE_AUDIT_KEY: "test-only-audit-key-of-the-fixtures",
  RESTIC_PASSWORD: "test-only-password-of-the-fixtures",
};

/** The tenant that is kept in files, and the one that a control plane keeps in PostgreSQL. */
export const [IN_FILES, IN_DATABASE] = ["released", "ordered"];

export const pack = (path: string, text: string) =>
  writeFileSync(path, brotliCompressSync(text, { params: { [constants.BROTLI_PARAM_LGWIN]: 24 } }));
export const unpack = (path: string) => brotliDecompressSync(readFileSync(path)).toString();

/** PostgreSQL opens only the folders of its own major version, and that goes for the embedded one too. */
export async function embeddedMajorVersion() {
  const database = await PGlite.create();
  const { rows } = await database.query<{ server_version_num: string }>("SHOW server_version_num");
  await database.close();
  return Math.floor(Number(rows[0]!.server_version_num) / 10_000);
}
