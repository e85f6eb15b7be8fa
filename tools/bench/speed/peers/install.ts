import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheOf, privateFolder } from "../../../../core/home";
import { fingerprint } from "../../../../lab/paths";
import { removeTree, withLock } from "../../../../lab/system/exclusive";
import { installPackages } from "../../../../lab/system/packages";
import { run } from "../../../../lab/system/run";
import type { Setting } from "../arena";
import { timed } from "../timed";

const REQUIREMENTS = join(__dirname, "requirements.txt");
const PYTHON = "/usr/bin/python3";

export function peerVersions(): Record<string, string> {
  const lines = readFileSync(REQUIREMENTS, "utf8").trim().split("\n");
  return Object.fromEntries(lines.map((line) => line.split("==")));
}

/** The folder of Ansible's and pyinfra's programs, in a virtualenv that is made once. */
export async function installPeers({ env, say, signal }: Setting): Promise<string> {
  await installPackages(["python3-venv"], env, say);
  const name = `peers-${fingerprint([peerVersions(), await run([PYTHON, "--version"])])}`;
  const folder = join(privateFolder(cacheOf(env), "bench"), name);
  // A virtualenv cannot be moved into place, so a mark says that it is whole.
  const mark = join(folder, "installed");
  await withLock(`${folder}.lock`, async () => {
    if (existsSync(mark)) return;
    say("Installing Ansible and pyinfra, which takes a few minutes, once");
    await removeTree(folder);
    await timed("venv", { file: PYTHON, args: ["-m", "venv", folder] }, { env, signal });
    await timed("pip", { file: join(folder, "bin/pip"), args: ["install", "-qr", REQUIREMENTS] }, { env, signal });
    writeFileSync(mark, "");
  });
  return join(folder, "bin");
}
