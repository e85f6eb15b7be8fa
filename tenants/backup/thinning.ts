/** Which of a tenant's backups stay, and deleting the others. */
import type { Restic, Snapshot } from "./restic";
import { FORMER, MANIFEST, OURS, PARTIAL, hasTag, summaryOf, tagOf } from "./snapshots";
import type { BackupSummary } from "./types";

const DAY_MS = 86_400_000;
const dayOf = (time: Date): number => Math.floor(time.getTime() / DAY_MS);

/** The newest backup of each period stays, for the last `count` periods that have one. So a time without backups drops none. */
const RULE = [
  { count: 7, periodOf: dayOf },
  // 1970 began on a Thursday, and a week begins on Monday.
  { count: 4, periodOf: (time: Date) => Math.floor((dayOf(time) + 3) / 7) },
  { count: 12, periodOf: (time: Date) => time.getUTCFullYear() * 12 + time.getUTCMonth() },
];

const SPARED_DAYS = 90;

/** The next backup of that day has other data altogether, so it must not take the place of such a one. */
export function isSpared({ before, time }: BackupSummary, now: Date): boolean {
  return before !== undefined && Date.parse(time) >= now.getTime() - SPARED_DAYS * DAY_MS;
}

/** Those of the backups that the rule drops. All from the day before `now` on stay, and so does the newest. */
export function toDrop<T extends { time: string }>(backups: readonly T[], now: Date): T[] {
  const newestFirst = [...backups].sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  const kept = new Set(newestFirst.filter(({ time }) => Date.parse(time) >= now.getTime() - DAY_MS));
  for (const { count, periodOf } of RULE) {
    const periods = new Set<number>();
    for (const backup of newestFirst) {
      const period = periodOf(new Date(backup.time));
      if (periods.has(period) || periods.size === count) continue;
      periods.add(period);
      kept.add(backup);
    }
  }
  return newestFirst.filter((backup) => !kept.has(backup));
}

/** A replaced or moved server lacks its former roles' data, so the newest backup of each may be the last copy. */
export function lastOfFormerRoles(manifests: readonly Snapshot[]): Snapshot[] {
  const oldestFirst = [...manifests].sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
  const tagged = oldestFirst.flatMap((each) =>
    (each.tags ?? []).filter((tag) => tag.startsWith(FORMER)).map((tag) => [tag, each] as const),
  );
  return [...new Map(tagged).values()];
}

/**
 * Deletes what the rule drops, and the archives of backups that broke off. It goes by the tenant's id, so it leaves
 * alone the backups of an earlier tenant with the same slug, which may be the very ones that are about to be restored.
 * @param now The time of the backup that has just been made.
 */
export async function thinBackups(restic: Restic, tenantId: string, now: Date): Promise<BackupSummary[]> {
  const snapshots = await restic.snapshots(OURS, `id=${tenantId}`);
  const manifests = snapshots.filter((each) => hasTag(each, MANIFEST));
  const isWhole = (manifest: Snapshot): boolean =>
    !hasTag(manifest, PARTIAL) &&
    snapshots.filter((each) => tagOf(each, "set") === tagOf(manifest, "set")).length > Number(tagOf(manifest, "parts"));
  const ruled = manifests.filter((each) => !isSpared(summaryOf(each), now));
  // A backup that lacks something never takes the place of one that is whole.
  const groups = [ruled.filter(isWhole), ruled.filter((each) => !isWhole(each))];
  const last = lastOfFormerRoles(manifests);
  const dropped = groups.flatMap((group) => toDrop(group, now)).filter((each) => !last.includes(each));
  const keptSets = new Set(manifests.filter((each) => !dropped.includes(each)).map((each) => tagOf(each, "set")));
  const archives = snapshots.filter(
    (each) => !hasTag(each, MANIFEST) && !keptSets.has(tagOf(each, "set")) && Date.parse(each.time) < now.getTime(),
  );
  // The manifests go first, so that no backup is ever listed without its archives.
  await restic.forget(dropped);
  await restic.forget(archives, { prune: true });
  return dropped.map(summaryOf);
}
