import { chmodSync, existsSync, lstatSync, lutimesSync, readdirSync, readFileSync } from "node:fs";
import { readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { InputError } from "../../core/errors";
import { makeFolder } from "../../core/files";
import { runTool } from "./tools";

const PROGRAMS = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"];
const LIBRARIES = ["/usr/lib/x86_64-linux-gnu", "/lib/x86_64-linux-gnu"];
const LOADER = "/lib64/ld-linux-x86-64.so.2";

/** A small root file system, picked out of a tree of Debian's files. Nothing of that tree is run here. */
export class Initrd {
  readonly kernelVersion: string;
  private readonly root: string;

  /** @param work An empty folder. */
  constructor(
    private readonly tree: string,
    private readonly work: string,
  ) {
    this.root = join(work, "root");
    this.kernelVersion = String(readdirSync(join(tree, "lib/modules"))[0]);
    this.copy(LOADER);
  }

  write(path: string, content: string | Buffer, mode = 0o644): void {
    makeFolder(dirname(join(this.root, path)));
    writeFileSync(join(this.root, path), content);
    chmodSync(join(this.root, path), mode);
  }

  /** Copies a file, or what it links to, and says where its bytes came from. */
  copy(path: string, as = path): string {
    let source = path;
    while (lstatSync(join(this.tree, source)).isSymbolicLink()) {
      source = resolve(dirname(source), readlinkSync(join(this.tree, source)));
    }
    this.write(as, readFileSync(join(this.tree, source)), 0o755);
    return join(this.tree, source);
  }

  /** Puts programs in /bin. */
  async addPrograms(names: readonly string[]): Promise<void> {
    for (const name of names) await this.addLinked(this.find(name, PROGRAMS), `/bin/${name}`);
  }

  /** Copies a program or library, and the libraries that it is linked to. */
  async addLinked(path: string, as = path): Promise<void> {
    if (existsSync(join(this.root, as))) return;
    const headers = await runTool("objdump", ["--private-headers", this.copy(path, as)]);
    for (const [, library = ""] of headers.matchAll(/^\s+NEEDED\s+(\S+)$/gm)) {
      await this.addLinked(this.find(library, LIBRARIES));
    }
  }

  link(path: string, target: string): void {
    makeFolder(dirname(join(this.root, path)));
    symlinkSync(target, join(this.root, path));
  }

  /** Adds kernel modules and those that they need. One that is built into the kernel counts as there. */
  async addDrivers(names: readonly string[]): Promise<void> {
    const folder = `/lib/modules/${this.kernelVersion}`;
    const lines = (file: string): string[] => readFileSync(join(this.tree, folder, file), "utf8").split("\n");
    const nameOf = (file = ""): string =>
      basename(file)
        .replace(/\.ko.*/, "")
        .replaceAll("-", "_");
    const needs = new Map(lines("modules.dep").map((line) => [nameOf(line.split(":")[0]), line.match(/[^\s:]+/g)]));
    const builtIn = lines("modules.builtin").map(nameOf);

    const unknown = names.find((name) => !needs.get(nameOf(name)) && !(name && builtIn.includes(nameOf(name))));
    if (unknown !== undefined) {
      const problem = `Linux ${this.kernelVersion} has no module ${JSON.stringify(unknown)}. Name it as lsmod does.`;
      throw InputError.at("--driver", problem);
    }
    const files = new Set(names.flatMap((name) => needs.get(nameOf(name)) ?? []));
    for (const file of [...files, "modules.order", "modules.builtin"]) this.copy(join(folder, file));
    await runTool("depmod", ["--basedir", this.root, this.kernelVersion]);
  }

  /** Makes the archive, the same for the same files, and returns its path. */
  async pack(): Promise<string> {
    const paths = readdirSync(this.root, { recursive: true, encoding: "utf8" }).sort();
    for (const path of paths.map((path) => join(this.root, path))) {
      if (lstatSync(path).isDirectory()) chmodSync(path, 0o755);
      lutimesSync(path, 0, 0);
    }
    const archive = join(this.work, "initrd");
    const args = ["--create", "--format=newc", "--owner=0:0", "--reproducible", "--null", "-O", archive];
    await runTool("cpio", args, { cwd: this.root, input: paths.map((path) => `${path}\0`).join("") });
    writeFileSync(archive, gzipSync(readFileSync(archive)));
    return archive;
  }

  private find(name: string, folders: readonly string[]): string {
    const paths = folders.map((folder) => join(folder, name));
    const found = paths.find((path) => lstatSync(join(this.tree, path), { throwIfNoEntry: false }));
    if (found) return found;
    throw new Error(`The packages unpacked in ${this.tree} hold no ${name}. Remove that folder and build again.`);
  }
}
