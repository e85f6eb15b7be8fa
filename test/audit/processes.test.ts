import { spawn } from "node:child_process";
import { once } from "node:events";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { expect, it, onTestFinished } from "vitest";
import type { Head } from "../../audit/log";
import { lockHolder } from "../../core/file-lock";
import { KEY, filledLog, recordsOf, scratch } from "./support";

const built = (name: string) => JSON.stringify(resolve(__dirname, "../../dist/audit", name));

/** Starts `count` processes on the built code, and lets them all run `body` at the same moment. */
async function startTogether(count: number, body: string, input: object) {
  const script = `
    const { AuditLog } = require(${built("log")});
    const { acquireLock } = require(${built("../core/file-lock")});
    const { auditKey } = require(${built("key")});
    const input = JSON.parse(process.argv[1]);
    const say = (value) => require("node:fs").writeSync(1, JSON.stringify(value) + "\\n");
    process.stdin.once("data", async () => { ${body} });
    say("ready");`;
  const workers = Array.from({ length: count }, () => {
    const child = spawn(process.execPath, ["-e", script, JSON.stringify(input)], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    const closed = once(child, "close");
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const kill = async () => void (child.kill("SIGKILL"), await closed);
    onTestFinished(kill);
    return { child, kill, next: async () => JSON.parse((await lines.next()).value ?? "null") };
  });
  for (const worker of workers) expect(await worker.next()).toBe("ready");
  for (const { child } of workers) child.stdin.write("go");
  return workers;
}

it("keeps one chain of many writers, with no false alarm meanwhile", async () => {
  const log = await filledLog(1);
  const body = `
    const log = new AuditLog({ ...input, run: String(process.pid) });
    for (let n = 0; n < 15; n++) await log.append({ kind: "intent", n }, { kind: "command", text: "x".repeat(9000) });
    say("done");`;
  const workers = await startTogether(4, body, { path: log.path, key: KEY, tenant: "acme" });
  let writing = true;
  const results = Promise.all(workers.map((worker) => worker.next())).finally(() => (writing = false));
  while (writing) expect(await log.verifyChain()).toMatchObject({ verdict: "intact" });

  expect(await results).toEqual(["done", "done", "done", "done"]);
  expect(await log.verifyChain()).toMatchObject({ ok: true, records: 121 });
  const records = recordsOf(log);
  for (const { seq, run } of records.filter((record) => record.kind === "intent")) {
    expect(records[seq + 1]).toMatchObject({ kind: "command", run });
  }
});

it("loses no acknowledged record when writers are killed", async () => {
  const log = await filledLog(1);
  const body = `
    const log = new AuditLog(input);
    for (;;) say(await log.append({ kind: "command", text: "x".repeat(20000) }));`;
  const workers = await startTogether(4, body, { path: log.path, key: KEY, tenant: "acme" });
  const acknowledged: Head[] = [];
  await Promise.all(
    workers.map(async ({ child, next }, index) => {
      for (let count = 0, head; (head = await next()); count++) {
        acknowledged.push(head);
        if (count === 2 + index) setTimeout(() => child.kill("SIGKILL"), index);
      }
    }),
  );
  await log.append({ kind: "run" });
  expect((await log.verifyChain()).verdict).toBe("intact");
  const records = recordsOf(log);
  expect(acknowledged.length).toBeGreaterThanOrEqual(18);
  for (const head of acknowledged) expect(records[head.seq]).toMatchObject(head);
});

it("gives a killed holder's lock to exactly one of several processes", async () => {
  const path = join(scratch(), "run.lock");
  const body = `say(await acquireLock(input.path, { waitMs: 0 }).then(() => "held", (error) => error.name));`;
  const [first] = await startTogether(1, body, { path });
  expect(await first!.next()).toBe("held");
  expect(await lockHolder(path)).toMatchObject({ pid: first!.child.pid });
  await first!.kill();
  expect(await lockHolder(path)).toBeUndefined();

  const results = await Promise.all((await startTogether(4, body, { path })).map((worker) => worker.next()));
  expect(results.sort()).toEqual(["LockHeldError", "LockHeldError", "LockHeldError", "held"]);
});

it("gives processes that all find no key the same one", async () => {
  const workers = await startTogether(4, "say(auditKey(input, { create: true }));", { HIVEFORGE_HOME: scratch() });
  const keys = await Promise.all(workers.map((worker) => worker.next()));
  expect([...new Set(keys)]).toEqual([expect.stringMatching(/^[0-9a-f]{64}$/)]);
});
