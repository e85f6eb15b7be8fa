import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  readdirSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { pulumiSettings } from "../../engine/settings";
import { holdersIn, mayBeAlive } from "../../engine/stack-locks";

const root = mkdtempSync(join(tmpdir(), "hf-settings-"));
afterAll(() => rmSync(root, { recursive: true }));
const newHome = () => join(mkdtempSync(join(root, "h")), "home");

describe("the stacks' passphrase", () => {
  it("is generated once for an empty backend, in a private home", () => {
    const env = { HIVEFORGE_HOME: newHome() };
    const file = pulumiSettings(env).PULUMI_CONFIG_PASSPHRASE_FILE!;
    const first = readFileSync(file, "utf8");
    expect(first.length).toBeGreaterThan(40);
    expect(readFileSync(pulumiSettings(env).PULUMI_CONFIG_PASSPHRASE_FILE!, "utf8")).toBe(first);
    expect([statSync(env.HIVEFORGE_HOME).mode & 0o777, statSync(file).mode & 0o777]).toEqual([0o700, 0o600]);
  });

  it("is never generated beside the user's own, or for a backend that holds stacks", () => {
    const home = newHome();
    expect(
      JSON.stringify(pulumiSettings({ HIVEFORGE_HOME: home, PULUMI_CONFIG_PASSPHRASE: "my own words" })),
    ).not.toMatch(/my own|PASSPHRASE/);
    mkdirSync(join(home, "stacks/.pulumi/stacks/hiveforge"), { recursive: true });
    writeFileSync(join(home, "stacks/.pulumi/stacks/hiveforge/acme.json"), "{}");
    expect(pulumiSettings({ HIVEFORGE_HOME: home })).not.toHaveProperty("PULUMI_CONFIG_PASSPHRASE_FILE");
    expect(existsSync(join(home, "passphrase"))).toBe(false);
  });
});

describe("an engine's lock", () => {
  const line = (host: string, pid: number, at = new Date()) =>
    `  file:///s/x.json: created by ann@${host} (pid ${pid}) at ${at.toISOString().replace(/\.\d+/, "")}`;

  it("counts as dead only when its process is gone from this very machine", () => {
    const holders = holdersIn(
      [line(hostname(), process.pid), line(hostname(), 2 ** 30), line("elsewhere", 2 ** 30)].join("\n"),
    );
    expect(holders.map(mayBeAlive)).toEqual([true, false, true]);
  });

  it.runIf(process.platform === "linux")("counts as dead once its id is a later process's or thread's", async () => {
    symlinkSync("/bin/cat", join(root, "pulumi"));
    const engine = spawn(join(root, "pulumi"));
    onTestFinished(() => void engine.kill());
    await once(engine, "spawn");
    const thread = Number(readdirSync("/proc/self/task")[1]);
    const beforeRestart = new Date(Date.now() - (process.uptime() + 3600) * 1000);
    const lines = [process.pid, thread, engine.pid!].map((pid) => line(hostname(), pid, beforeRestart));
    expect(holdersIn(lines.join("\n")).map(mayBeAlive)).toEqual([false, false, true]);
  });
});
