import { execFile } from "node:child_process";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname, uptime } from "node:os";
import { promisify } from "node:util";
import { hasCode } from "./errors";

/** How often a holder shows that it is still there. */
export const HEARTBEAT_MS = 5_000;

/** After this long without a heartbeat, a process that cannot be looked up counts as dead. */
const GIVE_UP_MS = 60_000;

/** What /proc counts in, whatever the kernel's own tick is. */
const TICK_MS = 10;

export interface ProcessMark {
  pid: number;
  /** Where that id means this process: one boot's pid namespace on Linux, one machine elsewhere. */
  space: string;
  /** On Linux, when it started in clock ticks since boot, which tells it from a later owner of its id. */
  ticks?: string;
}

export function ownMark(): ProcessMark {
  const { pid } = process;
  try {
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
    const space = `${boot} ${readlinkSync("/proc/self/ns/pid")}`;
    // A /proc that was mounted in another pid namespace numbers processes differently.
    return { pid, space, ticks: readlinkSync("/proc/self") === String(pid) ? linuxStatus(pid)?.ticks : undefined };
  } catch {
    return { pid, space: hostname() };
  }
}

/** Whether the process that made `mark`, last heard from at `heardAt`, still runs. */
export async function isAlive(mark: ProcessMark, heardAt: number): Promise<boolean> {
  const own = ownMark();
  const silence = Date.now() - heardAt;
  if (mark.space !== own.space) return silence < GIVE_UP_MS;
  try {
    process.kill(mark.pid, 0);
  } catch (error) {
    if (hasCode(error, "ESRCH")) return false;
  }
  const status = mark.ticks && own.ticks ? linuxStatus(mark.pid) : undefined;
  if (status) return status.ticks === mark.ticks && status.state !== "Z";

  // Asking the system is slow, so it waits until heartbeats have been missed.
  if (silence < 2 * HEARTBEAT_MS) return true;
  const startedAt = await startOf(mark.pid);
  return Number.isNaN(startedAt) ? silence < GIVE_UP_MS : startedAt <= heardAt + 1_000;
}

/** A killed process stays one for good in a container whose first process reaps no orphans. */
export function isZombie(pid: number): boolean {
  return ownMark().ticks !== undefined && linuxStatus(pid)?.state === "Z";
}

/**
 * Whether `pid` has gone to something else since `program` had it at `time`, as is likely after a reboot or a
 * container's restart. The name is asked too, because a clock that was set forward makes every process look young.
 */
export function isReused(pid: number, program: string, time: number): boolean {
  const status = ownMark().ticks === undefined ? undefined : linuxStatus(pid);
  if (!status || status.name.startsWith(program)) return false;
  const bootedAt = Date.now() - uptime() * 1000;
  return bootedAt + Number(status.ticks) * TICK_MS > time + 1_000;
}

function linuxStatus(pid: number): { name: string; state?: string; ticks?: string } | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const afterName = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const name = stat.slice(stat.indexOf("(") + 1, stat.lastIndexOf(")"));
    return { name, state: afterName[0], ticks: afterName[19] };
  } catch {
    return undefined;
  }
}

/** When a process started, or NaN if the system does not say. */
async function startOf(pid: number): Promise<number> {
  const run = promisify(execFile);
  const options = { env: { ...process.env, LC_ALL: "C", TZ: "UTC" }, timeout: 10_000, windowsHide: true };
  try {
    if (process.platform !== "win32") {
      const { stdout } = await run("ps", ["-o", "lstart=", "-p", String(pid)], options);
      return Date.parse(`${stdout.trim()} UTC`);
    }
    const script = `(Get-Process -Id ${pid}).StartTime.ToUniversalTime().ToString('o')`;
    return Date.parse((await run("powershell.exe", ["-NoProfile", "-Command", script], options)).stdout.trim());
  } catch {
    return NaN;
  }
}
