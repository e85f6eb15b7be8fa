/* Keeps a run that changes a tenant apart from a change of the passphrase. */
import { fileLocks } from "../../core/file-lock";
import type { Environment } from "../../core/home";
import type { Locks } from "../../core/lock";
import type { Database } from "../../database/database";
import { databaseLocks } from "../../database/locks";
import { objectsOf, stacksFolder } from "../../engine/storage/objects";
import { readChange, refuseFormerPassphrase } from "../../engine/storage/passphrase-change";
import { BusyError, type RunHolder, describeRunHolder } from "../../state/tenant-lock";

/** A rekey holds the first throughout, and the second while no tenant may change. No slug has an underscore. */
export const [REKEY_LOCK, PAUSE_LOCK] = ["rekey_run", "rekey_pause"];

/** They are in the backend, where every machine that uses it sees them. */
export function backendLocks(env: Environment, database: Database | undefined): Locks<RunHolder> | undefined {
  const folder = stacksFolder(env);
  const locks = database ? databaseLocks(database) : folder && fileLocks(folder);
  return (locks || undefined) as Locks<RunHolder> | undefined;
}

export function rekeyIsRunning(holder: RunHolder): BusyError {
  return new BusyError(
    `The passphrase is being changed by ${describeRunHolder(holder)}. Wait for that to end.`,
    holder,
  );
}

/**
 * A run calls this with its tenant's lock held, and a rekey looks for such locks with its own held. So one of the two
 * always sees the other.
 */
export async function refuseDuringRekey(env: Environment, database: Database | undefined): Promise<void> {
  const holder = await backendLocks(env, database)?.holder(PAUSE_LOCK);
  if (holder) throw rekeyIsRunning(holder);
  const change = await readChange(objectsOf(env, database));
  if (change?.state !== "switching") return refuseFormerPassphrase(change, env);
  const { actor, at: since, id: run } = change;
  const message = `${actor} began to change the passphrase at ${since}, and was interrupted. Run that \`hiveforge rekey\` again.`;
  throw new BusyError(message, { actor, doing: "rekey", host: "", pid: 0, since, run });
}
