import { existsSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { parseObject } from "../../core/data";
import { ifPresent, readIfPresent } from "../../core/files";
import { type Environment, privateFolder } from "../../core/home";
import type { Checkpoint } from "../checkpoint";
import { type EngineHolder, mayBeAlive } from "../stack-locks";
import { StackDecoder, asExport } from "./decode";
import { lastWholeCopy } from "./full-disk";
import { type BackendObjects, stacksFolder } from "./objects";
import { LOCKS, type ListedStack, STACKS, type StackStorage, fullNameOf, keyOfStack, stacksAmong } from "./storage";

/** The stacks of a file backend. For any other backend it answers as one that cannot tell. */
export class StackFiles implements StackStorage {
  private readonly decoder: StackDecoder;
  private readonly root: string | undefined;

  constructor(env: Environment, objects?: BackendObjects) {
    this.decoder = new StackDecoder(env, objects);
    this.root = stacksFolder(env);
  }

  async list(): Promise<ListedStack[] | undefined> {
    if (this.root === undefined) return undefined;
    const folder = join(this.root, STACKS);
    return stacksAmong(this.pathsUnder(STACKS))?.flatMap(({ name, path }) => {
      const stats = statSync(folder + path, { throwIfNoEntry: false });
      return stats ? [{ name, stamp: `${stats.ino} ${stats.ctimeMs} ${stats.size}` }] : [];
    });
  }

  async read(name: string, withSecrets: boolean): Promise<Checkpoint | undefined> {
    if (this.root === undefined) return undefined;
    const path = join(this.root, keyOfStack(name));
    if ([".gz", ".zst"].some((suffix) => existsSync(path + suffix))) return undefined;
    const text = await readFile(lastWholeCopy(path) ?? path, "utf8").catch(() => undefined);
    return text === undefined ? undefined : this.decoder.decode(text, withSecrets);
  }

  /** `own` is the name of the caller's own locks. */
  async plainHolders({ name, own }: { name?: string; own?: string } = {}): Promise<Map<string, EngineHolder>> {
    // The engine leaves a folder for each stack that it has ever locked.
    const folder = name === undefined ? "" : `${fullNameOf(name)}/`;
    const paths = this.pathsUnder(LOCKS + folder).map((path) => folder + path);
    const locks = paths.filter((path) => path.endsWith(".json") && posix.basename(path) !== own);
    return new Map(
      locks.flatMap((path) => {
        const holder = parseObject(this.textAt(LOCKS + path)) as EngineHolder | undefined;
        return holder && mayBeAlive(holder) ? [[posix.dirname(path), holder]] : [];
      }),
    );
  }

  async removed(): Promise<Checkpoint[]> {
    const paths = new Set(this.pathsUnder(STACKS));
    return [...paths]
      .filter((path) => path.endsWith(".json.bak") && !paths.has(path.replace(/\.bak$/, "")))
      .flatMap((path) => asExport(this.textAt(STACKS + path)) ?? []);
  }

  /** The files, at any depth. Node.js's own recursion takes five times as long. */
  private pathsUnder(folder: string): string[] {
    if (this.root === undefined) return [];
    const path = join(this.root, folder);
    return (ifPresent(() => readdirSync(path, { withFileTypes: true })) ?? []).flatMap((entry) => {
      const { name } = entry;
      const isFolder = entry.isSymbolicLink()
        ? ifPresent(() => statSync(join(path, name)))?.isDirectory()
        : entry.isDirectory();
      return isFolder ? this.pathsUnder(`${folder}${name}/`).map((inner) => `${name}/${inner}`) : name;
    });
  }

  private textAt(key: string): string {
    return readIfPresent(join(`${this.root}`, key)) ?? "";
  }
}

/** Puts an exported stack into a file backend. Unlike `pulumi stack import`, this needs neither an engine nor a passphrase. */
export function writeStackFile(root: string, name: string, { deployment, ...format }: Checkpoint): void {
  const path = join(root, keyOfStack(name));
  privateFolder(dirname(path));
  writeFileSync(join(root, ".pulumi", "meta.yaml"), "version: 1\n");
  writeFileSync(path, JSON.stringify({ ...format, checkpoint: { stack: name, latest: deployment } }));
}
