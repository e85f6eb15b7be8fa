import { existsSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { hasCode } from "../../core/errors";
import { makeFolder } from "../../core/files";
import { sendSignal } from "../../core/process";
import { waitFor } from "../../core/retry";

/** Where the version 2 hierarchy is mounted, on a hybrid host too. */
export function cgroupMount(): string | undefined {
  const mounts = readFileSync("/proc/self/mounts", "utf8").split("\n");
  return mounts.map((line) => line.split(" ")).find((fields) => fields[2] === "cgroup2")?.[1];
}

/** A set of processes that none of them can leave by forking, so that all can be found and ended. */
export class Cgroup {
  private constructor(readonly path: string) {}

  static named(name: string): Cgroup {
    const mount = cgroupMount();
    if (!mount) throw new Error("No cgroup2 file system is mounted.");
    return new Cgroup(join(mount, name));
  }

  child(name: string): Cgroup {
    return new Cgroup(join(this.path, name));
  }

  create(): this {
    makeFolder(this.path);
    return this;
  }

  /** A command that moves into this cgroup and then becomes `argv`. */
  wrap(argv: readonly string[]): string[] {
    return ["/bin/sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', this.path, ...argv];
  }

  pids(): number[] {
    const listed = unlessGone(() => readFileSync(join(this.path, "cgroup.procs"), "utf8")) ?? "";
    // A process of another pid namespace is listed as 0, which to kill(2) means our own group.
    return listed
      .split("\n")
      .map(Number)
      .filter((pid) => pid > 0);
  }

  /** Kills every process in it and below it. */
  kill(): void {
    const killSwitch = join(this.path, "cgroup.kill");
    if (existsSync(killSwitch)) return unlessGone(() => writeFileSync(killSwitch, "1"));
    for (const pid of this.deepestFirst().flatMap((group) => group.pids())) sendSignal(pid, "SIGKILL");
  }

  async destroy(): Promise<void> {
    await waitFor(`the processes of ${this.path} to end`, 60, () => {
      this.kill();
      try {
        for (const group of this.deepestFirst()) unlessGone(() => rmdirSync(group.path));
      } catch (error) {
        if (!hasCode(error, "EBUSY")) throw error;
      }
      return !existsSync(this.path);
    });
  }

  private deepestFirst(): Cgroup[] {
    const entries = unlessGone(() => readdirSync(this.path, { withFileTypes: true })) ?? [];
    const below = entries.filter((entry) => entry.isDirectory()).map(({ name }) => this.child(name));
    return [...below.flatMap((group) => group.deepestFirst()), this];
  }
}

/** Processes and their cgroups can vanish at any moment. */
export function unlessGone<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch (error) {
    if (hasCode(error, "ENOENT", "ESRCH", "ENODEV")) return undefined;
    throw error;
  }
}
