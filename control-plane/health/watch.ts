import { type Chore, every } from "../chores";
import type { Plane } from "../plane";
import { DEFAULTS, type ServeOptions } from "../settings";
import { deliverAnnouncements } from "./deliver";
import { queueDueCheck } from "./schedule-checks";
import { SiteWatcher } from "./sites";
import { followEdits, forgetUnfetched, matchFleet, spread } from "./upkeep";

const [MAX_TICK_SECONDS, MAX_UPKEEP_SECONDS] = [2, 10];

function watchSites(plane: Plane, periodSeconds: number): Chore {
  const tickSeconds = Math.min(MAX_TICK_SECONDS, periodSeconds / 5);
  const watcher = new SiteWatcher(plane, periodSeconds, tickSeconds);
  const ticking = every(plane, tickSeconds * 1000, () => watcher.tick());
  return { stop: () => ticking.stop().then(() => watcher.close()) };
}

export function watchHealth(plane: Plane, options: ServeOptions): Chore[] {
  // A dry run has no servers, and a live tenant may well have one of its names.
  const isReal = plane.target.mode !== "dry-run";
  const fetchSeconds = isReal ? (options.watchSeconds ?? DEFAULTS.watchSeconds) : 0;
  const checkSeconds = isReal ? (options.checkHours ?? DEFAULTS.checkHours) * 3600 : 0;
  const upkeep = async (): Promise<void> => {
    await matchFleet(plane);
    if (fetchSeconds > 0) {
      await followEdits(plane);
      await spread(plane, "fetch_at", fetchSeconds);
    }
    if (isReal) await forgetUnfetched(plane, fetchSeconds > 0);
    if (checkSeconds > 0) await spread(plane, "check_at", checkSeconds);
  };
  const upkeepSeconds = Math.min(MAX_UPKEEP_SECONDS, fetchSeconds || Infinity, checkSeconds || Infinity);
  return [
    every(plane, upkeepSeconds * 1000, upkeep),
    // At most 17,000 checks a day.
    ...(checkSeconds > 0 ? [every(plane, (upkeepSeconds * 1000) / 2, () => queueDueCheck(plane, checkSeconds))] : []),
    ...(fetchSeconds > 0 ? [watchSites(plane, fetchSeconds)] : []),
    ...deliverAnnouncements(plane),
  ];
}
