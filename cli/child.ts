import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { hasCode } from "../core/errors";
import type { Environment } from "../core/home";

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
export async function runChild([program = "", ...args]: readonly string[], options: ChildOptions): Promise<number> {
  const sharesTerminal = options.interactive && isatty(0);
  const detached = !sharesTerminal && process.platform !== "win32";
  const child = spawn(program, args, { env: options.env, stdio: "inherit", detached });

  const forward = (signal: NodeJS.Signals): void => {
    // The whole group gets it, as from a terminal, so that it also reaches what the child is waiting for.
    if (detached) signalGroup(child.pid, signal);
    else if (!FROM_THE_TERMINAL.includes(signal)) child.kill(signal);
  };
  for (const signal of FORWARDED) process.on(signal, forward);
  try {
    const [code, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
    return code ?? 128 + constants.signals[signal];
  } catch (error) {
    if (hasCode(error, "ENOENT")) throw new Error(`There is no ${program} on the path. Install it.`, { cause: error });
    throw error;
  } finally {
    for (const signal of FORWARDED) process.off(signal, forward);
  }
}

function signalGroup(leader: number | undefined, signal: NodeJS.Signals): void {
  try {
    if (leader !== undefined) process.kill(-leader, signal);
  } catch (error) {
    if (!hasCode(error, "ESRCH")) throw error;
  }
}
