import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { InputError, unlessThrows } from "../core/errors";
import { createFileOnce } from "../core/files";
import { type Environment, homeOf, privateFolder } from "../core/home";
import { readText } from "../core/text";
import type { Database } from "../database/database";
import { settleChecks } from "../database/key-checks";
import { describeDatabase, usesDatabase } from "../database/settings";
import { keyIdOf } from "./chain";
import { AuditError, BRING_THE_KEY, restartAdvice } from "./errors";
import type { AuditKeys } from "./key-change";

/** The file that holds the operator's key when `$HIVEFORGE_AUDIT_KEY` does not. */
export function auditKeyPath(env: Environment): string {
  return resolve(env.HIVEFORGE_AUDIT_KEY_FILE || join(homeOf(env), "audit.key"));
}

/** The operator's audit key. With `create`, a missing key file is made, though never beside a database. */
export function auditKey(env: Environment, { create }: { create: boolean }): string | undefined {
  if (env.HIVEFORGE_AUDIT_KEY) return env.HIVEFORGE_AUDIT_KEY;
  const path = auditKeyPath(env);
  if (existsSync(path)) return readKey(path);
  return create && !usesDatabase(env) ? generateKey(path) : undefined;
}

/** The key's file itself, where `auditKeyPath` is a link to it. */
export function realKeyPath(env: Environment): string {
  return unlessThrows(() => realpathSync(auditKeyPath(env))) ?? auditKeyPath(env);
}

/** Holds the new key from the start of `audit rekey` to its end. */
export const nextKeyPath = (env: Environment): string => `${realKeyPath(env)}.next`;

export function storedNextKey(env: Environment): string | undefined {
  const path = nextKeyPath(env);
  if (env.HIVEFORGE_AUDIT_KEY || !existsSync(path)) return undefined;
  try {
    return readKey(path);
  } catch (error) {
    // The change has ended just now.
    if (existsSync(path)) throw error;
    return undefined;
  }
}

/** The key, and the next one while it is being changed. It makes none. */
export function auditKeys(env: Environment): AuditKeys | undefined {
  // In this order, since the change ends by moving the next key to the key's file.
  const next = storedNextKey(env) ?? (env.HIVEFORGE_NEW_AUDIT_KEY || undefined);
  const key = auditKey(env, { create: false });
  return key === undefined ? undefined : { key, next: next === key ? undefined : next };
}

export const randomKey = (): string => randomBytes(32).toString("hex");

/** 64 hex digits and a line feed. */
const GENERATED_BYTES = 65;

function generateKey(path: string): string {
  privateFolder(dirname(path));
  createFileOnce(path, `${randomKey()}\n`);
  return readKey(path);
}

export function requireAuditKey(env: Environment, options: { create: boolean; tenant?: string }): string {
  const key = auditKey(env, options);
  if (key === undefined) throw noAuditKey(env, options.tenant);
  return key;
}

export function noAuditKey(env: Environment, tenant?: string): AuditError {
  const lost = tenant === undefined ? "" : ` ${restartAdvice(tenant)}`;
  return new AuditError("no-key", `There is no audit key at ${auditKeyPath(env)}. ${BRING_THE_KEY}${lost}`);
}

export const AUDIT_KEY_CHECK = "audit key";

export function anotherKey({ settings }: Database, known: string, own: string | undefined): AuditError {
  const here = own ? `the key here is ${own}` : "there is no key here";
  const finding = `The audit logs in ${describeDatabase(settings)} are signed with the key ${known}, and ${here}.`;
  return new AuditError("wrong-key", `${finding} ${BRING_THE_KEY} ${restartAdvice("TENANT --new-key")}`);
}

/** The id of this machine's key, which is made if there is none. */
export function ownKeyId(env: Environment): string {
  return keyIdOf(auditKey(env, { create: false }) ?? generateKey(auditKeyPath(env)));
}

/** Refuses a machine whose key is not the database's. Only the first machine has one made. */
export async function settleAuditKey(database: Database, env: Environment): Promise<void> {
  const checks = await settleChecks(database, { [AUDIT_KEY_CHECK]: () => ownKeyId(env) });
  refuseOtherAuditKey(database, checks[AUDIT_KEY_CHECK], env);
}

/** Makes this machine's key the database's, in place of one that is lost. */
export async function replaceAuditKey(database: Database, env: Environment): Promise<void> {
  await database.query("UPDATE key_checks SET value = $2 WHERE name = $1", [AUDIT_KEY_CHECK, ownKeyId(env)]);
}

export function refuseOtherAuditKey(database: Database, known: string, env: Environment): void {
  const { key, next } = auditKeys(env) ?? {};
  const own = key && keyIdOf(key);
  if (own !== known && (next && keyIdOf(next)) !== known)
    throw InputError.at("HIVEFORGE_AUDIT_KEY", anotherKey(database, known, own).message);
}

function readKey(path: string): string {
  // Every process of a run reads the key. One that hiveforge generated is its own file, and spares them 0.15 s and 60 MB.
  const generated = unlessThrows(() => statSync(path).size === GENERATED_BYTES && readFileSync(path, "utf8"));
  const key = (generated && /^[0-9a-f]+\n$/.test(generated) ? generated : readText(path)).trim();
  if (key) return key;
  throw InputError.at(path, "is empty. Restore the audit key from a backup, or delete the file if no log needs it.");
}
