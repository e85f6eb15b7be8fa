import { isatty } from "node:tty";
import { hasCode } from "../core/errors";
import type { Environment } from "../core/home";
import { type CommandLine, start } from "../core/process";

const FORWARDED: readonly NodeJS.Signals[] = ["SIGINT", "SIGQUIT", "SIGWINCH", "SIGTERM", "SIGHUP"];
const FROM_THE_TERMINAL: readonly NodeJS.Signals[] = ["SIGINT", "SIGQUIT", "SIGWINCH"];

export interface ChildOptions {
  env: Environment;
  /** Whether it may be a shell or the like, which needs the terminal as its own for job control and prompts. */
  interactive: boolean;
}

/**
 * Runs a program on our standard streams and gives its exit code, as a shell would report it.
 *
 * Each signal reaches it once. A child in our process group would get one from the terminal and another from us, so
 * it has a group of its own; or, if it has to share the terminal, we keep back those that the terminal sends.
 */
export async function runChild(command: CommandLine, options: ChildOptions): Promise<number> {
  const sharesTerminal = options.interactive && isatty(0);
  const detached = !sharesTerminal && process.platform !== "win32";
  const child = start(command, { env: options.env, stdio: "inherit", detached });

  const forward = (signal: NodeJS.Signals): void => {
    // The whole group gets it, as from a terminal, so that it also reaches what the child is waiting for.
    if (detached) child.signalGroup(signal);
    else if (!FROM_THE_TERMINAL.includes(signal)) child.process.kill(signal);
  };
  for (const signal of FORWARDED) process.on(signal, forward);
  try {
    return (await child.ended).code;
  } catch (error) {
    if (!hasCode(error, "ENOENT")) throw error;
    throw new Error(`There is no ${child.process.spawnfile} on the path. Install it.`, { cause: error });
  } finally {
    for (const signal of FORWARDED) process.off(signal, forward);
  }
}
