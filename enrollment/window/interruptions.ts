import { untilAborted } from "../../core/abort";

/** The abort reason when a process signal closes the window. Any other reason counts as a failure. */
export class Interruption extends Error {
  override name = "Interruption";
}

/** Turns what would end the process into a signal, so that its window closes in good order first. */
export function catchInterruptions(): AbortController {
  const controller = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const) {
    process.on(name, () => controller.abort(new Interruption(`Interrupted by ${name}.`)));
  }
  // Suspended by Ctrl-Z, it would lose its gateway, which ends when the window falls silent.
  process.on("SIGTSTP", () => undefined);
  process.on("uncaughtException", (error) => controller.abort(error));
  return controller;
}

/** Stops waiting on abort, with the signal's own reason. It is for work that leaves nothing to undo. */
export function unlessAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return untilAborted(work, signal).finally(() => signal.throwIfAborted());
}
