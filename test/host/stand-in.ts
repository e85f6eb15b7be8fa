import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { type Mode, renderCommands } from "../../host/render";
import { parseReport } from "../../host/report";
import type { Step } from "../../host/steps";
import { folder } from "../spec/helpers";

const SYSTEM_PATHS =
  /\/(etc\/(ssh|ufw|default|caddy|wireguard|sudoers\.d|sysctl\.d|modprobe\.d)|var\/log\/letsencrypt|proc\/sys|sys\/class)\//g;

/** A scratch folder with these files, which a script takes for a server's /etc and /proc/sys. */
export function standIn(files: Record<string, string> = {}) {
  const root = mkdtempSync(join(folder, "server-"));
  const moved = (script: string) => script.replace(SYSTEM_PATHS, `${root}$&`);
  mkdirSync(join(root, "run"));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), moved(content));
  }
  const bash = async (script: string, ...args: string[]) => {
    const child = spawn("bash", ["-s", "--", ...args], { env: { FORGE_ROOT: root }, cwd: root });
    child.stdin.end(moved(script));
    const [output] = await Promise.all([text(child.stdout), once(child, "close")]);
    return output.replaceAll(root, "");
  };
  return {
    bash,
    read: (path: string) => readFileSync(join(root, path), "utf8"),
    /** `programs` defines shell functions that answer in place of the server's own programs, and `routines` of ours. */
    async send(steps: Step[], programs = "", mode: Mode = "apply", routines = "") {
      const input = `\n${renderCommands({ name: "test", steps, secrets: [] }, mode)}`;
      return parseReport(await bash(programs + input.replace("\nmain() {", (main) => `\n${routines}${main}`)));
    },
  };
}

/** ufw's file of rules, each as `ACTION PROTOCOL PORTS TO SOURCE_PORT FROM DIRECTION`. */
export const ufwRules = (...rules: string[]) => ({
  "/etc/ufw/user.rules": rules.map((rule) => `### tuple ### ${rule.replaceAll("*", "0.0.0.0/0")}\n`).join(""),
});
