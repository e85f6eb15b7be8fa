import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../core/home";
import type { Jump, PinnedLogin } from "../ssh/client";
import { type Settings, asArguments, onlyKeys, pinnedIn, proxyCommand } from "../ssh/openssh";
import { runChild } from "./child";

/** Runs the system's `ssh` with this login's keys and host keys and none of the user's settings, and gives its exit code. */
export async function runOpenSsh(login: PinnedLogin, command: readonly string[], env: Environment): Promise<number> {
  const folder = mkdtempSync(join(env.TMPDIR || tmpdir(), "hiveforge-ssh-"));
  const remove = (): void => rmSync(folder, { recursive: true, force: true });
  process.on("exit", remove);
  try {
    const write = (name: string, text: string): string => {
      writeFileSync(join(folder, name), `${text.trimEnd()}\n`, { mode: 0o600 });
      return join(folder, name);
    };
    const settingsFor = ({ privateKey, agentKey, hostKey }: Jump, name: string): Settings => [
      ...onlyKeys([write(name, `${privateKey ?? agentKey}`)]),
      ["IdentityAgent", agentKey ? "SSH_AUTH_SOCK" : "none"],
      ["PreferredAuthentications", "publickey"],
      ["BatchMode", "yes"],
      ...pinnedIn(write(`${name}.known_hosts`, `hiveforge-${name} ${hostKey}`), `hiveforge-${name}`),
      ["ConnectTimeout", "20"],
      // Without these, a firewall that starts to drop our packets hangs the session for good.
      ["ServerAliveInterval", "15"],
      ["ServerAliveCountMax", "4"],
    ];
    const { jump } = login;
    const settings = settingsFor(login, "server");
    if (jump) settings.push(proxyCommand(jump, settingsFor(jump, "jump")));
    const target = ["-p", String(login.port), "-l", login.user, "--", login.host];
    const argv = ["ssh", "-F", "none", ...asArguments(settings), ...target, ...command];
    return await runChild(argv, { env, interactive: true });
  } finally {
    process.off("exit", remove);
    remove();
  }
}
