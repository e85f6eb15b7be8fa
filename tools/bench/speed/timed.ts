import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Environment } from "../../../core/home";
import { unlessGone } from "../../../lab/system/cgroup";
import type { Command } from "../../../lab/types";
import { MemoryWatch } from "./memory";
import type { TimedLine } from "./profile";

export interface TimedOptions {
  env: Environment;
  cwd?: string;
  input?: string;
  /** Interrupts the command, which is still awaited, as it may have cleaning up to do. */
  signal?: AbortSignal;
  /** When the clock started, by `performance.now`. @default now */
  since?: number;
}

export interface Timed {
  seconds: number;
  peakMegabytes: number;
  stdout: string;
  /** Of both streams. */
  lines: TimedLine[];
}

/** Runs a command that must succeed, from its start to its exit. */
export async function timed(what: string, { file, args }: Command, options: TimedOptions): Promise<Timed> {
  const { env, cwd, input, signal, since = performance.now() } = options;
  signal?.throwIfAborted();
  const clock = (): number => (performance.now() - since) / 1000;
  // In a group of its own, so that a terminal's interrupt reaches it only through `signal`.
  const child = spawn(file, args, { env, cwd, detached: true });
  await once(child, "spawn");
  const pid = child.pid as number;
  const memory = new MemoryWatch(pid);
  const interrupt = (): void => void unlessGone(() => process.kill(-pid, "SIGINT"));
  signal?.addEventListener("abort", interrupt);

  const lines: TimedLine[] = [];
  let [stdout, seconds] = ["", 0];
  child.stdout.setEncoding("utf8").on("data", (text: string) => (stdout += text));
  for (const stream of [child.stdout, child.stderr]) {
    createInterface({ input: stream }).on("line", (text) => lines.push({ at: clock(), text }));
  }
  child.stdin.on("error", () => undefined).end(input);
  child.on("exit", () => (seconds = clock()));
  const [code, endedBy] = (await once(child, "close")) as [number | null, string | null];

  const peakMegabytes = memory.stop();
  signal?.removeEventListener("abort", interrupt);
  signal?.throwIfAborted();
  if (code === 0) return { seconds, peakMegabytes, stdout, lines };
  const tail = lines.slice(-40).map(({ text }) => text);
  throw new Error([`${what} ended with ${endedBy ?? `code ${code}`}:`, ...tail].join("\n"));
}
