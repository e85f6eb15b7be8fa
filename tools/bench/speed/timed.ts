import type { Environment } from "../../../core/home";
import { type CommandLine, start } from "../../../core/process";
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
export async function timed(what: string, command: CommandLine, options: TimedOptions): Promise<Timed> {
  const { env, cwd, input, signal, since = performance.now() } = options;
  signal?.throwIfAborted();
  const clock = (): number => (performance.now() - since) / 1000;
  // In a group of its own, so that a terminal's interrupt reaches it only through `signal`.
  const child = start(command, { env, cwd, detached: true });
  const memory = new MemoryWatch(Number(child.process.pid));
  const interrupt = (): void => child.signalGroup("SIGINT");
  signal?.addEventListener("abort", interrupt);

  const lines: TimedLine[] = [];
  let [seconds, peakMegabytes] = [0, 0];
  child.process.on("exit", () => (seconds = clock()));
  const output = child.output({ input, onLine: (text) => lines.push({ at: clock(), text }) });
  const ended = await output.finally(() => {
    peakMegabytes = memory.stop();
    signal?.removeEventListener("abort", interrupt);
  });
  signal?.throwIfAborted();
  if (ended.code === 0) return { seconds, peakMegabytes, stdout: ended.stdout, lines };
  const tail = lines.slice(-40).map(({ text }) => text);
  throw new Error([`${what} ended with ${ended.signal ?? `code ${ended.code}`}:`, ...tail].join("\n"));
}
