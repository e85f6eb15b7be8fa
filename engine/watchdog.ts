import { type ChildProcess, spawn } from "node:child_process";

/**
 * The engine leads a session, in which each plugin has a process group of its own. A line on the input dismisses the
 * warden; the input's end, which also comes when our process is killed, ends that session. Without /proc the plugins
 * are left to notice that their engine has gone.
 */
const SCRIPT = `
read -r dismissed && exit
engine=$1
kill -KILL "-$engine"
for status in /proc/[0-9]*/stat; do
  read -r line <"$status" || continue
  set -- \${line##*) }
  [ "$4" != "$engine" ] || kill -KILL "-$3"
done`;

export interface Warden {
  /** Kills the engine and all that it started. */
  strike(): void;
  dismiss(): void;
}

/** Sees to it that a detached engine does not outlive this process. On Windows, where it is not detached, the system does. */
export function startWarden(engine: ChildProcess): Warden {
  if (process.platform === "win32") return { strike: () => void engine.kill(), dismiss: () => undefined };
  const { stdin } = spawn("/bin/sh", ["-c", SCRIPT, "hiveforge-warden", `${engine.pid}`], {
    detached: true,
    env: {},
    stdio: ["pipe", "ignore", "ignore"],
  }).on("error", () => undefined);
  stdin.on("error", () => undefined);
  return { strike: () => void stdin.end(), dismiss: () => void (stdin.writableEnded || stdin.end("\n")) };
}
