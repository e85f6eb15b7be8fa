import { z } from "zod";

const time = z.iso.datetime();

/** What a tenant's row holds of its backups. */
export const backupState = z.object({
  id: z.string().nullable().describe("Of the last backup that worked"),
  at: time.nullable(),
  error: z.string().nullable().describe("Why the last try failed, if it did"),
  overdue: z.boolean(),
});

export const backupList = z.object({
  backups: z.array(z.object({ id: z.string(), at: time, servers: z.array(z.string()) })).describe("Newest first"),
});

export type BackupState = z.infer<typeof backupState>;
export type BackupList = z.infer<typeof backupList>;
