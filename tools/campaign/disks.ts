import { closeSync, mkdirSync, mkdtempSync, openSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { hasCode } from "../../core/errors";
import { runSync } from "../../core/process";

const NAMES = ["audit", "state", "scratch"] as const;
export type DiskName = (typeof NAMES)[number];

const BALLAST = "ballast";

/** The operator's side of one tenant: its home with the audit log, its backend and its temporary files. */
export class Disks {
  static readonly ALL = NAMES;
  readonly folder = mkdtempSync(join(tmpdir(), "hf-campaign-"));

  /** @param fillable Gives each a small file system of its own, which takes root. */
  constructor(private readonly fillable: boolean) {
    for (const name of NAMES) {
      mkdirSync(this.path(name), { mode: 0o700 });
      if (fillable) runSync(["mount", "-n", "-t", "tmpfs", "-o", "size=64m,mode=700", name, this.path(name)]);
    }
  }

  path(name: DiskName, ...parts: string[]): string {
    return join(this.folder, name, ...parts);
  }

  fill(name: DiskName): void {
    if (!this.fillable) throw new Error("These disks were not made to be filled.");
    const file = openSync(this.path(name, BALLAST), "w");
    try {
      for (const block = Buffer.alloc(1 << 20); ;) writeSync(file, block);
    } catch (error) {
      if (!hasCode(error, "ENOSPC")) throw error;
    } finally {
      closeSync(file);
    }
  }

  free(): void {
    for (const name of NAMES) rmSync(this.path(name, BALLAST), { force: true });
  }

  remove(): void {
    if (this.fillable) runSync(["umount", "-n", "--lazy", ...NAMES.map((name) => this.path(name))]);
    rmSync(this.folder, { recursive: true, force: true });
  }
}
