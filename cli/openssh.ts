import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../core/home";
import type { PinnedLogin } from "../ssh/client";
import { runChild } from "./child";

/** The name that the host key is pinned under, whatever the address and the port. */
const ALIAS = "hiveforge-server";

/** Runs the system's `ssh` with this key and this host key and nothing of the user's own, and gives its exit code. */
export async function runOpenSsh(login: PinnedLogin, command: readonly string[], env: Environment): Promise<number> {
  const folder = mkdtempSync(join(env.TMPDIR || tmpdir(), "hiveforge-ssh-"));
  const remove = (): void => rmSync(folder, { recursive: true, force: true });
  process.on("exit", remove);
  try {
    const [identity, knownHosts] = [join(folder, "identity"), join(folder, "known_hosts")];
    writeFileSync(identity, `${login.privateKey.trimEnd()}\n`, { mode: 0o600 });
    writeFileSync(knownHosts, `${ALIAS} ${login.hostKey}\n`, { mode: 0o600 });
    const settings = Object.entries({
      IdentityFile: pathSetting(identity),
      IdentitiesOnly: "yes",
      IdentityAgent: "none",
      PreferredAuthentications: "publickey",
      BatchMode: "yes",
      UserKnownHostsFile: pathSetting(knownHosts),
      GlobalKnownHostsFile: "none",
      HostKeyAlias: ALIAS,
      StrictHostKeyChecking: "yes",
      UpdateHostKeys: "no",
      ConnectTimeout: "20",
      // Without these, a firewall that starts to drop our packets hangs the session for good.
      ServerAliveInterval: "15",
      ServerAliveCountMax: "4",
    }).flatMap(([name, value]) => ["-o", `${name}=${value}`]);
    const target = ["-p", String(login.port), "-l", login.user, "--", login.host];
    return await runChild(["ssh", "-F", "none", ...settings, ...target, ...command], { env, interactive: true });
  } finally {
    process.off("exit", remove);
    remove();
  }
}

/** ssh splits a setting at spaces and expands `%` in it. */
function pathSetting(path: string): string {
  return `"${path.replace(/["\\]/g, "\\$&").replaceAll("%", "%%")}"`;
}
