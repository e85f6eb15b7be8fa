import fc from "fast-check";
import { expect, it } from "vitest";
import { isSpared, lastOfFormerRoles, toDrop } from "../../../tenants/backup/thinning";

const HOUR = 3_600_000;
const at = (milliseconds: number) => ({ time: new Date(milliseconds).toISOString() });
const thinned = (backups: { time: string }[], now: number) => {
  const dropped = toDrop(backups, new Date(now));
  return backups.filter((backup) => !dropped.includes(backup));
};

it("keeps the last day's backups, and the newest of 7 days, 4 weeks and 12 months", () => {
  let kept: { time: string }[] = [];
  // Up to a Wednesday.
  for (let now = Date.parse("2029-01-01T06:00Z"); now <= Date.parse("2030-06-19T18:00Z"); now += 12 * HOUR) {
    kept = thinned([...kept, at(now)], now);
  }
  const evenings = (...days: string[]) => days.map((day) => `${day}T18`);
  expect(kept.map(({ time }) => time.slice(0, 13))).toEqual([
    ...evenings("2029-07-31", "2029-08-31", "2029-09-30", "2029-10-31", "2029-11-30", "2029-12-31"),
    ...evenings("2030-01-31", "2030-02-28", "2030-03-31", "2030-04-30", "2030-05-31", "2030-06-02", "2030-06-09"),
    ...evenings("2030-06-13", "2030-06-14", "2030-06-15", "2030-06-16", "2030-06-17", "2030-06-18"),
    ...["2030-06-19T06", "2030-06-19T18"],
  ]);
});

it("never drops the newest, nor more on a second run, whatever the clock says", () => {
  const hours = fc.integer({ min: 0, max: 30_000 }).map((each) => each * HOUR);
  fc.assert(
    fc.property(fc.uniqueArray(hours, { minLength: 1, maxLength: 60, size: "max" }), hours, (times, now) => {
      const kept = thinned(times.map(at), now);
      expect(kept).toContainEqual(at(Math.max(...times)));
      expect(thinned(kept, now)).toEqual(kept);
    }),
  );
});

it("spares a backup from before a restore for 90 days", () => {
  const backup = { id: "", slug: "", domain: "", bytes: 0, ...at(0), before: "restore" } as const;
  expect([90, 91].map((days) => isSpared(backup, new Date(days * 24 * HOUR)))).toEqual([true, false]);
});

it("keeps the newest backup of each former role's data, though later ones lack it", () => {
  const manifests = [["former=a.app", "former=a.vpn"], ["former=a.app"], ["former=b.app"], []].map((tags, day) => ({
    ...at((day + 1) * 24 * HOUR),
    ...{ id: `${day + 1}`, tags, paths: [] },
  }));
  const kept = (all: typeof manifests) =>
    lastOfFormerRoles(all)
      .map(({ id }) => id)
      .sort();
  expect(kept(manifests.toReversed())).toEqual(["1", "2", "3"]);
  expect(kept([{ ...manifests[1]!, ...at(0), id: "0" }, ...manifests.slice(1)])).toEqual(["2", "3"]);
});
