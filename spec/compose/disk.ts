/** Reads the files that a compose file refers to from the operator's disk. */
import { readdirSync, readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { refuse } from "../../core/data";
import { hasCode, InputError } from "../../core/errors";
import { whyUnreadable } from "../../core/text";
import { type AppFile, appFileOf, faultOfKey, MAX_FILES, MAX_FILES_BYTES } from "./app-files";

/** What version control and file managers leave in a folder. A database refuses to start in a folder that has one. */
export const LITTER = /^(\.git|\.gitkeep|\.keep|\.gitignore|\.DS_Store|Thumbs\.db)$/;
const MAX_FOLDERS = 2000;

export const OVER_THE_LIMIT = `the limit of ${MAX_FILES} files and ${MAX_FILES_BYTES / 2 ** 20} MB for all that travels`;

export class Disk {
  /** What has been read, by key. */
  readonly files = new Map<string, AppFile>();
  private bytes = 0;
  private folders = 0;

  /** @param check Told each path before it is looked at, whether or not it exists. It may refuse it. */
  constructor(
    private readonly folder: string,
    private readonly check: (path: string) => void,
  ) {}

  pathOf(key: string): string {
    return resolve(this.folder, key);
  }

  /** Undefined if nothing is there. */
  look(key: string): Stats | undefined {
    this.check(this.pathOf(key));
    return this.attempt(key, (path) => {
      try {
        return statSync(path);
      } catch (error) {
        if (hasCode(error, "ENOENT", "ENOTDIR")) return undefined;
        throw error;
      }
    });
  }

  /** Reads a file, or all in a folder. */
  read(key: string, isPassedOver: (key: string) => boolean = () => false): void {
    const stats = this.look(key);
    if (stats && !stats.isFile() && !stats.isDirectory()) refuse(`${key} is neither a file nor a folder. Name one.`);
    if (stats) this.walk(key, stats, realpathSync(this.pathOf(key)), isPassedOver);
  }

  private walk(key: string, stats: Stats, top: string, isPassedOver: (key: string) => boolean): void {
    if (stats.isFile()) return this.readFile(key, stats);
    if (!stats.isDirectory()) return;
    if (++this.folders > MAX_FOLDERS) this.refuseAsLarge();
    for (const name of this.attempt(key, (path) => readdirSync(path)).sort()) {
      const inner = `${key}/${name}`;
      if (LITTER.test(name) || isPassedOver(inner)) continue;
      const fault = faultOfKey(inner);
      if (fault) refuse(`${JSON.stringify(inner)} ${fault}`);
      const found = this.look(inner);
      // In a container such a link would lead nowhere. Followed here, it could send off any file of this machine.
      const real = found && realpathSync(this.pathOf(inner));
      if (!found || !real?.startsWith(top + sep) || join(realpathSync(this.pathOf(key)), sep).startsWith(real + sep))
        refuse(`${inner} is a link that leads out of the mounted folder, or to nothing. Put the file itself there.`);
      this.walk(inner, found, top, isPassedOver);
    }
  }

  private readFile(key: string, { size, mode }: Stats): void {
    if (this.files.has(key)) return;
    if (this.bytes + size > MAX_FILES_BYTES || this.files.size >= MAX_FILES) this.refuseAsLarge();
    const bytes = this.attempt(key, (path) => readFileSync(path));
    this.bytes += bytes.length;
    this.files.set(key, appFileOf(bytes, (mode & 0o100) !== 0));
  }

  private refuseAsLarge(): never {
    const sofar = `${this.files.size} files with ${Math.ceil(this.bytes / 1024)} KB had been read by then`;
    refuse(`goes over ${OVER_THE_LIMIT}: ${sofar}. Put some in the image, or list the app's data in app.dataFolders.`);
  }

  private attempt<T>(key: string, work: (path: string) => T): T {
    try {
      return work(this.pathOf(key));
    } catch (error) {
      throw InputError.at(key, whyUnreadable(error));
    }
  }
}
