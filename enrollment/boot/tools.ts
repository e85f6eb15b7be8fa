import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { hasCode, InputError } from "../../core/errors";
import type { Environment } from "../../core/home";

/** The Debian package of each program. */
const PACKAGES = {
  sbverify: "sbsigntool",
  sbsign: "sbsigntool",
  sbattach: "sbsigntool",
  objcopy: "binutils",
  objdump: "binutils",
  "apt-get": "apt",
  "dpkg-deb": "dpkg",
  depmod: "kmod",
  cpio: "cpio",
  "in.tftpd": "tftpd-hpa",
} as const;

export type Tool = keyof typeof PACKAGES;

/** A program ran and failed. */
export class ToolError extends Error {}

/** @throws InputError, which names its package, if it is not installed. */
export function findTool(tool: Tool, env: Environment): string {
  const folders = toolPath(env).split(":").filter(isAbsolute);
  const found = folders.map((folder) => join(folder, tool)).find(existsSync);
  if (found) return found;
  throw missingTool(tool);
}

function missingTool(tool: Tool): InputError {
  return InputError.at(tool, `is not installed. It is in Debian's package ${PACKAGES[tool]}.`);
}

/** `env`'s path, and the folders that Debian leaves out of a user's. */
export function toolPath(env: Environment): string {
  return [env.PATH, "/usr/sbin:/usr/bin:/sbin:/bin"].filter(Boolean).join(":");
}

export interface ToolOptions {
  env?: Environment;
  cwd?: string;
  input?: string;
  timeoutMs?: number;
}

/** Runs a program that must succeed, and returns what it printed. */
export function runTool(tool: Tool, args: readonly string[], options: ToolOptions = {}): Promise<string> {
  const { env = process.env, cwd, input, timeoutMs: timeout } = options;
  return new Promise((resolve, reject) => {
    const settings = { env: { ...env, PATH: toolPath(env) }, cwd, timeout, maxBuffer: 2 ** 26 };
    const child = execFile(tool, args, settings, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const lastLines = (stderr.trim() || stdout.trim() || error.message).split("\n").slice(-10).join("\n");
      reject(hasCode(error, "ENOENT") ? missingTool(tool) : new ToolError(`${tool} failed: ${lastLines}`));
    });
    child.stdin?.on("error", () => undefined).end(input);
  });
}
