/** tftpd gives out whatever its folder holds, so the folder holds verified copies and nothing else. */
import { chmodSync, createWriteStream, lstatSync, mkdirSync, readdirSync, renameSync, rmSync, watch } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { ifPresent } from "../../core/files";
import type { Catalogue } from "./catalogue";
import { servedImages } from "./served";

export interface Shelf {
  /** Holds NAME.efi for each served image. */
  root: string;
  unshelve(): Promise<void>;
}

export async function shelve(catalogue: Catalogue, folder: string): Promise<Shelf> {
  const [root, draft] = [join(folder, "root"), join(folder, "draft")];
  const source = servedImages(catalogue.folder);
  const copies = new Map<string, { digest: string; stamp?: string }>();
  let stocking = Promise.resolve();

  const stampOf = (file: string): string | undefined => {
    const stats = lstatSync(join(root, file), { bigint: true, throwIfNoEntry: false });
    return stats && [stats.ino, stats.size, stats.ctimeNs].join();
  };
  const sweep = (): void => {
    for (const file of ifPresent(() => readdirSync(root)) ?? []) {
      if (copies.get(file)?.stamp === stampOf(file)) continue;
      copies.delete(file);
      rmSync(join(root, file), { recursive: true, force: true });
    }
  };
  const stock = async (): Promise<void> => {
    const wanted = new Map(source.list().map(({ name, digest }) => [`${name}.efi`, digest]));
    for (const [file, { digest }] of copies) if (wanted.get(file) !== digest) copies.delete(file);
    sweep();
    for (const [file, digest] of wanted) {
      const image = copies.has(file) ? undefined : await source.open(digest);
      if (!image) continue;
      await pipeline(image.stream, createWriteStream(draft, { mode: 0o600 }));
      // tftpd reads as nobody. Other users are kept out by the folders above.
      chmodSync(draft, 0o444);
      renameSync(draft, join(root, file));
      copies.set(file, { digest, stamp: stampOf(file) });
    }
  };
  const restock = (): Promise<void> => (stocking = stocking.then(stock, stock));

  mkdirSync(root, { recursive: true, mode: 0o700 });
  chmodSync(folder, 0o700);
  chmodSync(root, 0o755);
  await restock();
  const unfollow = catalogue.follow(restock);
  const watcher = watch(root, sweep).on("error", () => rmSync(root, { recursive: true, force: true }));
  return {
    root,
    async unshelve() {
      unfollow();
      watcher.close();
      await stocking.catch(() => undefined);
      rmSync(root, { recursive: true, force: true });
    },
  };
}
