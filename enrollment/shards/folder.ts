import { randomUUID } from "node:crypto";
import { constants } from "node:fs";
import { open, readdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { hasCode } from "../../core/errors";
import { makeFolder, syncFolder } from "../../core/files";
import type { ShardStore } from "./types";

/** A network mount whose server is gone never answers. */
const TIMEOUT_MS = 60_000;

export class FolderStore implements ShardStore {
  readonly #folder: string;

  constructor(
    readonly address: string,
    folder: string,
  ) {
    this.#folder = join(address, folder);
  }

  get(name: string, limit: number): Promise<Buffer | undefined> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error("it did not answer in time")), TIMEOUT_MS);
      this.#read(name, limit)
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  }

  async #read(name: string, limit: number): Promise<Buffer | undefined> {
    // Without O_NONBLOCK, a pipe in a shard's place would hold this up for ever.
    const file = await open(join(this.#folder, name), constants.O_RDONLY | constants.O_NONBLOCK).catch(unlessMissing);
    if (!file) return undefined;
    try {
      if (!(await file.stat()).isFile()) throw new Error(`${name} is not a file`);
      return await buffer(file.createReadStream({ end: limit, highWaterMark: 2 ** 20, autoClose: false }));
    } finally {
      await file.close();
    }
  }

  async put(name: string, bytes: Uint8Array): Promise<void> {
    makeFolder(this.#folder);
    const draft = join(this.#folder, `${name}.${randomUUID()}.tmp`);
    try {
      // The umask decides who may read it: other admins must, and it is encrypted.
      await writeFile(draft, bytes, { flag: "wx", flush: true });
      await rename(draft, join(this.#folder, name));
    } finally {
      await rm(draft, { force: true });
    }
    syncFolder(this.#folder);
  }

  async list(): Promise<string[]> {
    return (await readdir(this.#folder).catch(unlessMissing)) ?? [];
  }

  remove(name: string): Promise<void> {
    return rm(join(this.#folder, name), { force: true });
  }
}

function unlessMissing(error: unknown): undefined {
  if (hasCode(error, "ENOENT")) return undefined;
  throw error;
}
