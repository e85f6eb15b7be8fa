import { hasRepository } from "../../tenants/backup/repository-settings";
import { backupTenant, listBackups, restoreTenant, verifyBackup } from "../../tenants/backup";
import { withSession } from "../../tenants/shared/session";
import { NO_REPOSITORY } from "../jobs/repository";
import type { OperationContext, Performer } from "../operations/types";
import type { BackupList, BackupMade, BackupRestored, BackupVerified } from "./views";

export interface InRepository {
  /** Whether the fleet has one. A job's process cannot ask the database. */
  needsRepository: boolean;
}

export interface RestoreInput {
  backup: string;
  from?: string;
  registryOnly?: boolean;
  backupFirst: boolean;
  requestId: string;
}

function inRepository<Input, Value>(work: Performer<Input, Value>): Performer<Input & InRepository, Value> {
  return async (input, context) => {
    if (context.isDryRun) throw new Error("This worker is a dry run, which has no backups.");
    const lacksRepository = input.needsRepository && !hasRepository(context.common.env ?? process.env);
    if (lacksRepository) throw new Error(NO_REPOSITORY);
    return work(input, context);
  };
}

async function list(_: object, { slug, common }: OperationContext): Promise<BackupList> {
  const backups = await listBackups(slug, common);
  // Backups matter most when something is broken, so a stack that cannot be read does not hide them.
  const current = await withSession({ ...common, slug }, ({ stacks }) => stacks.state(slug)).catch(() => null);
  const isEarlier = (tenantId?: string): boolean =>
    current === undefined || (current !== null && tenantId !== undefined && tenantId !== current.tenantId);
  return {
    backups: backups.map(({ id, time, servers, bytes, domain, before = null, partial, tenantId }) => ({
      ...{ id, at: time, servers, bytes, domain, before, partial },
      earlierTenant: isEarlier(tenantId),
    })),
  };
}

async function backup({ partial }: { partial?: boolean }, { slug, common }: OperationContext): Promise<BackupMade> {
  const { id, time, bytes, leftOut, dropped, warnings } = await backupTenant(slug, { ...common, partial });
  return {
    ...{ id, at: time, bytes, leftOut },
    dropped: dropped.map((each) => each.id),
    warnings,
  };
}

async function verify(input: { backup: string }, { slug, common }: OperationContext): Promise<BackupVerified> {
  const { backup: read, parts, damaged } = await verifyBackup(slug, { ...common, snapshot: input.backup });
  if (damaged.length === 0) return { id: read.id, archives: parts.length, bytes: read.bytes };
  const lines = damaged.map(({ server, name, reason }) => `  ${server && `${server}: `}${name}: ${reason}`);
  throw new Error([`Backup ${read.id} is damaged:`, ...lines].join("\n"));
}

async function restore(input: RestoreInput, { slug, common }: OperationContext): Promise<BackupRestored> {
  const { backup: snapshot, from, registryOnly, backupFirst, requestId } = input;
  const result = await restoreTenant(slug, { ...common, snapshot, from, registryOnly, backupFirst, requestId });
  const { backup: restored, backupsBefore, withheld, leftOut, tenant, oldData, warnings } = result;
  if (tenant.error) {
    const [first] = backupsBefore;
    const kept = [...(first ? [`backup ${first.id}`] : []), ...oldData.map(({ server, path }) => `${server}:${path}`)];
    throw new Error(
      `Backup ${restored.id} is restored, but ${slug} is not healthy. ${tenant.error.message} Fix the cause, ` +
        `then restore again.${kept.length > 0 ? ` The data that it replaced is in ${kept.join(", ")}.` : ""}`,
    );
  }
  return {
    ...{ id: restored.id, withheld, leftOut },
    backupsBefore: backupsBefore.map(({ id, time }) => ({ id, at: time })),
    warnings,
  };
}

export const BACKUP_PERFORMERS = {
  backups: inRepository(list),
  backup: inRepository(backup),
  verify: inRepository(verify),
  restore: inRepository(restore),
};
