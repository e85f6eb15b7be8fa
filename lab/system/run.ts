import { spawn, type ChildProcess } from "node:child_process";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Environment } from "../../core/home";
import type { Command, Outcome } from "../types";

export const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

export interface RunOptions {
  input?: string;
  cwd?: string;
  /** @default this process's, with the system's own programs first on the path */
  env?: Environment;
  onSpawn?: (child: ChildProcess) => void;
}

export function withSystemPath(env: Environment): Environment {
  return { ...env, PATH: [SYSTEM_PATH, env.PATH].filter(Boolean).join(":") };
}

export function commandOf([file = "", ...args]: readonly string[]): Command {
  return { file, args };
}

export function exitCodeOf(code: number | null, signal: NodeJS.Signals | null): number {
  return code ?? 128 + (signal ? constants.signals[signal] : 0);
}

/** Runs a command to its end, whatever its exit code. */
export function capture({ file, args }: Command, options: RunOptions = {}): Promise<Outcome> {
  return new Promise((resolve, reject) => {
    const child = spawn(file, args, { cwd: options.cwd, env: options.env ?? withSystemPath(process.env) });
    options.onSpawn?.(child);
    const output = { stdout: "", stderr: "" };
    child.stdout.setEncoding("utf8").on("data", (text: string) => (output.stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text: string) => (output.stderr += text));
    // A command is free to end without reading its input.
    child.stdin.on("error", () => undefined).end(options.input);
    child.on("error", reject);
    child.on("close", (code, signal) => resolve({ code: exitCodeOf(code, signal), ...output }));
  });
}

/** Runs a command that must succeed, and returns what it printed. */
export async function run(argv: readonly string[], options: RunOptions = {}): Promise<string> {
  const { code, stdout, stderr } = await capture(commandOf(argv), options);
  if (code === 0) return stdout;
  const lastLines = `${stdout}\n${stderr}`.trim().split("\n").slice(-15).join("\n");
  throw new Error(`\`${argv.join(" ")}\` ended with code ${code}:\n${lastLines}`);
}

/** Runs `wrapper` around a process that only waits, and that ends when its input closes or this process dies. */
export function hold(wrapper: readonly string[]): Promise<ChildProcess> {
  const { file, args } = commandOf([...wrapper, "sh", "-c", "echo; read -r line"]);
  return new Promise((resolve, reject) => {
    const child = spawn(file, args, { env: withSystemPath(process.env) });
    let complaint = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => (complaint += text));
    child.stdout.once("data", () => resolve(child));
    child.on("error", reject);
    child.on("close", () => reject(new Error(`\`${wrapper.join(" ")}\` failed: ${complaint.trim()}`)));
  });
}

/** Polls until `look` finds something. */
export async function waitFor<T>(
  what: string,
  seconds: number,
  look: () => T | undefined | false | Promise<T | undefined | false>,
): Promise<T> {
  const deadline = performance.now() + seconds * 1000;
  for (;;) {
    const found = await look();
    if (found !== undefined && found !== false) return found;
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what} after ${seconds} s.`);
    await sleep(50);
  }
}
