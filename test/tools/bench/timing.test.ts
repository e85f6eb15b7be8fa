import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import type { Printer } from "../../../cli/output/printer";
import { ProgressView } from "../../../cli/progress";
import { withCleanUp } from "../../../tools/bench/speed/clean-up";
import { MILESTONES } from "../../../tools/bench/speed/contestants/hiveforge";
import { profileOf } from "../../../tools/bench/speed/profile";
import { timed } from "../../../tools/bench/speed/timed";

const shell = (script: string) => ["/bin/sh", "-c", script];

describe("the profile", () => {
  it("cuts the command's own progress into stages that add up to the run", () => {
    const printed: string[] = [];
    const view = new ProgressView({ line: (spans: string[]) => printed.push(spans.join("")) } as unknown as Printer);
    for (const state of ["started", "done"] as const) {
      view.onProgress({ type: "resource", state, action: "create", what: "linode instance all-in-one" });
    }
    for (const phase of ["ready", "healthcheck"]) {
      for (const state of ["started", "ok"] as const) view.onProgress({ type: "phase", state, server: "app", phase });
    }
    const lines = printed.map((text, index) => ({ text, at: 2 ** index }));
    expect(Object.entries(profileOf(lines, MILESTONES.build, 35))).toEqual([
      ["before the request", 1],
      ["instance", 1],
      ["ready", 6],
      ["healthcheck", 24],
      ["after the last probe", 3],
    ]);
  });
});

describe("a timed command", () => {
  it("gives no figure when it fails, but its last words", async () => {
    await expect(timed("It", shell("echo broken >&2; exit 3"), { env: {} })).rejects.toThrow("code 3:\nbroken");
  });

  it("is given the time to clean up after an interrupt, and gives no figure", async () => {
    const cwd = mkdtempSync(join(tmpdir(), "bench-"));
    onTestFinished(() => rmSync(cwd, { recursive: true }));
    const stop = new AbortController();
    const script = `
      const waiting = setTimeout(() => {}, 50_000);
      process.on("SIGINT", () => setTimeout(() => (fs.writeFileSync("cleaned", ""), clearTimeout(waiting)), 100));
      fs.writeFileSync("begun", "");`;
    const running = timed("It", [process.execPath, "-e", script], { env: process.env, cwd, signal: stop.signal });
    await vi.waitUntil(() => existsSync(join(cwd, "begun")), 30_000);
    stop.abort(new Error("Interrupted."));
    await expect(running).rejects.toThrow("Interrupted.");
    expect(existsSync(join(cwd, "cleaned"))).toBe(true);
  });
});

describe("cleaning up", () => {
  it("undoes everything, last first, past failures, and reports them all", async () => {
    const undone: string[] = [];
    const work = withCleanUp(async (defer) => {
      defer(() => undone.push("firewall"));
      defer(() => Promise.reject(new Error("The API is down.")));
      defer(() => undone.push("record"));
      throw new Error("The probe failed.");
    });
    await expect(work).rejects.toThrow("The probe failed.\nCleaning up failed: The API is down.");
    expect(undone).toEqual(["record", "firewall"]);
  });
});
