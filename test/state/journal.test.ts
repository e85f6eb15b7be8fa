import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { AuditLog } from "../../audit/log";
import { directory } from "../../host/steps";
import { recordIntent, recordOutcome } from "../../state/journal";

const root = mkdtempSync(join(tmpdir(), "hf-journal-"));
afterAll(() => rmSync(root, { recursive: true }));

const open = (name: string, actor = "first") =>
  new AuditLog({ path: join(root, name), key: "key", tenant: "acme", actor });
const hardening = { name: "hardening", steps: [directory("/srv", "0700")], secrets: [] };
const outcome = (server: string, facts = {}, execution?: string) => ({
  server,
  phase: "hardening",
  execution,
  steps: [
    { step: "directory /srv", status: "changed" as const, exitCode: 0, durationMs: 5, output: "", facts, warnings: [] },
  ],
});

describe("the journal", () => {
  it("records an execution once, under whoever started it, however late or often its entry is made", async () => {
    await recordIntent(open("once"), "web", hardening);
    const later = open("once", "second");
    const head = await recordOutcome(later, outcome("web", {}, "e1"));
    expect(await recordOutcome(later, outcome("web", {}, "e1"))).toEqual(head);
    const records = [];
    for await (const { kind, actor, command } of later.records()) records.push([kind, actor, command]);
    expect(records).toEqual([
      ["intent", "first", undefined],
      ["command", "first", "ensure_directory /srv 0700"],
      ["phase", "first", undefined],
    ]);
  });
});
