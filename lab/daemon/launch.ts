import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../../core/home";
import { start } from "../../core/process";
import { MARKER, type LabPaths } from "../paths";
import { Cgroup } from "../system/cgroup";
import { debianArchives } from "../system/packages";
import { withSystemPath } from "../system/path";
import type { LabState, Say } from "../types";

/** The daemon's handle on the host's network namespace, for its downloads. */
export const HOST_NETWORK_FD = 3;

export type Report = { line: string } | { state: LabState } | { error: string };

/** Starts the daemon, which outlives this process, and resolves once it serves. */
export async function launchDaemon(paths: LabPaths, env: Environment, say: Say): Promise<LabState> {
  const archives = await debianArchives(env);
  const cgroup = Cgroup.named(paths.cgroup).child("daemon").create();
  const argv = cgroup.wrap(["unshare", "--net", "--mount", process.execPath, daemonScript()]);
  const logFile = join(paths.logs, "daemon.log");
  const log = openSync(logFile, "a");
  const hostNetwork = openSync("/proc/self/ns/net", "r");
  const { process: daemon } = start(argv, {
    cwd: "/",
    detached: true,
    stdio: ["ignore", log, log, hostNetwork, "ipc"],
    env: withSystemPath({ ...env, NODE_OPTIONS: undefined, HIVEFORGE_HOME: paths.home, [MARKER]: paths.home }),
  });
  closeSync(log);
  closeSync(hostNetwork);

  try {
    return await new Promise<LabState>((resolve, reject) => {
      const fail = (why: string): void => reject(new Error(`The lab did not start: ${why}`));
      daemon.on("error", (error) => fail(error.message));
      daemon.on("exit", () =>
        fail(existsSync(logFile) ? readFileSync(logFile, "utf8").slice(-2000) : "it was removed"),
      );
      daemon.on("message", (report: Report) => {
        if ("line" in report) say(report.line);
        else if ("error" in report) fail(report.error);
        else resolve(report.state);
      });
      // If it has died already, the exit says why.
      daemon.send(archives, () => undefined);
    });
  } finally {
    if (daemon.connected) daemon.disconnect();
    daemon.unref();
  }
}

/** Node.js needs the compiled daemon even when this file runs from its source, as it does in tests. */
function daemonScript(): string {
  const beside = join(__dirname, "main.js");
  return existsSync(beside) ? beside : join(__dirname, "../../dist/lab/daemon/main.js");
}
