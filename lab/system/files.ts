import { rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { makeFolder } from "../../core/files";

/** Writes files into another system's tree. A link there is replaced, since it would lead to a file of the host's. */
export function writeFiles(root: string, files: Record<string, string>, mode = 0o644): void {
  for (const [name, content] of Object.entries(files)) {
    const path = join(root, name);
    makeFolder(dirname(path));
    rmSync(path, { force: true });
    writeFileSync(path, content, { mode });
  }
}
