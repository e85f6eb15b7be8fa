/* The one test of whether a process that left a mark, such as a lock, still runs. */
import { readFileSync, readlinkSync } from "node:fs";
import { hostname, uptime } from "node:os";
import { hasCode, unlessThrows } from "./errors";
import { runSync } from "./process";

/** How often a holder shows that it is still there. */
export const HEARTBEAT_MS = 5_000;

/** After this long without a heartbeat, a process that cannot be looked up counts as dead. */
const GIVE_UP_MS = 60_000;

/** What /proc counts in, whatever the kernel's own tick is. */
const TICK_MS = 10;

export interface ProcessMark {
  pid: number;
  /** Where the pid is valid: one boot's pid namespace on Linux, one machine elsewhere. @default here */
  space?: string;
  /** On Linux, when it started in clock ticks since boot, which tells it from a later owner of its id. */
  ticks?: string;
  /** For a program that is not ours, and so records no `ticks` and sends no heartbeats: how its name begins. */
  program?: string;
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
export function isAlive(mark: ProcessMark, heardAt: number): boolean {
  const own = ownMark();
  const silence = Date.now() - heardAt;
  if (mark.space !== undefined && mark.space !== own.space) return silence < GIVE_UP_MS;
  try {
    process.kill(mark.pid, 0);
  } catch (error) {
    if (hasCode(error, "ESRCH")) return false;
  }
  const status = own.ticks ? linuxStatus(mark.pid) : undefined;
  // A killed process stays a zombie for good in a container whose first process reaps no orphans.
  if (status?.state === "Z") return false;

  // The pid is in use, but perhaps by a later process, as is likely after a reboot or a container's restart.
  if (status && mark.ticks) return status.ticks === mark.ticks;
  const isLater = (startedAt: number): boolean => startedAt > heardAt + 1_000;
  if (mark.program) {
    // The name is asked too, because a clock that was set forward makes every process look young.
    if (!status || status.name.startsWith(mark.program)) return true;
    return !isLater(Date.now() - uptime() * 1000 + Number(status.ticks) * TICK_MS);
  }
  // Asking the system is slow, so it waits until heartbeats have been missed.
  if (silence < 2 * HEARTBEAT_MS) return true;
  const startedAt = startOf(mark.pid);
  return Number.isNaN(startedAt) ? silence < GIVE_UP_MS : !isLater(startedAt);
}

function linuxStatus(pid: number): { name: string; state?: string; ticks?: string } | undefined {
  const stat = unlessThrows(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  if (!stat) return undefined;
  const afterName = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return { name: stat.slice(stat.indexOf("(") + 1, stat.lastIndexOf(")")), state: afterName[0], ticks: afterName[19] };
}

/** When a process started, or NaN if the system does not say. */
function startOf(pid: number): number {
  const options = { env: { ...process.env, LC_ALL: "C", TZ: "UTC" }, timeoutMs: 10_000 };
  try {
    if (process.platform !== "win32") {
      return Date.parse(`${runSync(["ps", "-o", "lstart=", "-p", String(pid)], options).trim()} UTC`);
    }
    const script = `(Get-Process -Id ${pid}).StartTime.ToUniversalTime().ToString('o')`;
    return Date.parse(runSync(["powershell.exe", "-NoProfile", "-Command", script], options).trim());
  } catch {
    return NaN;
  }
}
