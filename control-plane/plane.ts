import { auditKey } from "../audit/key";
import { InputError, messageOf } from "../core/errors";
import type { Environment } from "../core/home";
import { Database } from "../database/database";
import { migrate } from "../database/migrate";
import { DATABASE_VARIABLE, databaseSettings } from "../database/settings";
import { pulumiSettings } from "../engine/settings";
import type { Vault } from "../state/vault";
import { hasRepository } from "../tenants/backup/repository-settings";
import { prepareStorage } from "../tenants/shared/database-keys";
import { databasePlace } from "./db/place";
import type { PlaneDatabase } from "./db/queries";
import { MIGRATIONS } from "./db/schema";
import { type Webhook, webhookOf } from "./health/webhook";
import { Queue } from "./jobs/queue";
import { PlaneKeys } from "./rekey/plane-keys";
import type { PlaneOptions, Target } from "./settings";

/** What the service and its workers share. */
export interface Plane {
  db: PlaneDatabase;
  /** Whether other processes may be using the database too. */
  isShared: boolean;
  /** The embedded database's. */
  folder: string;
  queue: Queue;
  keys: PlaneKeys;
  /** A rekey replaces it, and `env`, though never during a transaction. */
  readonly vault: Vault;
  target: Target;
  /** For the library. It holds none of the service's own secrets. */
  readonly env: Environment;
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
    const keys = await PlaneKeys.open(db, env, log);
    if (hasRepository(env)) await db.query("UPDATE plane_installation SET backs_up = true");
    const openQueue = (): Promise<Queue> =>
      Queue.open(db, `${schema}_jobs`, (error) => log(`The queue failed: ${messageOf(error)}`));
    // Processes that make pg-boss's queue at the same moment can deadlock, so they take turns.
    const queue = await (settings
      ? db.transaction((tx) => tx.query("SELECT FROM plane_installation FOR UPDATE").then(openQueue))
      : openQueue());
    const close = (): Promise<void> => queue.close().finally(() => db.close());
    return {
      ...{ db: keys.guarded, isShared: settings !== undefined, folder, queue, keys, target, webhook, log, close },
      get vault() {
        return keys.vault;
      },
      get env() {
        return keys.env;
      },
    };
  } catch (error) {
    await db.close();
    throw error;
  }
}
