import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { capture, type OutputOptions, type StartOptions } from "../../core/process";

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
  throw InputError.at(tool, `is not installed. It is in Debian's package ${PACKAGES[tool]}.`);
}

/** `env`'s path, and the folders that Debian leaves out of a user's. */
export function toolPath(env: Environment): string {
  return [env.PATH, "/usr/sbin:/usr/bin:/sbin:/bin"].filter(Boolean).join(":");
}

/** Runs a program that must succeed, and returns what it printed. */
export async function runTool(tool: Tool, args: string[], options: StartOptions & OutputOptions = {}): Promise<string> {
  const { env = process.env } = options;
  const argv = [findTool(tool, env), ...args];
  const { code, stdout, stderr } = await capture(argv, { ...options, env: { ...env, PATH: toolPath(env) } });
  if (code === 0) return stdout;
  const lastLines = (stderr.trim() || stdout.trim() || `it ended with code ${code}`).split("\n").slice(-10);
  throw new ToolError(`${tool} failed: ${lastLines.join("\n")}`);
}
