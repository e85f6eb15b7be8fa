import { mkdirSync, readFileSync, readdirSync, renameSync, utimesSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { acquireLock, fileLocks, lockHolder } from "../../core/file-lock";
import { LockHeldError } from "../../core/lock";
import { scratch } from "../audit/support";

const newPath = () => join(scratch(), "run.lock");

/** A lock of this process, changed to look like somebody else's. */
async function lockMarked(mark: object, heardAt = new Date()) {
  const path = newPath();
  await acquireLock(path, { waitMs: 0 });
  const file = join(path, readdirSync(path)[0]!);
  const claim = JSON.parse(readFileSync(file, "utf8"));
  writeFileSync(file, JSON.stringify({ ...claim, mark: { ...claim.mark, ...mark } }));
  utimesSync(file, heardAt, heardAt);
  return path;
}

it("names its holder to whoever is refused, and leaves nothing when released", async () => {
  const path = newPath();
  const lock = await acquireLock(path, { holder: { operation: "up" }, waitMs: 0 });
  const holder = { pid: process.pid, host: hostname(), since: expect.stringMatching(/Z$/), operation: "up" };
  const error = await acquireLock(path, { waitMs: 20 }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(LockHeldError);
  expect(error).toMatchObject({ holder, message: expect.stringContaining("operation up") });
  expect(await lockHolder(path)).toEqual(holder);
  await lock.release();
  expect(await lockHolder(path)).toBeUndefined();
  expect(readdirSync(dirname(path))).toEqual([]);
});

it("passes to a waiter, whom a second release does not unseat", async () => {
  const path = newPath();
  const first = await acquireLock(path, { waitMs: 0 });
  const waiting = acquireLock(path, { holder: { who: "second" }, waitMs: 30_000 });
  await first.release();
  await waiting;
  await first.release();
  expect(await lockHolder(path)).toMatchObject({ who: "second" });
});

it.runIf(process.platform === "linux")("goes to one of several contenders when its pid was reused", async () => {
  const path = await lockMarked({ ticks: "1" });
  const results = await Promise.allSettled([1, 2, 3, 4].map(() => acquireLock(path, { waitMs: 0 })));
  expect(results.filter((result) => result.status === "fulfilled")).toHaveLength(1);
});

it("sees a reused pid without /proc: the process is younger than the last heartbeat", async () => {
  expect(await lockHolder(await lockMarked({ ticks: undefined }))).toBeDefined();
  expect(await lockHolder(await lockMarked({ ticks: undefined }, new Date(0)))).toBeUndefined();
});

it("goes by the heartbeat for a holder on another machine", async () => {
  const elsewhere = { space: "another machine", pid: 2 ** 30 };
  expect(await lockHolder(await lockMarked(elsewhere))).toBeDefined();
  expect(await lockHolder(await lockMarked(elsewhere, new Date(Date.now() - 61_000)))).toBeUndefined();
});

it("takes over a claim that a power cut emptied", async () => {
  const path = await lockMarked({});
  writeFileSync(join(path, readdirSync(path)[0]!), "");
  await acquireLock(path, { holder: { who: "next" }, waitMs: 0 });
  expect(await lockHolder(path)).toMatchObject({ who: "next" });
});

it("never clears a folder that holds other files", async () => {
  const path = newPath();
  mkdirSync(path);
  writeFileSync(join(path, "notes.txt"), "mine");
  await expect(acquireLock(path, { waitMs: 0 })).rejects.toThrow(/other files/);
  expect(readdirSync(path)).toEqual(["notes.txt"]);
});

it("lists the live holders in a folder, and not the dead or the released", async () => {
  const folder = dirname(await lockMarked({ pid: 2 ** 30 }));
  renameSync(join(folder, "run.lock"), join(folder, "dead"));
  const locks = fileLocks(folder);
  await locks.acquire("held", { doing: "up" });
  await (await locks.acquire("released", {})).release();
  expect([...(await locks.holders())]).toEqual([["held", expect.objectContaining({ doing: "up", pid: process.pid })]]);
  expect(await fileLocks(join(folder, "absent")).holders()).toEqual(new Map());
});
