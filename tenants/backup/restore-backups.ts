/** The backup that a restore takes, and the one that it makes first. */
import { InputError, messageOf } from "../../core/errors";
import { domainOf } from "../../spec/hostnames";
import type { Operation } from "../shared/audited-operation";
import { backupUnderLock } from "./backup";
import type { Restic } from "./restic";
import { allBackups, chooseBackup } from "./snapshots";
import { isSpared } from "./thinning";
import type { BackupSummary, RestoreOptions } from "./types";

async function wasRestoredSince({ log }: Operation, time: string): Promise<boolean> {
  for await (const { operation, status, registry_only, ts } of log.signedRecords()) {
    if (operation === "restore" && status === "ok" && !registry_only && ts > time) return true;
  }
  return false;
}

/** A tenant that is rebuilt after a late payment is backed up on schedule, so its newest backup may be an empty one. */
export async function chooseFor(restic: Restic, operation: Operation, options: RestoreOptions): Promise<BackupSummary> {
  const { spec } = operation;
  const chosen = await chooseBackup(restic, { slug: spec.slug, domain: domainOf(spec) }, options);
  if (options.snapshot !== undefined || chosen.tenantId !== operation.state.tenantId) return chosen;
  const last = (await allBackups(restic, "before=teardown")).find(
    (each) => each.domain === chosen.domain && each.tenantId !== chosen.tenantId && isSpared(each, new Date()),
  );
  if (!last || (await wasRestoredSince(operation, last.time))) return chosen;
  throw InputError.at(
    "--snapshot",
    `is needed, as ${spec.slug} was built anew and has not been restored since. Backup ${last.id} has its data from ` +
      `before the teardown, and ${chosen.id} only what it has got since.`,
  );
}

/**
 * Backs up what a restore is about to replace. An earlier try may have replaced the data already, or may have left the
 * tenant serving, so each try makes a backup and all of them stay.
 */
export async function backUpFirst(
  restic: Restic,
  { session, spec }: Operation,
  options: RestoreOptions,
): Promise<BackupSummary[]> {
  const { requestId } = options;
  if (requestId !== undefined && !/^[\w-]{1,100}$/.test(requestId)) {
    throw InputError.at("requestId", "must be 1 to 100 letters, digits or hyphens.");
  }
  const found = requestId === undefined ? [] : await allBackups(restic, `tenant=${spec.slug}`, `request=${requestId}`);
  const earlier = found.toReversed();
  try {
    // Lost data is a reason to restore. Thinning could delete the very backup that is to be restored.
    const request = { ...options, partial: true, keepAll: true, before: "restore" } as const;
    const { id, slug, domain, time, bytes, tenantId, before } = await backupUnderLock(session, spec.slug, request);
    return [...earlier, { id, slug, domain, time, bytes, tenantId, before }];
  } catch (error) {
    const cause = messageOf(error);
    if (earlier.length === 0 || session.signal?.aborted) {
      throw new Error(
        `Nothing was restored, as the present data could not be backed up first. ${cause} Mend that, or restore with no backup first.`,
      );
    }
    session.warn(`Only an earlier try at this restore could back up what it replaces. ${cause}`);
    return earlier;
  }
}
