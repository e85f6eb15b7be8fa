import { existsSync, mkdirSync } from "node:fs";
import { rename } from "node:fs/promises";
import { dirname } from "node:path";
import { withLock } from "../../core/file-lock";
import { makeFolder } from "../../core/files";
import { run } from "../../core/process";

/** Makes a folder in the cache unless it is there. No process ever sees one half made. */
export async function cachedFolder(path: string, fill: (draft: string) => Promise<void>): Promise<string> {
  if (existsSync(path)) return path;
  makeFolder(dirname(path));
  return withLock(`${path}.building`, { waitMs: Infinity }, async () => {
    if (existsSync(path)) return path;
    const draft = `${path}.draft`;
    await removeTree(draft);
    mkdirSync(draft);
    await fill(draft);
    await rename(draft, path);
    return path;
  });
}

/** Never follows a mount into another file system. */
export async function removeTree(...paths: string[]): Promise<void> {
  await run(["rm", "-rf", "--one-file-system", "--", ...paths]);
}
