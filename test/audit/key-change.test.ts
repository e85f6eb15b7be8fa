import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { Chain, ORIGIN } from "../../audit/chain";
import type { AuditLog } from "../../audit/log";
import { KEY, checkpointOf, collect, editLines, filledLog, linesOf, newLog, recordsOf, textOf } from "./support";

const [SECOND, THIRD] = ["the second key, of some length", "the third key, of some length"];
const AUTHOR = { run: "run-2", actor: "leaver", dryRun: false };
const under = (key: string, { path }: AuditLog) => newLog({ key, path });
const verdictOf = async (log: AuditLog) => (await log.verifyChain()).verdict;

/** Five records, the change, and one more. */
async function changed() {
  const old = await filledLog(5);
  const before = { text: textOf(old), checkpoint: readFileSync(checkpointOf(old)) };
  await old.changeKey(SECOND);
  const log = under(SECOND, old);
  await log.append({ kind: "run" });
  return { log, old, before };
}

describe("a log whose key was changed", () => {
  it("keeps its records, which the newest key alone verifies, and shows no key", async () => {
    const { log, before } = await changed();
    await log.changeKey(THIRD);
    const newest = under(THIRD, log);
    expect(textOf(log).startsWith(before.text)).toBe(true);
    expect(await newest.verifyChain()).toMatchObject({ verdict: "intact", records: 8 });
    expect(await collect(newest.signedRecords())).toEqual(recordsOf(log));
    expect([KEY, SECOND, THIRD].filter((key) => textOf(log).includes(key))).toEqual([]);
  });

  it("is refused under the old key, which is told why", async () => {
    const { old } = await changed();
    expect(await verdictOf(old)).toBe("wrong-key");
    await expect(old.append({ kind: "run" })).rejects.toThrow("has gone on under a new key");
  });

  it("shows a record that the old key has added, or rewritten with all that follows it", async () => {
    const { log } = await changed();
    const [whole, records, chain] = [linesOf(log), recordsOf(log), new Chain(KEY, "acme")];
    const forged = (after: number, count: number) =>
      chain.extend(records[after] ?? ORIGIN, Array(count).fill({ kind: "forged" }), AUTHOR).lines;
    const cases = [
      [[...whole, ...forged(6, 1)], 7],
      [[...whole.slice(0, 2), ...forged(1, 3), ...whole.slice(5)], 5],
      [[...forged(-1, 5), ...whole.slice(5)], 5],
      [[...whole.slice(0, 6), ...forged(5, 1)], 6],
    ] as const;
    for (const [lines, badIndex] of cases) {
      editLines(log, (all) => all.splice(0, Infinity, ...lines));
      expect(await under(SECOND, log).verifyChain()).toMatchObject({ verdict: "altered", badIndex });
    }
  });

  it("is not taken back to the old key, or vouched for by that key's checkpoint", async () => {
    const { log, before } = await changed();
    writeFileSync(checkpointOf(log), before.checkpoint);
    expect(await verdictOf(log)).toBe("no-checkpoint");
    writeFileSync(log.path, before.text);
    expect(await verdictOf(log)).toBe("wrong-key");
    await expect(log.append({ kind: "run" })).rejects.toMatchObject({ problem: "wrong-key" });
  });

  it("is finished after a crash before its checkpoint", async () => {
    const old = await filledLog(2);
    const checkpoint = readFileSync(checkpointOf(old));
    await old.changeKey(SECOND);
    writeFileSync(checkpointOf(old), checkpoint);
    await newLog({ path: old.path, keys: () => ({ key: KEY, next: SECOND }) }).changeKey(SECOND);
    expect(await verdictOf(under(SECOND, old))).toBe("intact");
  });

  it("names a damaged record on either side of the change", async () => {
    for (const badIndex of [3, 6]) {
      const { log } = await changed();
      editLines(log, (lines) => (lines[badIndex] = "junk"));
      expect(await under(SECOND, log).verifyChain()).toMatchObject({ verdict: "altered", badIndex });
    }
  });
});
