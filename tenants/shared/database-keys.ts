import { randomBytes, scrypt } from "node:crypto";
import { promisify } from "node:util";
import { AUDIT_KEY_CHECK, ownKeyId, refuseOtherAuditKey, replaceAuditKey } from "../../audit/key";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { Database } from "../../database/database";
import { settleChecks, storedChecks } from "../../database/key-checks";
import { versionOf } from "../../database/migrate";
import { libraryTables } from "../../database/schema";
import { describeDatabase } from "../../database/settings";
import type { Sql } from "../../database/sql";
import { generatePassphrase, hasPassphrase, readPassphrase } from "../../engine/settings";
import { objectsOf } from "../../engine/storage/objects";
import { readChange, refuseFormerPassphrase } from "../../engine/storage/passphrase-change";
import { holdsStacks } from "../../engine/storage/rows";

const PASSPHRASE_CHECK = "passphrase";

/** Slow, so that the check is no easier to guess a passphrase from than a stack is. */
async function checkOf(passphrase: string, salt: string): Promise<string> {
  const cost = { N: 2 ** 15, r: 8, p: 3, maxmem: 2 ** 26 };
  const hash = await promisify<string, string, number, typeof cost, Buffer>(scrypt)(passphrase, salt, 32, cost);
  return `v1:${salt}:${hash.toString("hex")}`;
}

function otherPassphrase({ settings }: Database, finding: string): InputError {
  return InputError.at(
    "PULUMI_CONFIG_PASSPHRASE",
    `${finding} the passphrase that ${describeDatabase(settings)} was set up with. Set it, or ` +
      "PULUMI_CONFIG_PASSPHRASE_FILE, or copy the file passphrase from the hiveforge home of a machine that has it.",
  );
}

async function refuseOtherPassphrase(database: Database, check: string, env: Environment): Promise<void> {
  if (!hasPassphrase(env)) throw otherPassphrase(database, "This machine lacks");
  const own = await checkOf(readPassphrase(env), `${check.split(":")[1]}`);
  if (own !== check) throw otherPassphrase(database, "This is not");
}

async function ownPassphraseCheck(database: Database, sql: Sql, env: Environment): Promise<string> {
  if (!hasPassphrase(env)) {
    if (await holdsStacks(sql)) throw otherPassphrase(database, "This machine lacks");
    generatePassphrase(env);
  }
  return checkOf(readPassphrase(env), randomBytes(16).toString("hex"));
}

/**
 * Refuses a machine whose passphrase or audit key is not the database's. The first machine brings its own, or has them
 * made.
 */
export async function settleKeys(database: Database, env: Environment): Promise<void> {
  await refuseFormerPassphrase(await readChange(objectsOf(env, database)), env);
  const checks = await settleChecks(database, {
    [PASSPHRASE_CHECK]: (sql) => ownPassphraseCheck(database, sql, env),
    [AUDIT_KEY_CHECK]: () => ownKeyId(env),
  });
  const outcomes = await Promise.allSettled([
    refuseOtherPassphrase(database, checks[PASSPHRASE_CHECK], env),
    (async () => refuseOtherAuditKey(database, checks[AUDIT_KEY_CHECK], env))(),
  ]);
  const errors = outcomes.flatMap((outcome): unknown[] => (outcome.status === "rejected" ? [outcome.reason] : []));
  if (errors.length === 0) return;
  // A new machine lacks both, and should hear of both at once.
  const isInput = errors.every((error) => error instanceof InputError);
  throw isInput ? new InputError(errors.flatMap(({ problems }) => problems)) : errors[0];
}

/** Makes a new passphrase the one that every machine must have. */
export async function replacePassphraseCheck(database: Database, passphrase: string): Promise<void> {
  const check = await checkOf(passphrase, randomBytes(16).toString("hex"));
  await database.query("UPDATE key_checks SET value = $2 WHERE name = $1", [PASSPHRASE_CHECK, check]);
}

/** Makes this machine's audit key the database's, for someone who has the stacks' passphrase. */
export async function adoptAuditKey(database: Database, env: Environment): Promise<void> {
  const passphrase = (await storedChecks(database))[PASSPHRASE_CHECK];
  if (passphrase) await refuseOtherPassphrase(database, passphrase, env);
  await replaceAuditKey(database, env);
}

/**
 * With `$HIVEFORGE_DATABASE_URL`, migrates the database and checks this machine's keys against it. Every run does so
 * too: a service calls this at its start, to fail then and not at its first order.
 */
export async function prepareStorage(env: Environment = process.env): Promise<void> {
  const database = Database.of(env);
  if (database) await settleKeys(database, env).finally(() => database.close());
  else await refuseFormerPassphrase(await readChange(objectsOf(env)), env);
}

/** Makes the same checks and changes nothing. Answers with a description of the database. */
export async function inspectStorage(database: Database, env: Environment): Promise<string> {
  const { asItIs, settings } = database;
  const place = `the schema ${settings.schema} of ${describeDatabase(settings)}`;
  if ((await versionOf(asItIs, libraryTables(settings.schema))) === 0) return `${place}, which the first run makes`;
  const { [PASSPHRASE_CHECK]: passphrase, [AUDIT_KEY_CHECK]: keyId } = await storedChecks(asItIs);
  if (passphrase) await refuseOtherPassphrase(database, passphrase, env);
  if (keyId) refuseOtherAuditKey(database, keyId, env);
  return place;
}
