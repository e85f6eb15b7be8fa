import { join } from "node:path";
import { run } from "../../core/process";
import type { Suite } from "../clouds/world";
import { fingerprint } from "../paths";
import { cachedFolder } from "../system/folders";
import { SYSTEM_PATH } from "../system/path";
import { aptSources } from "./apt";

/** Fills a folder with Debian packages from the lab's mirror. */
export async function bootstrap(folder: string, suite: Suite, options: string[]): Promise<void> {
  const keyring = "--keyring=/usr/share/keyrings/debian-archive-keyring.gpg";
  await run(
    ["unshare", "--mount", "mmdebstrap", "--mode=root", keyring, ...options, suite, folder, ...aptSources(suite)],
    // The host's proxy, for one, cannot be reached from here.
    { env: { PATH: SYSTEM_PATH } },
  );
}

const TOOLS = ["pebble", "docker-registry", "busybox-static", "python3", "libc6"];

/** Debian 12's packages and all that they depend on, unpacked but not installed. */
export function extractPackages(cache: string, packages: readonly string[]): Promise<string> {
  return cachedFolder(join(cache, `tools-${fingerprint(packages)}`), (draft) =>
    bootstrap(draft, "bookworm", ["--variant=extract", `--include=${packages.join(",")}`]),
  );
}

/** Programs for the lab and its stand-in images. */
export function unpackTools(cache: string): Promise<string> {
  return extractPackages(cache, TOOLS);
}
