import { randomBytes } from "node:crypto";
import { auditKey } from "../audit/key";
import { InputError, messageOf } from "../core/errors";
import type { Environment } from "../core/home";
import { Database } from "../database/database";
import { migrate } from "../database/migrate";
import { DATABASE_VARIABLE, databaseSettings } from "../database/settings";
import type { Sql } from "../database/sql";
import { hasPassphrase, passphrasePath, pulumiSettings, readPassphrase } from "../engine/settings";
import { Vault } from "../state/vault";
import { hasRepository } from "../tenants/backup/repository-settings";
import { prepareStorage } from "../tenants/shared/database-keys";
import { databasePlace } from "./db/place";
import { type PlaneDatabase, firstRow } from "./db/queries";
import { MIGRATIONS } from "./db/schema";
import { type Webhook, webhookOf } from "./health/webhook";
import { Queue } from "./jobs/queue";
import type { PlaneOptions, Target } from "./settings";

/** What the service and its workers share. */
export interface Plane {
  db: PlaneDatabase;
  /** Whether other processes may be using the database too. */
  isShared: boolean;
  queue: Queue;
  vault: Vault;
  target: Target;
  /** For the library. It holds none of the service's own secrets. */
  env: Environment;
  /** Where announcements go, if this process was told. */
  webhook?: Webhook;
  log(line: string): void;
  close(): Promise<void>;
}

const POOL = { connections: 8, lingerMs: 30_000 };

export function libraryEnvironment(env: Environment): Environment {
  const { HIVEFORGE_API_TOKEN, STRIPE_WEBHOOK_SECRET, HIVEFORGE_WEBHOOK_URL, HIVEFORGE_WEBHOOK_SECRET, ...open } = env;
  const { HIVEFORGE_AUDIT_LOG, HIVEFORGE_RUN, DATABASE_URL, ...rest } = open;
  const settings = { ...rest, [DATABASE_VARIABLE]: env[DATABASE_VARIABLE]?.trim() || DATABASE_URL };
  try {
    databaseSettings(settings);
  } catch (error) {
    if (!(error instanceof InputError) || env[DATABASE_VARIABLE]?.trim()) throw error;
    const named = (path: string): string => (path === DATABASE_VARIABLE ? "DATABASE_URL" : path);
    throw new InputError(error.problems.map(({ path, message }) => ({ path: named(path), message })));
  }
  return settings;
}

/** The vault uses the stacks' passphrase: whoever has that can already read every tenant's secrets. */
async function openVault(db: Sql, env: Environment): Promise<Vault> {
  const source = env.PULUMI_CONFIG_PASSPHRASE ? "PULUMI_CONFIG_PASSPHRASE" : passphrasePath(env);
  if (!hasPassphrase(env)) {
    throw InputError.at(
      "PULUMI_CONFIG_PASSPHRASE",
      `is not set, and there is no ${source}. Give the stacks' passphrase.`,
    );
  }
  const passphrase = readPassphrase(env);
  const read = (): Promise<{ salt: string; key_check: string } | undefined> =>
    firstRow(db, "SELECT salt, key_check FROM plane_installation");
  let stored = await read();
  if (!stored) {
    const salt = randomBytes(16).toString("hex");
    const values = [salt, new Vault(passphrase, salt).digest("key check")];
    await db.query("INSERT INTO plane_installation (salt, key_check) VALUES ($1, $2) ON CONFLICT DO NOTHING", values);
    stored = await read();
  }
  const vault = new Vault(passphrase, `${stored?.salt}`);
  if (vault.digest("key check") === stored?.key_check) return vault;
  throw InputError.at(
    source,
    "is not the passphrase that this database's secrets are encrypted with. " +
      "Set PULUMI_CONFIG_PASSPHRASE to the one that the first `hiveforge serve` had.",
  );
}

export async function openPlane(options: PlaneOptions): Promise<Plane> {
  const { target = { mode: "live" }, log = () => undefined } = options;
  const env = libraryEnvironment(options.env ?? process.env);
  const webhook = webhookOf(options.env ?? process.env);
  const { schema, folder } = databasePlace(options, env);
  const settings = databaseSettings(env);
  // The first start makes the passphrase and the audit key.
  await prepareStorage(env);
  pulumiSettings(env);
  auditKey(env, { create: true });
  const db = settings
    ? new Database({ ...settings, schema }, POOL)
    : await (await import("./db/embedded.js")).openEmbedded(folder, schema, log);
  try {
    await migrate(db, { schema, owner: "control-plane", migrations: MIGRATIONS });
    const vault = await openVault(db, env);
    if (hasRepository(env)) await db.query("UPDATE plane_installation SET backs_up = true");
    const openQueue = (): Promise<Queue> =>
      Queue.open(db, `${schema}_jobs`, (error) => log(`The queue failed: ${messageOf(error)}`));
    // Processes that make pg-boss's queue at the same moment can deadlock, so they take turns.
    const queue = await (settings
      ? db.transaction((tx) => tx.query("SELECT FROM plane_installation FOR UPDATE").then(openQueue))
      : openQueue());
    const close = (): Promise<void> => queue.close().finally(() => db.close());
    return { db, isShared: settings !== undefined, queue, vault, target, env, webhook, log, close };
  } catch (error) {
    await db.close();
    throw error;
  }
}
