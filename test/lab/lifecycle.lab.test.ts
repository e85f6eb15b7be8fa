import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterEach, beforeEach, expect, it } from "vitest";
import { capture } from "../../core/process";
import { insideLab, labHome, labStatus, runningLab, startLab, stopLab } from "../../lab";
import { pathsOf } from "../../lab/paths";
import { Cgroup, unlessGone } from "../../lab/system/cgroup";
import { describeLab, hostEnv, run, waitFor } from "../support/lab";

const COMPILED = JSON.stringify(resolve("dist/lab"));
const quiet = () => undefined;

function namespacesInUse() {
  const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  return pids.map((pid) => {
    try {
      return readlinkSync(`/proc/${pid}/ns/net`);
    } catch {
      return undefined;
    }
  });
}

const hostNetwork = async () =>
  (await run(["sh", "-c", "ls /sys/class/net; cat /proc/net/route"], { from: "host" })).stdout;

describeLab("starting and stopping the lab", () => {
  let folder: string;
  let env: ReturnType<typeof hostEnv>;
  const cgroup = () => Cgroup.named(pathsOf(env).cgroup);

  beforeEach(() => {
    folder = mkdtempSync(join(tmpdir(), "hf-"));
    // Too long for a socket's path, and awkward for a shell and for mount options.
    env = { ...hostEnv(), HIVEFORGE_HOME: join(folder, `it's a, b ${"long".repeat(30)}`) };
  });
  afterEach(async () => {
    await stopLab(env);
    rmSync(folder, { recursive: true });
  });

  it("starts once for two callers, keeps off the host, and leaves only the audit logs", async () => {
    const before = await hostNetwork();
    const said: string[] = [];
    const [lab] = await Promise.all([1, 2].map(() => startLab(env, (line) => said.push(line))));
    expect(said.filter((line) => line === "Starting the lab")).toHaveLength(1);

    const { id } = await lab!.createMachine({ hostname: "one" });
    const where = ["readlink", "/proc/self/ns/net"];
    const outcomes = [
      lab!.guestExec(id, where),
      capture(lab!.command(where)),
      capture(lab!.command(where, { from: "peer" })),
    ];
    const namespaces = (await Promise.all(outcomes)).map(({ stdout }) => stdout.trim());
    expect(namespacesInUse()).toEqual(expect.arrayContaining(namespaces));
    expect(await hostNetwork()).toBe(before);
    expect(readFileSync("/proc/self/mounts", "utf8")).not.toContain(folder);
    expect(await labStatus(env)).toMatchObject({ running: true, guests: [{ id, running: true }] });

    const [file = "", ...args] = lab!.command(["sh", "-c", "echo; exec sleep 1000"]);
    await once(spawn(file, args).stdout, "data");
    mkdirSync(join(labHome(env), "audit"));
    await stopLab(env);

    expect(namespacesInUse().filter((name) => name && namespaces.includes(name))).toEqual([]);
    expect(existsSync(cgroup().path)).toBe(false);
    expect(readdirSync(labHome(env)).sort()).toEqual([
      "audit",
      "lab-logs",
      "operator_ed25519",
      "operator_ed25519.pub",
      "passphrase",
    ]);
    expect(await labStatus(env)).toMatchObject({ running: false, guests: [] });
    expect(await capture(lab!.command(["true"]))).toMatchObject({ code: 1, stderr: "The lab is no longer running.\n" });
  });

  it("notices a dead daemon and starts afresh", async () => {
    const first = await startLab(env, quiet);
    const { id } = await first.createMachine({ hostname: "orphan" });
    process.kill(JSON.parse(readFileSync(pathsOf(env).state, "utf8")).namespaces.hub.pid, "SIGKILL");
    expect(await runningLab(env)).toBeUndefined();

    const second = await startLab(env, quiet);
    expect(await second.guests()).toEqual([]);
    expect(existsSync(cgroup().child(id).path)).toBe(false);
  });

  it("clears away a start that was interrupted", async () => {
    const starter = spawn(process.execPath, ["-e", `require(${COMPILED}).startLab(process.env, () => {})`], { env });
    await waitFor("the daemon", 60, () => cgroup().child("daemon").pids().length > 1);
    starter.kill("SIGKILL");
    await stopLab(env);
    expect(unlessGone(() => readdirSync(cgroup().path))).toBeUndefined();
    expect(existsSync(pathsOf(env).run)).toBe(false);
  });

  it("knows when it is inside, and will not stop itself from there", async () => {
    const lab = await startLab(env, quiet);
    const script = `const lab = require(${COMPILED});
      console.log(lab.insideLab(process.env));
      lab.stopLab(process.env).catch((error) => console.log(error.message));`;
    const { stdout } = await capture(lab.command([process.execPath, "-e", script]), { env: lab.env });
    expect(stdout).toMatch(/^true\n.*from inside/);
    expect(insideLab(lab.env)).toBe(false);
    expect((await capture(lab.command(["pulumi", "version"]), { env: lab.env })).stdout).toMatch(/^v3\./);
  });
});
