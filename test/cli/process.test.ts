// These run the compiled command, since signals, pipes and what gets loaded belong to a process.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { withoutToken } from "../../cli/token";
import { ACME, MAIN, ROOT, workspace } from "./support";

function start(args: string[], env = workspace().env) {
  const child = spawn(process.execPath, args, { env, cwd: ROOT, detached: true });
  onTestFinished(() => void child.kill("SIGKILL"));
  const seen = { out: "", err: "" };
  child.stdout.on("data", (text) => (seen.out += text));
  child.stderr.on("data", (text) => (seen.err += text));
  const ended = once(child, "close").then(([code]) => ({ code, ...seen }));
  const says = (text: string) => expect.poll(() => seen.err, { timeout: 30_000, interval: 10 }).toContain(text);
  return { child, ended, says };
}

it.each([["--help"], ["up", "--help"], ["validate", ACME], ["render", ACME, "phases"], ["audit", "verify", "nobody"]])(
  "%s does not load the Pulumi SDK",
  async (...argv) => {
    const { write, env } = workspace();
    const spy = write("spy.js", 'process.on("exit", () => console.error(Object.keys(require.cache).join("\\n")));');
    const { err } = await start(["--require", spy, MAIN, ...argv], env).ended;
    expect(err).toContain("commander");
    expect(err).not.toContain("@pulumi");
  },
);

it("finishes a dry run whose readers have gone", async () => {
  const { env, run } = workspace();
  const { child, ended } = start([MAIN, "up", ACME, "--dry-run"], env);
  child.stdout.destroy();
  child.stderr.destroy();
  expect((await ended).code).toBe(0);
  expect((await run(["audit", "show", "acme-training", "--dry-run"])).out).toMatch(/run +ACTIVE .*dry run.*\n$/);
  expect((await run(["audit", "verify", "acme-training", "--dry-run"])).code).toBe(0);
});

describe("a run", () => {
  /** Work that cleans up once it is told to stop, and finishes when its input ends. */
  const RUN = `
    const { Invocation } = require("./dist/cli/invocation");
    const { watchRun } = require("./dist/cli/interrupt");
    watchRun(new Invocation([], process), "Run destroy.", ({ signal, onProgress }) => new Promise((resolve) => {
      signal.onabort = () => onProgress({ type: "note", message: "rolling back" });
      process.stdin.on("end", resolve).on("data", () => { throw new Error("stray"); });
      onProgress({ type: "note", message: "working" });
    })).then(() => console.log("finished"));`;

  it.each(["SIGINT", "SIGTERM", "SIGHUP", "an exception"] as const)("cleans up after %s", async (cause) => {
    const { child, ended, says } = start(["-e", RUN]);
    await says("working");
    if (cause === "an exception") child.stdin.write("x");
    else child.kill(cause);
    await says("rolling back");
    child.stdin.end();
    expect(await ended).toMatchObject({ out: "finished\n", err: expect.stringContaining("Stopping and cleaning up") });
  });

  it("quits at the third signal, and says what to run", async () => {
    const { child, ended, says } = start(["-e", RUN]);
    for (const text of ["working", "Stopping", "once more"]) {
      await says(text);
      child.kill("SIGINT");
    }
    expect(await ended).toMatchObject({ code: 1, out: "", err: expect.stringContaining("Run destroy.") });
  });
});

describe("a child", () => {
  const parentOf = (script: string) => {
    const argv = JSON.stringify([process.execPath, "-e", script]);
    const runChild = `require(${JSON.stringify(join(ROOT, "dist/cli/child"))}).runChild`;
    return start(["-e", `${runChild}(${argv}, { interactive: false }).then(process.exit)`]);
  };

  it("gets a signal once, whether it is sent to us or to our group", async () => {
    const { child, ended, says } = parentOf(`
      let count = 0;
      process.on("SIGINT", () => console.error("interrupt", ++count)).on("SIGTERM", () => process.exit(40 + count));
      process.stdin.resume();
      console.error("listening");`);
    await says("listening");
    process.kill(-child.pid!, "SIGINT");
    await says("interrupt 1");
    child.kill("SIGINT");
    await says("interrupt 2");
    child.kill("SIGTERM");
    expect((await ended).code).toBe(42);
  });

  it("that a signal ends is reported as a shell would", async () => {
    expect((await parentOf('process.kill(process.pid, "SIGKILL")').ended).code).toBe(137);
  });

  it("is not given the token in its command line", () => {
    expect(withoutToken(["up", "--token", "a", "t.yaml", "--token=b", "--lab"])).toEqual(["up", "t.yaml", "--lab"]);
  });
});
