import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { withLock } from "../../../../core/file-lock";
import { cacheOf, privateFolder } from "../../../../core/home";
import { run } from "../../../../core/process";
import { fingerprint } from "../../../../lab/paths";
import { removeTree } from "../../../../lab/system/folders";
import { installPackages } from "../../../../lab/system/packages";
import type { BenchContext } from "../context";
import { timed } from "../timed";

const REQUIREMENTS = join(__dirname, "requirements.txt");
const PYTHON = "/usr/bin/python3";

export function peerVersions(): Record<string, string> {
  const lines = readFileSync(REQUIREMENTS, "utf8").trim().split("\n");
  return Object.fromEntries(lines.map((line) => line.split("==")));
}

/** The folder of Ansible's and pyinfra's programs, in a virtualenv that is made once. */
export async function installPeers({ env, say, signal }: BenchContext): Promise<string> {
  await installPackages(["python3-venv"], env, say);
  const name = `peers-${fingerprint([peerVersions(), await run([PYTHON, "--version"])])}`;
  const folder = join(privateFolder(cacheOf(env), "bench"), name);
  // A virtualenv cannot be moved into place, so a mark says that it is whole.
  const mark = join(folder, "installed");
  await withLock(`${folder}.building`, { waitMs: Infinity }, async () => {
    if (existsSync(mark)) return;
    say("Installing Ansible and pyinfra, which takes a few minutes, once");
    await removeTree(folder);
    await timed("venv", [PYTHON, "-m", "venv", folder], { env, signal });
    await timed("pip", [join(folder, "bin/pip"), "install", "-qr", REQUIREMENTS], { env, signal });
    writeFileSync(mark, "");
  });
  return join(folder, "bin");
}
