/*
 * The one way to start a process. `run` gives the output of a program that must succeed, `capture` that of one that
 * may fail, and `start` a running child to stream from, talk to or hold.
 *
 * execa is not used: loading it takes 0.1 s, which every `up` would pay, and its children survive our SIGKILL.
 */
import { type ChildProcess, type SpawnOptions, execFileSync, spawn } from "node:child_process";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import { hasCode } from "./errors";
import type { Environment } from "./home";

/** A program and its arguments. No shell reads them. */
export type CommandLine = readonly string[];

export interface StartOptions extends Pick<SpawnOptions, "cwd" | "stdio" | "serialization"> {
  /** The child's whole environment. @default this process's */
  env?: Environment;
  /** Gives it a session of its own, so that a terminal's Ctrl-C does not reach it. Windows has none. */
  detached?: boolean;
  /** Kills it, and all that it started, when this process ends in any way. It implies `detached`. */
  dieWithParent?: boolean | WatchdogOptions;
  /** Sends it SIGINT on abort. It is still awaited, as it may have cleaning up to do. */
  signal?: AbortSignal;
  /** Sends it SIGKILL after this long. */
  timeoutMs?: number;
}

export interface WatchdogOptions {
  /** TERM is for a program that has files to remove. @default "KILL" */
  signal?: "KILL" | "TERM";
  /** Also kills it when this process has been suspended or stuck for this long. It needs coreutils' `timeout`. */
  silenceSeconds?: number;
}

export interface OutputOptions {
  /** Standard input is closed after it. */
  input?: string | Uint8Array;
  /** Of standard output. base64 is for a program that prints bytes. @default "utf8" */
  encoding?: "utf8" | "base64";
  onLine?(line: string, stream: "stdout" | "stderr"): void;
}

export interface Exit {
  /** As a shell reports it: 128 plus the signal's number, if one ended the process. */
  code: number;
  signal?: NodeJS.Signals;
}

export interface ProcessResult extends Exit {
  stdout: string;
  stderr: string;
}

export class Child {
  /** Node.js's own handle, for the streams, messages and signals. */
  readonly process: ChildProcess;
  /** Resolves when it has ended and its output has closed. Rejects if it could not start, with a code such as ENOENT. */
  readonly ended: Promise<Exit>;
  readonly #leadsGroup: boolean;
  readonly #watchdog?: Child;

