/** tftpd gives out whatever its folder holds, so the folder holds verified copies and nothing else. */
import { chmodSync, createWriteStream, lstatSync, readdirSync, renameSync, rmSync, watch } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { ifPresent, makeFolder } from "../../core/files";
import { serialQueue } from "../../core/lock";
import type { Catalogue } from "./catalogue";
import { servedImages } from "./served";

export interface TftpRoot {
  /** Holds NAME.efi for each served image. */
  root: string;
  remove(): Promise<void>;
}

export async function openTftpRoot(catalogue: Catalogue, folder: string): Promise<TftpRoot> {
  const [root, draft] = [join(folder, "root"), join(folder, "draft")];
  const source = servedImages(catalogue.folder);
  const copies = new Map<string, { digest: string; stamp?: string }>();
  const inTurn = serialQueue();

  const stampOf = (file: string): string | undefined => {
    const stats = lstatSync(join(root, file), { bigint: true, throwIfNoEntry: false });
    return stats && [stats.ino, stats.size, stats.ctimeNs].join();
  };
  const removeUnverified = (): void => {
    for (const file of ifPresent(() => readdirSync(root)) ?? []) {
      if (copies.get(file)?.stamp === stampOf(file)) continue;
      copies.delete(file);
      rmSync(join(root, file), { recursive: true, force: true });
    }
  };
  const copyServed = async (): Promise<void> => {
    const wanted = new Map(source.list().map(({ name, digest }) => [`${name}.efi`, digest]));
    for (const [file, { digest }] of copies) if (wanted.get(file) !== digest) copies.delete(file);
    removeUnverified();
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
  const refresh = (): Promise<void> => inTurn(copyServed);

  makeFolder(root, 0o700);
  chmodSync(folder, 0o700);
  chmodSync(root, 0o755);
  await refresh();
  const unfollow = catalogue.follow(refresh);
  const watcher = watch(root, removeUnverified).on("error", () => rmSync(root, { recursive: true, force: true }));
  return {
    root,
    async remove() {
      unfollow();
      watcher.close();
      await inTurn(async () => rmSync(root, { recursive: true, force: true }));
    },
  };
}
