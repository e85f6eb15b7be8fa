/*
 * When the disk fills, the engine puts the part of a checkpoint that it could write in place of the stack's file, and
 * its next try copies that over the backup. A tenant's keys would be lost. So while it runs, a hard link is kept to
 * the last whole file: the engine only ever renames over it, and neither keeping nor restoring a link takes space.
 */
import { existsSync, linkSync, readdirSync, renameSync, rmSync, statSync, watch } from "node:fs";
import { basename, dirname, join } from "node:path";
import { parseObject } from "../../core/data";
import { unlessThrows } from "../../core/errors";
import { ifPresent, readIfPresent } from "../../core/files";
import { LOCKS, keyOfStack, partsOf } from "./storage";

const keptPath = (path: string): string => `${path}.whole`;

function isWhole(path: string): boolean {
  return parseObject(readIfPresent(path) ?? "") !== undefined;
}

/** The newest whole version of a stack whose file was cut off under a guard. */
export function lastWholeCopy(path: string): string | undefined {
  // Without a kept file, the engine's backup may be of an earlier stack of that name.
  if (!existsSync(keptPath(path)) || !existsSync(path) || isWhole(path)) return undefined;
  const age = (file: string): number => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return [keptPath(path), `${path}.bak`].filter(isWhole).sort((a, b) => age(b) - age(a))[0];
}

/** Keeps one stack of a file backend readable through a full disk. Only the holder of the tenant's lock may use it. */
export class FullDiskGuard {
  private readonly path: string;
  private readonly locks: string;

  constructor(backend: string, name: string) {
    const { project, stack } = partsOf(name);
    this.path = join(backend, keyOfStack(name));
    this.locks = join(backend, LOCKS, "organization", project, stack);
  }

  /** Undoes what an engine left half written. */
  repair(): void {
    const copy = lastWholeCopy(this.path);
    if (copy) renameSync(copy, this.path);
    // The engine reads a file without its attributes, but not with damaged ones. It also lists this folder at every
    // save of any stack, and they would double that work.
    for (const suffix of [".attrs", ".bak.attrs"]) rmSync(this.path + suffix, { force: true });
    for (const name of ifPresent(() => readdirSync(this.locks)) ?? []) {
      // An engine that could not write its lock does not hold it.
      if (name.endsWith(".json") && !isWhole(join(this.locks, name))) rmSync(join(this.locks, name), { force: true });
    }
  }

  async during<T>(work: () => Promise<T>): Promise<T> {
    this.keep();
    const onChange = (_: string, name: string | null): unknown => name === basename(this.path) && this.keep();
    // Without a watcher, what was kept at the start is still better than nothing.
    const watcher = unlessThrows(() => watch(dirname(this.path), onChange).on("error", () => undefined));
    try {
      return await work();
    } finally {
      watcher?.close();
      this.repair();
      // Left here, it would grow stale under plain Pulumi.
      rmSync(keptPath(this.path), { force: true });
    }
  }

  private keep(): void {
    const draft = `${keptPath(this.path)}.tmp`;
    try {
      rmSync(draft, { force: true });
      linkSync(this.path, draft);
      if (isWhole(draft)) renameSync(draft, keptPath(this.path));
      rmSync(draft, { force: true });
    } catch {
      // The stack is compressed or has been removed, or this file system has no links.
    }
  }
}
