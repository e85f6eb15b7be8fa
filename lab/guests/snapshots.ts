import { rmdirSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { makeFolder } from "../../core/files";
import { run } from "../../core/process";
import { DOCKER_DATA, type Disk } from "./disk";

/** Copies of guests' disks, held in memory as those are. Each is a root file system with Docker's data in its place. */
export class Snapshots {
  private readonly names = new Set<string>();

  constructor(private readonly folder: string) {}

  rootOf(name: string): string {
    if (!this.names.has(name)) throw new Error(`The lab has no snapshot ${name}.`);
    return join(this.folder, name);
  }

  /** @returns The megabytes that it holds. */
  async take(name: string, disk: Disk): Promise<number> {
    const root = join(this.folder, name);
    makeFolder(root);
    await run(["mount", "-n", "-t", "tmpfs", "-o", "mode=755", "lab", root]);
    this.names.add(name);
    try {
      await run(["cp", "-aT", disk.root, root]);
      await run(["cp", "-aT", disk.docker, join(root, DOCKER_DATA)]);
    } catch (error) {
      await this.remove(name);
      throw error;
    }
    const { blocks, bfree, bsize } = statfsSync(root);
    return Math.ceil(((blocks - bfree) * bsize) / 2 ** 20);
  }

  /** A guest that was made from it has a mount of its own, which keeps the files. */
  async remove(name: string): Promise<void> {
    if (!this.names.delete(name)) return;
    const root = join(this.folder, name);
    await run(["umount", "-n", "--lazy", root]);
    rmdirSync(root);
  }
}
