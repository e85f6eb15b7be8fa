import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../../core/home";
import { run } from "../../core/process";
import { fingerprint, pathsOf } from "../paths";
import { cachedFolder } from "./folders";

/** The files of Debian packages whose installation would start a service, without what they depend on. */
export function unpackPackages(names: readonly string[], env: Environment): Promise<string> {
  return cachedFolder(join(pathsOf(env).cache, `unpacked-${fingerprint(names)}`), async (cwd) => {
    const download = (): Promise<string> => run(["apt-get", "-qq", "download", ...names], { cwd });
    // A new machine has no list of packages yet, and an old one's is stale.
    await download().catch(() => run(["apt-get", "-qq", "update"]).then(download, download));
    for (const file of readdirSync(cwd)) {
      await run(["dpkg-deb", "--extract", file, "."], { cwd });
      rmSync(join(cwd, file));
    }
  });
}
