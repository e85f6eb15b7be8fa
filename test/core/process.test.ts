import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { isAlive } from "../../core/liveness";
import { capture, run, start } from "../../core/process";
import { waitFor } from "../../core/retry";

const runs = (pid: number) => isAlive({ pid }, Date.now());

it("gives a program exactly one environment and its input, and reports lines as they come", async () => {
  const lines: string[] = [];
  const script = 'read -r word; echo "$word $GIVEN ${HOME-none}"; echo oops >&2; exit 3';
  const result = await capture(["/bin/sh", "-c", script], {
    env: { GIVEN: "there" },
    input: "hello\n",
    onLine: (line, stream) => lines.push(`${stream}: ${line}`),
  });
  expect(result).toEqual({ code: 3, stdout: "hello there none\n", stderr: "oops\n" });
  expect(lines.sort()).toEqual(["stderr: oops", "stdout: hello there none"]);
});

it("says why a program failed, or that there is none", async () => {
  await expect(run(["sh", "-c", "echo $((6 * 7)) >&2; exit 4"])).rejects.toThrow(/ended with code 4:\n42$/);
  await expect(run(["no-such-program"], { dieWithParent: true })).rejects.toMatchObject({ code: "ENOENT" });
});

it("interrupts on abort, and kills at the time limit or when a stop is ignored", async () => {
  expect(await capture(["sleep", "600"], { signal: AbortSignal.abort() })).toMatchObject({ code: 130 });
  expect(await capture(["sleep", "600"], { timeoutMs: 1 })).toMatchObject({ code: 137, signal: "SIGKILL" });
  const stubborn = start(["sh", "-c", "trap '' TERM; echo; exec sleep 600"]);
  await once(stubborn.process.stdout!, "data");
  await stubborn.stop("SIGTERM", 1);
  expect(await stubborn.ended).toMatchObject({ signal: "SIGKILL" });
});

describe.runIf(process.platform === "linux")("dieWithParent", () => {
  /** A parent, its child, and a grandchild in a process group of its own. */
  async function family(dieWithParent: unknown) {
    const script = `require(${JSON.stringify(join(__dirname, "../../dist/core/process"))}).start(
      ["bash", "-c", "set -m; sleep 600 & echo $$ $!; wait"],
      { dieWithParent: ${JSON.stringify(dieWithParent)}, stdio: ["ignore", "inherit", "ignore"] })`;
    const parent = start([process.execPath, "-e", script]);
    onTestFinished(() => parent.kill());
    const pids = String(await once(parent.process.stdout!, "data"))
      .split(" ")
      .map(Number);
    expect(pids.map(runs)).toEqual([true, true]);
    await waitFor("the watchdog", 30, () =>
      readFileSync(`/proc/${parent.process.pid}/task/${parent.process.pid}/children`, "utf8").trim().includes(" "),
    );
    return { parent, pids };
  }

  it.each([
    ["is killed", true, "SIGKILL"],
    ["is suspended", { silenceSeconds: 1 }, "SIGSTOP"],
  ] as const)("ends the whole session when the parent %s", async (_, options, signal) => {
    const { parent, pids } = await family(options);
    parent.process.kill(signal);
    await expect.poll(() => pids.map(runs), { timeout: 30_000 }).toEqual([false, false]);
  });

  it("ends what a killed child started, which would hold its output open", async () => {
    const script = "set -m; sleep 600 & echo $!; kill -KILL $$";
    const { stdout, signal } = await capture(["bash", "-c", script], { dieWithParent: true });
    expect(signal).toBe("SIGKILL");
    await expect.poll(() => runs(Number(stdout)), { timeout: 30_000 }).toBe(false);
  });
});
