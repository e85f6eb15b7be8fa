import { join } from "node:path";
import type { Environment } from "../../../core/home";
import { type Lab, runningLab, startLab, stopLab } from "../../../lab";
import type { Say } from "../../../lab/types";
import type { Defer } from "./clean-up";
import { type Timed, type TimedOptions, timed } from "./timed";

export const CLI = join(__dirname, "../../../cli/main.js");

/** What every part of the benchmark works with. */
export interface BenchContext {
  env: Environment;
  /** A folder that is deleted at the end. */
  scratch: string;
  signal?: AbortSignal;
  say: Say;
}

export interface LabContext extends BenchContext {
  lab: Lab;
}

/** Uses the caller's lab if that is up, and otherwise starts one of its own. */
export async function openLab(base: BenchContext, defer: Defer): Promise<LabContext> {
  const running = await runningLab(base.env);
  if (running) {
    const guests = (await running.guests()).length;
    if (guests > 0) base.say(`The lab has ${guests} other guests, which may disturb the timings`);
    return { ...base, lab: running };
  }
  const env = { ...base.env, HIVEFORGE_HOME: join(base.scratch, "home") };
  defer(() => stopLab(env));
  return { ...base, env, lab: await startLab(env, base.say) };
}

/** For cleaning up, which an interrupt asks for and must not stop. */
export function uninterrupted(context: LabContext): LabContext {
  return { ...context, signal: undefined };
}

/** Runs the command where the peers run: already in the lab, if there is one, so that no second process has to enter it. */
export function runHiveforge({ env, signal, lab }: BenchContext & { lab?: Lab }, ...args: string[]): Promise<Timed> {
  const argv = [process.execPath, CLI, ...args];
  return timed(`hiveforge ${args[0]}`, lab?.command(argv) ?? argv, { env: lab?.env ?? env, signal });
}

/** Runs a program on the lab's network, where the operator's machine is. */
export function runInLab(
  { lab, signal }: LabContext,
  argv: string[],
  options: Partial<TimedOptions> = {},
): Promise<Timed> {
  return timed(`${argv[0]}`, lab.command(argv), { signal, ...options, env: { ...lab.env, ...options.env } });
}
