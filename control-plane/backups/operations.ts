import { changeTenant } from "../fleet/rows";
import type { RulesOf } from "../operations/types";
import type { BACKUP_PERFORMERS } from "./perform";
import { noteBackup, noteFailure } from "./state";

export const BACKUP_RULES: RulesOf<typeof BACKUP_PERFORMERS> = {
  backups: {
    // The command makes backups too, of which only the repository tells.
    async ended(_plane, tx, { tenant: { slug, url, backup }, outcome: { value } }) {
      const isOwn = (domain: string): boolean => !url || `.${new URL(url).hostname}`.endsWith(`.${domain}`);
      const newest = value?.backups.find((each) => !each.earlierTenant && !each.partial && isOwn(each.domain));
      if (newest && newest.at > (backup?.at ?? "")) await noteBackup(tx, slug, newest.id, newest.at);
    },
  },
  backup: {
    isExclusive: true,
    isKept: true,
    async ended({ log }, tx, { tenant, outcome: { value, thrown } }) {
      if (!thrown) {
        for (const warning of value.warnings) log(`${tenant.slug}: ${warning}`);
        return noteBackup(tx, tenant.slug, value.id, value.at);
      }
      // It had waited for a teardown, which made a backup of its own.
      if (tenant.teardown || !tenant.outline) return;
      log(`${tenant.slug}: its backup failed. ${thrown.message}`);
      await noteFailure(tx, tenant, thrown.message);
    },
  },
  verify: { isKept: true },
  restore: {
    isExclusive: true,
    isKept: true,
    async ended(_plane, tx, { tenant: { slug }, operation: { actor }, input, outcome: { value, thrown } }) {
      const last = value?.backupsBefore.at(-1);
      if (last) await noteBackup(tx, slug, last.id, last.at);
      const message = thrown
        ? `The restore of backup ${input.backup} failed. ${thrown.message}`
        : `${actor} restored backup ${value.id}.`;
      await changeTenant(tx, slug, {}, message);
    },
  },
};
