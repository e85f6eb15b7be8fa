/*
 * Stretches the passphrase once for a whole fleet, though its stacks may each have a salt of their own. The home notes one
 * salt, and keeps the key of every other encrypted under that one's. So nothing here opens without the passphrase, and a
 * guess at it costs as much as against a stack. It is only a cache, and may be deleted at any time.
 */
import { createHmac } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { unlessThrows } from "../../core/errors";
import { createFileOnce, replaceFile } from "../../core/files";
import { type Environment, homeOf, privateFolder } from "../../core/home";
import { readPassphrase } from "../settings";
import { decrypt, encrypt, isKeyOf, keyOf } from "./cipher";

const NOTE = "salt";

const folderOf = (env: Environment): string => join(homeOf(env), "index", "keys");
const read = (env: Environment, name: string): string | undefined =>
  unlessThrows(() => readFileSync(join(folderOf(env), name), "utf8"));
const fileOf = (salt: string, wrappingKey: Buffer): string =>
  createHmac("sha256", wrappingKey).update(salt).digest("hex");

/** Starts the stretching, which then runs beside the loading of the command and its checks. */
export function prepareKeys(env: Environment): void {
  const [noted, passphrase] = [read(env, NOTE), unlessThrows(() => readPassphrase(env))];
  if (noted && passphrase) void keyOf(noted, passphrase).catch(() => undefined);
}

/** Undefined unless the salt was made with the passphrase that `env` gives. */
export async function stackKey(salt: string, env: Environment): Promise<Buffer | undefined> {
  const [noted, passphrase] = [read(env, NOTE), readPassphrase(env)];
  const wrappingKey = noted ? await keyOf(noted, passphrase) : undefined;
  if (salt === noted) return wrappingKey;
  const kept = wrappingKey && unlessThrows(() => decrypt(`${read(env, fileOf(salt, wrappingKey))}`, wrappingKey));
  if (kept && isKeyOf(salt, kept)) return kept;

  const key = await keyOf(salt, passphrase);
  if (!key) return undefined;
  // A reviewer's home may be read-only.
  unlessThrows(() => {
    const folder = folderOf(env);
    if (wrappingKey) return replaceFile(join(folder, fileOf(salt, wrappingKey)), encrypt(key, wrappingKey));
    // The passphrase has been changed.
    if (noted !== undefined) rmSync(folder, { recursive: true, force: true });
    createFileOnce(join(privateFolder(folder), NOTE), salt);
  });
  return key;
}
