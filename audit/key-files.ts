/** Where the two keys are while the audit key is changed. Each step can be repeated. */
import { renameSync } from "node:fs";
import { dirname } from "node:path";
import { InputError, messageOf } from "../core/errors";
import { createFileOnce, syncFolder } from "../core/files";
import type { Environment } from "../core/home";
import type { Database } from "../database/database";
import { storedChecks } from "../database/key-checks";
import { keyIdOf } from "./chain";
import {
  AUDIT_KEY_CHECK,
  anotherKey,
  nextKeyPath,
  randomKey,
  realKeyPath,
  requireAuditKey,
  storedNextKey,
} from "./key";
import type { AuditKeys } from "./key-change";

const NEW_KEY = "HIVEFORGE_NEW_AUDIT_KEY";
const SHORTEST_KEY = 32;

type BothKeys = Required<AuditKeys>;

/** The key, and the one that is given, that an unfinished change has stored, or else a random one. It stores nothing. */
export function chooseKeys(env: Environment): BothKeys {
  const [stored, given] = [storedNextKey(env), env[NEW_KEY] || undefined];
  const key = requireAuditKey(env, { create: false });
  const refuse = (message: string): never => {
    throw InputError.at(NEW_KEY, message);
  };
  const make = "Make one with `openssl rand -hex 32`";
  if (!given && env.HIVEFORGE_AUDIT_KEY) {
    refuse(
      `is not set. The audit key is in HIVEFORGE_AUDIT_KEY, which hiveforge cannot change. ${make}, store it, and set this to it.`,
    );
  }
  if (!given) return { key, next: stored ?? randomKey() };
  if (stored && stored !== given)
    refuse(`is not the key in ${nextKeyPath(env)}, with which a change has begun. Unset it to finish that change.`);
  if (given === key)
    refuse(`is the audit key already. If the change has ended, unset this. Otherwise give another key.`);
  if (given !== given.trim()) refuse("has white space around it, which a key's file would lose. Take that off.");
  if (given.length < SHORTEST_KEY)
    refuse(`has fewer than ${SHORTEST_KEY} characters, so it could be guessed from a log. ${make}.`);
  return { key, next: given };
}

/** Puts the new key where no interruption loses it, and has the database refuse machines that lack it. */
export async function beginKeyChange({ key, next }: BothKeys, env: Environment, database?: Database): Promise<void> {
  try {
    if (!env.HIVEFORGE_AUDIT_KEY) createFileOnce(nextKeyPath(env), `${next}\n`);
  } catch (error) {
    const fix = `Give the key in HIVEFORGE_AUDIT_KEY and the new one in ${NEW_KEY}, and replace the file yourself afterwards.`;
    throw InputError.at(realKeyPath(env), `cannot be replaced (${messageOf(error)}). ${fix}`);
  }
  if (!database) return;
  const [oldId, newId] = [keyIdOf(key), keyIdOf(next)];
  await database.query("UPDATE key_checks SET value = $3 WHERE name = $1 AND value = $2", [
    AUDIT_KEY_CHECK,
    oldId,
    newId,
  ]);
  const known = `${(await storedChecks(database))[AUDIT_KEY_CHECK]}`;
  if (known !== newId) throw anotherKey(database, known, oldId);
}

/** Makes the new key the only one. The old one is kept beside it, for copies of logs that were taken before. */
export function endKeyChange({ key }: BothKeys, env: Environment): { keyFile?: string; oldKeyFile?: string } {
  if (env.HIVEFORGE_AUDIT_KEY) return {};
  const keyFile = realKeyPath(env);
  const oldKeyFile = `${keyFile}.retired-${keyIdOf(key)}`;
  createFileOnce(oldKeyFile, `${key}\n`);
  renameSync(nextKeyPath(env), keyFile);
  syncFolder(dirname(keyFile));
  return { keyFile, oldKeyFile };
}