  constructor([file = "", ...args]: CommandLine, options: StartOptions) {
    const { cwd, env, stdio, serialization, dieWithParent, detached, signal, timeoutMs } = options;
    this.#leadsGroup = Boolean(detached || dieWithParent) && process.platform !== "win32";
    const child = (this.process = spawn(file, args, { cwd, env, stdio, serialization, detached: this.#leadsGroup }));
    // A program is free to end without reading its input.
    child.stdin?.on("error", () => undefined);
    this.ended = new Promise((resolve, reject) => {
      // A later error is a signal or a message that could not be sent, and the child may still be running.
      child.on("error", (error) => child.pid === undefined && reject(error));
      child.on("close", (code, signal) => {
        resolve(signal ? { code: 128 + constants.signals[signal], signal } : { code: Number(code) });
      });
    });

    // On Windows the system itself ends a child with its parent.
    if (dieWithParent && this.#leadsGroup && child.pid) {
      this.#watchdog = startWatchdog(child.pid, dieWithParent === true ? {} : dieWithParent);
      child.on("exit", (_code, signal) => (signal ? this.kill() : this.signalGroup("SIGKILL")));
    }
    const interrupt = (): void => void child.kill("SIGINT");
    if (signal?.aborted) interrupt();
    signal?.addEventListener("abort", interrupt);
    const timer = timeoutMs === undefined ? undefined : setTimeout(() => this.kill(), timeoutMs);
    const cleanUp = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", interrupt);
      if (!this.#watchdog?.process.stdin?.writableEnded) this.#watchdog?.process.kill("SIGKILL");
    };
    this.ended.then(cleanUp, cleanUp);
  }

  get isRunning(): boolean {
    return this.process.pid !== undefined && this.process.exitCode === null && this.process.signalCode === null;
  }

  /** Collects what it prints until it ends. Call it at once: Node.js discards the output of a child that has ended. */
  async output({ input, encoding = "utf8", onLine }: OutputOptions = {}): Promise<ProcessResult> {
    const printed = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      const stream = this.process[name]?.setEncoding(name === "stdout" ? encoding : "utf8");
      stream?.on("data", (text: string) => (printed[name] += text));
      if (stream && onLine) createInterface(stream).on("line", (line) => onLine(line, name));
    }
    this.process.stdin?.end(input);
    return { ...(await this.ended), ...printed };
  }

  /** Signals a detached child's whole process group, as a terminal would. Any other child is signalled alone. */
  signalGroup(signal: NodeJS.Signals): void {
    if (this.#leadsGroup && this.process.pid) sendSignal(-this.process.pid, signal);
    else this.process.kill(signal);
  }

  /** Kills it at once: with its process group if it is detached, and with its whole session under `dieWithParent`. */
  kill(): void {
    if (this.isRunning) this.signalGroup("SIGKILL");
    this.#watchdog?.process.stdin?.end();
    // Without /proc the watchdog misses some descendants, which would hold the pipes open for good.
    const closePipes = (): void => this.process.stdio.forEach((stream) => stream?.destroy());
    this.#watchdog?.ended.then(closePipes, closePipes);
  }

  /** Asks it to end, and kills it if it has not after `graceMs`. Resolves once it is gone. */
  async stop(signal: NodeJS.Signals = "SIGTERM", graceMs = 10_000): Promise<void> {
    this.process.kill(signal);
    const timer = setTimeout(() => this.kill(), graceMs);
    await this.ended.catch(() => undefined);
    clearTimeout(timer);
  }
}

export function start(command: CommandLine, options: StartOptions = {}): Child {
  return new Child(command, options);
}

/** Runs a program to its end, whatever its exit code. */
export function capture(command: CommandLine, options: StartOptions & OutputOptions = {}): Promise<ProcessResult> {
  return start(command, options).output(options);
}

/** Runs a program that must succeed, and returns its standard output. */
export async function run(command: CommandLine, options?: StartOptions & OutputOptions): Promise<string> {
  const result = await capture(command, options);
  if (result.code === 0) return result.stdout;
  const lastLines = `${result.stdout}\n${result.stderr}`.trim().split("\n").slice(-15).join("\n");
  // HIVEFORGE_DEBUG shows the whole result.
  throw Object.assign(new Error(`\`${command.join(" ")}\` ended with code ${result.code}:\n${lastLines}`), { result });
}

/** As `run`, for a quick program where the caller cannot await. */
export function runSync(
  command: CommandLine,
  options: Pick<StartOptions, "cwd" | "env" | "timeoutMs" | "stdio"> = {},
): string {
  const [file = "", ...args] = command;
  const { cwd, env, timeoutMs: timeout, stdio = "pipe" } = options;
  return execFileSync(file, args, { cwd, env, timeout, encoding: "utf8", stdio, windowsHide: true });
}

/** Signals a process, or the group `-pid`. Returns false if there is none. */
export function sendSignal(pid: number, signal: NodeJS.Signals): boolean {
  try {
    return process.kill(pid, signal);
  } catch (error) {
    // A group gives EPERM if all that is left of it belongs to another user or, on macOS, has ended.
    if (hasCode(error, "ESRCH") || (pid < 0 && hasCode(error, "EPERM"))) return false;
    throw error;
  }
}

/**
 * Waits for its input to close, which happens however we end, and then signals every process group of a session. The
 * groups matter because Pulumi's engine puts each plugin in one of its own. Without /proc only the leader's is found.
 */
const WATCHDOG = `
leader=$1 signal=$2 silence=$3
if [ "$silence" ]; then while timeout "$silence" sh -c 'read -r heartbeat'; do :; done; else read -r nothing; fi
kill "-$signal" "-$leader"
for status in /proc/[0-9]*/stat; do
  read -r line <"$status" || continue
  set -- \${line##*) }
  [ "$4" != "$leader" ] || kill "-$signal" "-$3"
done`;

function startWatchdog(leader: number, { signal = "KILL", silenceSeconds }: WatchdogOptions): Child {
  const argv = ["/bin/sh", "-c", WATCHDOG, "hiveforge-watchdog", `${leader}`, signal, `${silenceSeconds ?? ""}`];
  const watchdog = start(argv, { detached: true, env: {}, stdio: ["pipe", "ignore", "ignore"] });
  if (silenceSeconds) {
    const heartbeat = setInterval(() => watchdog.process.stdin?.write("\n"), 500).unref();
    watchdog.process.on("close", () => clearInterval(heartbeat));
  }
  return watchdog;
}
