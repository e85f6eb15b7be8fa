/** Debian's packages as a tree of files. Nothing is installed, so no kernel reaches this machine's /boot. */
import { existsSync, mkdtempSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { sha256Hex } from "../../core/digest";
import { InputError } from "../../core/errors";
import { type Environment, privateFolder } from "../../core/home";
import { runTool, ToolError } from "./tools";

export interface Unpacking {
  /** Keeps each tree for as long as apt offers the same versions. */
  cache: string;
  env: Environment;
  say?: (message: string) => void;
}

/** Unpacks the packages and all that they depend on. apt checks them against the archive's signature. */
export async function unpackDebian(packages: readonly string[], { cache, env, say }: Unpacking): Promise<string> {
  const versions = await resolve(packages, env);
  const tree = join(cache, `debian-${sha256Hex(Buffer.from(versions.join())).slice(0, 12)}`);
  if (existsSync(tree)) return tree;

  say?.(`Fetching ${versions.length} Debian packages into ${cache}`);
  const cwd = mkdtempSync(join(privateFolder(cache), "draft-"));
  try {
    await runTool("apt-get", ["-qq", "download", ...versions], { env, cwd }).catch(explain);
    for (const file of readdirSync(cwd)) await runTool("dpkg-deb", ["--extract", file, "tree"], { env, cwd });
    const [kernel] = readdirSync(join(cwd, "tree/lib/modules"));
    await runTool("depmod", ["--basedir", join(cwd, "tree"), String(kernel)], { env });
    if (!existsSync(tree)) renameSync(join(cwd, "tree"), tree);
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
  return tree;
}

/** What apt would install on an empty machine, each as NAME=VERSION. */
async function resolve(packages: readonly string[], env: Environment): Promise<string[]> {
  const options = ["Dir::State::status=/dev/null", "Dir::Cache::pkgcache=", "APT::Install-Recommends=false"];
  const args = ["--simulate", ...options.flatMap((option) => ["-o", option]), "install", "--", ...packages];
  const plan = await runTool("apt-get", args, { env: { ...env, LC_ALL: "C" } }).catch(explain);
  return [...plan.matchAll(/^Inst (\S+) \((\S+) /gm)].map(([, name, version]) => `${name}=${version}`).sort();
}

function explain(error: Error): never {
  if (!(error instanceof ToolError)) throw error;
  throw InputError.at("apt", `${error.message}\nBuild on Debian 12 for amd64, after \`apt-get update\`.`);
}
