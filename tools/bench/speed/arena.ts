import { join } from "node:path";
import type { Environment } from "../../../core/home";
import { type Lab, runningLab, startLab, stopLab } from "../../../lab";
import type { Say } from "../../../lab/types";
import type { Defer } from "./clean-up";
import { type Timed, type TimedOptions, timed } from "./timed";

export const CLI = join(__dirname, "../../../cli/main.js");

/** What every part of the benchmark works with. */
export interface Setting {
  env: Environment;
  /** A folder that is deleted at the end. */
  scratch: string;
  signal?: AbortSignal;
  say: Say;
}

export interface Arena extends Setting {
  lab: Lab;
}

/** Uses the caller's lab if that is up, and otherwise starts one of its own. */
export async function openArena(setting: Setting, defer: Defer): Promise<Arena> {
  const running = await runningLab(setting.env);
  if (running) {
    const guests = (await running.guests()).length;
    if (guests > 0) setting.say(`The lab has ${guests} other guests, which may disturb the timings`);
    return { ...setting, lab: running };
  }
  const env = { ...setting.env, HIVEFORGE_HOME: join(setting.scratch, "home") };
  defer(() => stopLab(env));
  return { ...setting, env, lab: await startLab(env, setting.say) };
}

/** For cleaning up, which an interrupt asks for and must not stop. */
export function uninterrupted(arena: Arena): Arena {
  return { ...arena, signal: undefined };
}

/** Runs the command where the peers run: already in the lab, if there is one, so that no second process has to enter it. */
export function runHiveforge({ env, signal, lab }: Setting & { lab?: Lab }, ...args: string[]): Promise<Timed> {
  const command = lab?.command([process.execPath, CLI, ...args]) ?? { file: process.execPath, args: [CLI, ...args] };
  return timed(`hiveforge ${args[0]}`, command, { env: lab?.env ?? env, signal });
}

/** Runs a program on the lab's network, where the operator's machine is. */
export function runInLab({ lab, signal }: Arena, argv: string[], options: Partial<TimedOptions> = {}): Promise<Timed> {
  return timed(`${argv[0]}`, lab.command(argv), { signal, ...options, env: { ...lab.env, ...options.env } });
}
