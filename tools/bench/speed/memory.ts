import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { unlessThrows } from "../../../core/errors";

const INTERVAL_MS = 100;
/** The proportional size is dear to read, so it is read only when the resident size has grown by this factor. */
const GROWTH = 1.02;

/** A process can end between any two looks at it. */
const ifAlive = (read: () => string): string => unlessThrows(read) ?? "";

const fileOf = (pid: number, name: string): string => ifAlive(() => readFileSync(`/proc/${pid}/${name}`, "utf8"));
const mountsOf = (pid: number): string => ifAlive(() => readlinkSync(`/proc/${pid}/ns/mnt`));
const parentOf = (pid: number): number => Number(fileOf(pid, "stat").split(") ").at(-1)?.split(" ")[1]);
const residentPages = (pid: number): number => Number(fileOf(pid, "statm").split(" ")[1] ?? 0);
const proportionalBytes = (pid: number): number =>
  1024 * Number(/^Pss:\s+(\d+)/m.exec(fileOf(pid, "smaps_rollup"))?.[1] ?? 0);

function allPids(): number[] {
  return readdirSync("/proc").map(Number).filter(Number.isInteger);
}

/** Follows the memory of a process and all that it starts, counting a page that they share once. */
export class MemoryWatch {
  private members: number[];
  private seen = new Set<number>();
  private mostPages = 0;
  private peakBytes = 0;
  private readonly ownMounts = mountsOf(process.pid);
  private readonly timer = setInterval(() => this.look(), INTERVAL_MS);

  constructor(root: number) {
    this.members = [root];
  }

  /** Returns the peak, in megabytes. */
  stop(): number {
    clearInterval(this.timer);
    return this.peakBytes / 1e6;
  }

  private look(): void {
    this.followForks();
    const pages = this.members.reduce((sum, pid) => sum + residentPages(pid), 0);
    if (pages <= this.mostPages * GROWTH) return;
    this.mostPages = pages;
    const bytes = this.members.reduce((sum, pid) => sum + proportionalBytes(pid), 0);
    this.peakBytes = Math.max(this.peakBytes, bytes);
  }

  /** A command in the lab has a mount namespace of its own, which tells a daemon such as ssh's master from strangers. */
  private followForks(): void {
    const alive = new Set(allPids());
    this.members = this.members.filter((pid) => alive.has(pid));
    const namespaces = this.members.map(mountsOf).filter((name) => name !== "" && name !== this.ownMounts);
    for (const pid of alive) {
      if (this.seen.has(pid) || this.members.includes(pid)) continue;
      if (this.members.includes(parentOf(pid)) || namespaces.includes(mountsOf(pid))) this.members.push(pid);
    }
    this.seen = alive;
  }
}
