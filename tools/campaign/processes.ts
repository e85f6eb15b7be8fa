import { readFileSync, readdirSync } from "node:fs";

export interface Process {
  pid: number;
  argv: string[];
}

/** The live processes whose environment has this entry, as `NAME=value`. */
export function processesWith(entry: string): Process[] {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      if (!/^\d+$/.test(pid) || !readFileSync(`/proc/${pid}/environ`, "utf8").split("\0").includes(entry)) return [];
      return [{ pid: Number(pid), argv: readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0") }];
    } catch {
      // It has ended since it was listed.
      return [];
    }
  });
}
