import fc from "fast-check";
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { AuditError, type AuditLog } from "../../audit/log";
import { KEY, checkpointOf, collect, editLines, filledLog, linesOf, newLog, recordsOf, textOf } from "./support";

const contents = (log: AuditLog) =>
  [log.path, checkpointOf(log)].map((path) => existsSync(path) && readFileSync(path, "latin1"));

async function expectRefusal(log: AuditLog, problem: string, advice: RegExp) {
  const before = contents(log);
  const error = await log.append({ kind: "run" }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(AuditError);
  expect(error).toMatchObject({ problem, message: expect.stringMatching(advice) });
  expect(contents(log)).toEqual(before);
}

async function spyOnFiles(log: AuditLog, method: "read" | "sync") {
  const file = await open(log.path);
  await file.close();
  onTestFinished(() => void vi.restoreAllMocks());
  return vi.spyOn(Object.getPrototypeOf(file), method);
}

describe("append refuses, changing nothing,", () => {
  it("another key or another tenant, with or without the checkpoint", async () => {
    const log = await filledLog(2);
    for (let round = 0; round < 2; round++) {
      await expectRefusal(newLog({ path: log.path, key: "other" }), "wrong-key", /HIVEFORGE_AUDIT_KEY.*afresh/);
      await expectRefusal(newLog({ path: log.path, tenant: "beta" }), "wrong-tenant", /"acme", not "beta"/);
      rmSync(checkpointOf(log), { force: true });
    }
  });

  it("a truncated or missing log, until the checkpoint is moved aside too", async () => {
    const log = await filledLog(3);
    editLines(log, (lines) => lines.pop());
    await expectRefusal(log, "truncated", /3 records.*Bring.*afresh/);
    rmSync(log.path);
    await expectRefusal(log, "missing", /Bring.*afresh/);
    rmSync(checkpointOf(log));
    expect((await log.append({ kind: "run" })).seq).toBe(0);
  });

  it("an edited last record", async () => {
    const log = await filledLog(3);
    writeFileSync(log.path, textOf(log).replace('"n":2', '"n":9'));
    await expectRefusal(log, "altered", /audit verify/);
  });

  it("a damaged checkpoint", async () => {
    const log = await filledLog(3);
    writeFileSync(checkpointOf(log), "{}");
    await expectRefusal(log, "bad-checkpoint", /Restore/);
  });

  it.each(["some notes", "some notes\n"])("a file that is no log: %j", async (text) => {
    const log = newLog();
    writeFileSync(log.path, text);
    await expectRefusal(log, "altered", /afresh/);
  });

  it("a place that cannot be written", async () => {
    await expectRefusal(newLog({ path: join((await filledLog(1)).path, "log") }), "unwritable", /--audit-log/);
    const folder = newLog();
    mkdirSync(folder.path);
    await expect(folder.append({ kind: "run" })).rejects.toThrow(/not a file/);
  });

  it("a whole call when the disk is full", async () => {
    const log = await filledLog(2);
    appendFileSync(log.path, '{"act');
    (await spyOnFiles(log, "sync")).mockRejectedValueOnce(new Error("ENOSPC"));
    await expectRefusal(log, "unwritable", /ENOSPC/);
  });

  it.each([{ kind: "" }, { kind: "note", n: 1n }, { kind: "note", text: "x".repeat(2 ** 20) }])(
    "a whole call with one bad entry (%#)",
    async (entry) => {
      const log = await filledLog(1);
      await expect(log.append({ kind: "run" }, entry)).rejects.toMatchObject({ problem: "bad-entry" });
      expect((await log.append({ kind: "run" })).seq).toBe(1);
    },
  );
});

describe("after a crash", () => {
  it("at any byte of a write, the next append keeps what was there and the chain verifies", async () => {
    const log = await filledLog(2);
    const [before, checkpoint] = [readFileSync(log.path), readFileSync(checkpointOf(log))];
    await log.append({ kind: "backup", head: await log.head(), note: '€"}' }, { kind: "run" });
    const written = readFileSync(log.path).subarray(before.length);
    const crashes = fc.asyncProperty(fc.nat(written.length), async (length) => {
      const part = written.subarray(0, length);
      writeFileSync(log.path, Buffer.concat([before, part]));
      writeFileSync(checkpointOf(log), checkpoint);
      const whole = length === 0 || written[length] === 10 || written[length - 1] === 10;
      expect((await log.verifyChain()).verdict).toBe(whole ? "intact" : "torn");

      await log.append({ kind: "run" });
      expect((await log.verifyChain()).verdict).toBe("intact");
      const kept = recordsOf(log).flatMap((record) => (record.kind === "torn" ? [record.base64] : []));
      expect(kept).toEqual(whole ? [] : [part.subarray(part.lastIndexOf(10) + 1).toString("base64")]);
    });
    const firstEnd = written.indexOf(10);
    const edges = [0, firstEnd - 1, firstEnd, firstEnd + 1, written.indexOf("€") + 1, written.length];
    await fc.assert(crashes, { seed: 2, numRuns: 25, examples: edges.map((edge): [number] => [edge]) });
  });

  it("that left more zeros than a record holds, all are kept", async () => {
    const log = await filledLog(1);
    appendFileSync(log.path, Buffer.alloc(1_200_000));
    await log.append({ kind: "run" });
    const pieces = recordsOf(log).map((record) => Buffer.from(record.base64 ?? "", "base64"));
    expect(Buffer.concat(pieces).equals(Buffer.alloc(1_200_000))).toBe(true);
    expect(await log.verifyChain()).toMatchObject({ ok: true, message: expect.stringContaining("crash") });
  });

  it("in the very first write, the log starts normally", async () => {
    const log = newLog();
    (await spyOnFiles(await filledLog(1), "sync")).mockRejectedValueOnce(new Error("EIO"));
    await expect(log.append({ kind: "run" })).rejects.toThrow("EIO");
    writeFileSync(log.path, '{"act');
    await log.append({ kind: "run" });
    expect(recordsOf(log).map((record) => record.kind)).toEqual(["torn", "run"]);
  });
});

it("records a lost checkpoint rather than hide it", async () => {
  const log = await filledLog(2);
  rmSync(checkpointOf(log));
  await log.append({ kind: "run" });
  expect(recordsOf(log)[2].kind).toBe("checkpoint-lost");
  expect(await log.verifyChain()).toMatchObject({ ok: true, message: expect.stringContaining("lost checkpoint") });
});

it("lands calls in the order in which they were made, and writes nothing for an empty one", async () => {
  const log = newLog();
  expect(await log.contains(await log.append())).toBe(true);
  expect(contents(log)).toEqual([false, false]);
  const heads = await Promise.all([0, 1, 2, 3].map((n) => log.append({ kind: "note", n })));
  expect(heads.map((head) => head.seq)).toEqual([0, 1, 2, 3]);
});

it("masks secrets and its own key, and only then cuts output to its tail", async () => {
  const log = newLog({ secrets: ["acme", "command"] });
  log.addSecrets(["s3cret-".repeat(8)]);
  const output = `${"y".repeat(99)}${"s3cret-".repeat(8)}${"x".repeat(16_350)}`;
  await log.append({ kind: "command", server: "acme", command: `echo acme ${KEY}`, output });
  const [record] = recordsOf(log);
  expect(record).toMatchObject({ kind: "command", tenant: "acme", server: "acme" });
  expect(record.command).toBe("echo [redacted] [redacted]");
  expect(record.output).toMatch(/^…y{23}\[redacted\]x{16350}$/);
});

describe("reading", () => {
  it("finds nothing in a log that does not exist", async () => {
    const log = newLog();
    expect(await log.head()).toBeUndefined();
    expect(await log.contains({ seq: 0, sig: "a" })).toBe(false);
    expect(await collect(log.records({ after: 3 }))).toEqual([]);
  });

  it("finds every record, whatever the lengths of the lines", async () => {
    const lengths = fc.array(fc.oneof(fc.nat(300), fc.nat(140_000)), { minLength: 1, maxLength: 7 });
    const property = fc.asyncProperty(lengths, async (sizes) => {
      const log = newLog();
      const head = await log.append(...sizes.map((size) => ({ kind: "note", text: "x".repeat(size) })));
      const all = recordsOf(log);
      expect(await log.head()).toEqual(head);
      for (const { seq, sig } of all) {
        expect(await log.contains({ seq, sig })).toBe(true);
        expect(await log.contains({ seq: seq + 1, sig })).toBe(false);
        expect((await log.findLast((record) => record.seq === seq))?.sig).toBe(sig);
        expect(await collect(log.records({ after: seq }))).toEqual(all.slice(seq + 1));
      }
    });
    await fc.assert(property, { seed: 3, numRuns: 8 });
  });

  it("trusts only signed records, but still lists the others", async () => {
    const log = await filledLog(6);
    const all = recordsOf(log);
    editLines(log, (lines) => lines.splice(2, 2, "junk", lines[3]!.replace('"n":3', '"n":9')));
    const held = await Promise.all(all.map((record) => log.contains(record)));
    expect(held).toEqual([true, true, false, false, true, true]);
    expect(await log.findLast((record) => record.seq < 4)).toMatchObject({ seq: 1 });
    expect(await log.findLast((record) => record.seq < 4, { after: 1 })).toBeUndefined();
    expect((await collect(log.records())).map((record) => record.n)).toEqual([0, 1, 9, 4, 5]);
  });

  it("touches a small part of a long log to append or to look up", async () => {
    const log = newLog();
    await log.append(...Array.from({ length: 1000 }, () => ({ kind: "note", text: "x".repeat(8000) })));
    const middle = JSON.parse(linesOf(log)[400]!);
    const reads = await spyOnFiles(log, "read");
    const bytesRead = () => reads.mock.calls.reduce((sum, call) => sum + (call[2] as number), 0);
    await log.append({ kind: "run" });
    expect(bytesRead()).toBeLessThan(150_000);
    expect(await log.contains(middle)).toBe(true);
    expect(bytesRead()).toBeLessThan(2_000_000);
  });
});
