import { z } from "zod";

const time = z.iso.datetime();

/** What a tenant's row holds of its backups. */
export const backupState = z.object({
  id: z.string().nullable().describe("Of the last backup that worked"),
  at: time.nullable(),
  error: z.string().nullable().describe("Why the last try failed, if it did"),
  overdue: z.boolean(),
});

const listedBackup = z.object({
  id: z.string(),
  at: time,
  servers: z.array(z.string()),
  bytes: z.number().describe("Before compression"),
  domain: z.string(),
  before: z.enum(["teardown", "restore"]).nullable().describe("What it was made ahead of"),
  partial: z.boolean().describe("Whether it lacks data that the tenant should have had"),
  earlierTenant: z.boolean().describe("Whether it is of a tenant that had this slug and was destroyed"),
});

export const backupList = z.object({ backups: z.array(listedBackup).describe("Newest first") });

export const backupId = z.string().regex(/^[0-9a-f]{8,64}$/, "must be the id of a backup, as its list has it");

export const restoreRequest = z.strictObject({
  backup: backupId,
  from: z.string().max(63).optional().describe("The slug that the backup has, if it is another tenant's or domain's"),
  registryOnly: z.boolean().optional().describe("Restores the registry's data and nothing else"),
  backupFirst: z.boolean().default(true).describe("With false, what it replaces is not backed up"),
});

/** The `result` of an operation of the kind `backup`. */
export interface BackupMade {
  id: string;
  at: string;
  bytes: number;
  leftOut: LeftOut[];
  /** The ids of the old backups that were deleted. */
  dropped: string[];
  warnings: string[];
}

/** Of the kind `verify`, which fails if the backup is damaged. */
export interface BackupVerified {
  id: string;
  archives: number;
  bytes: number;
}

/** Of the kind `restore`, which fails if the tenant is not healthy afterwards. */
export interface BackupRestored {
  id: string;
  /** The backups of what it replaced: one for each try, the oldest first. */
  backupsBefore: { id: string; at: string }[];
  withheld: string[];
  leftOut: LeftOut[];
  warnings: string[];
}

interface LeftOut {
  server: string;
  name: string;
  reason: string;
}

export type BackupState = z.infer<typeof backupState>;
export type BackupList = z.infer<typeof backupList>;
