import { PGlite, type Transaction } from "@electric-sql/pglite";
import { existsSync, fsyncSync, mkdtempSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { InputError, messageOf } from "../../core/errors";
import { acquireLock } from "../../core/file-lock";
import { syncFolder } from "../../core/files";
import { privateFolder } from "../../core/home";
import type { Lock, LockHolder } from "../../core/lock";
import { run } from "../../core/process";
import type { Sql } from "../../database/sql";
import { scriptPath } from "../scripts";
import type { PlaneDatabase } from "./queries";

const SETTINGS = [
  "wal_sync_method=fsync",
  "shared_buffers=24MB",
  "max_wal_size=64MB",
  "min_wal_size=32MB",
  // Filling each new segment of the log with zeros would hold every request up.
  "wal_init_zero=off",
];
/** PGlite has no background processes, so no autovacuum. */
const VACUUM_EVERY_MS = 10 * 60_000;

export class FolderInUseError extends InputError {}

function lockFolder(folder: string): Promise<Lock> {
  const advice = "The embedded database serves one process: stop that one, or set DATABASE_URL to run several.";
  const refusal = ({ pid, host, since }: LockHolder): Error =>
    new FolderInUseError([
      {
        path: folder,
        message: `is in use by another \`hiveforge serve\` (process ${pid} on ${host}, since ${since}). ${advice}`,
      },
    ]);
  return acquireLock(join(folder, "lock"), { waitMs: 0, refusal });
}

/** Made in a temporary folder and then renamed, so that an interrupted first start leaves no half-made database. */
async function create(folder: string, data: string): Promise<void> {
  for (const name of readdirSync(folder)) {
    if (name.startsWith("draft-")) rmSync(join(folder, name), { recursive: true, force: true, maxRetries: 5 });
  }
  const draft = mkdtempSync(join(folder, "draft-"));
  await run([process.execPath, scriptPath("db/initdb.js"), draft]);
  renameSync(draft, data);
  syncFolder(folder);
}

/** PGlite's files have no fsync of their own, and without one a power cut would lose orders that were acknowledged. */
function syncToDisk(pglite: PGlite): void {
  const { NODEFS } = pglite.Module as unknown as { NODEFS: { stream_ops: { fsync?(file: { nfd?: number }): number } } };
  NODEFS.stream_ops.fsync = ({ nfd }) => {
    if (nfd !== undefined && process.platform !== "win32") fsyncSync(nfd);
    return 0;
  };
}

function queryable(target: PGlite | Transaction): Sql {
  return {
    async query<Row>(text: string, values?: unknown[]) {
      if (values) return target.query<Row>(text, values);
      return { rows: ((await target.exec(text)).at(-1)?.rows ?? []) as Row[] };
    },
  };
}

/** PostgreSQL in this process, with its files in `folder`. @throws InputError if another process has them. */
export async function openEmbedded(
  folder: string,
  schema: string,
  say: (line: string) => void,
): Promise<PlaneDatabase> {
  const lock = await lockFolder(privateFolder(folder));
  try {
    const data = join(folder, "database");
    if (!existsSync(data)) {
      say(`Making a database in ${data}.`);
      await create(folder, data);
    }
    const pglite = await PGlite.create(data, {
      startParams: [
        ...PGlite.defaultStartParams.filter((flag) => flag !== "-F"),
        ...[...SETTINGS, `search_path=${schema}`].flatMap((setting) => ["-c", setting]),
      ],
    });
    syncToDisk(pglite);
    const direct = queryable(pglite);
    const vacuum = (): void =>
      void direct.query("VACUUM ANALYZE").catch((error: unknown) => say(`VACUUM failed: ${messageOf(error)}`));
    const vacuuming = setInterval(vacuum, VACUUM_EVERY_MS).unref();
    return {
      // PGlite never yields to the event loop, so a caller's loop of queries would keep every request waiting.
      query: (text, values) => nextTurn().then(() => direct.query(text, values)),
      transaction: (work) => nextTurn().then(() => pglite.transaction((tx) => work(queryable(tx)))),
      async close() {
        clearInterval(vacuuming);
        await pglite.close().finally(() => lock.release());
      },
    };
  } catch (error) {
    await lock.release();
    throw error;
  }
}
