import { constants } from "node:os";
import { messageOf } from "../core/errors";
import type { CommonOptions } from "../tenants/types";
import { EXIT, type Invocation } from "./invocation";
import { yellow } from "./output/text";
import { ProgressView } from "./progress";

/**
 * Runs work that changes a tenant, showing its progress and its warnings. The first signal asks it to stop and clean up,
 * and the third quits on the spot.
 * @param afterwards What the operator has to do if it is cut short.
 */
export async function watchRun<Result>(
  invocation: Invocation,
  afterwards: string,
  work: (options: Required<Pick<CommonOptions, "onProgress" | "signal">>) => Promise<Result>,
): Promise<Result> {
  const view = new ProgressView(invocation.err);
  const controller = new AbortController();
  let signals = 0;

  const stop = (reason: string): void => {
    if (controller.signal.aborted) return;
    view.say(yellow(`${reason} Stopping and cleaning up; this can take a minute.`));
    controller.abort(new Error(reason));
  };
  const onSignal = (signal: NodeJS.Signals): void => {
    signals += 1;
    if (signals === 1) return stop(`Interrupted by ${signal}.`);
    if (signals === 2) return view.say(yellow("Still cleaning up. Interrupt once more to quit without finishing."));
    view.close();
    const message = `Quit before the clean-up had finished. ${afterwards}`;
    if (invocation.json) invocation.out.json({ error: { message }, problems: [] });
    invocation.err.line(yellow(message));
    process.exit(EXIT.failed);
  };
  // Dying with the terminal, or of a stray exception, would skip the rollback and leave servers to be billed.
  const onHangup = (): void => stop("The terminal was closed.");
  const onCrash = (error: unknown): void => stop(`Something went wrong (${messageOf(error)}).`);

  process.on("SIGINT", onSignal).on("SIGTERM", onSignal).on("SIGHUP", onHangup).on("uncaughtException", onCrash);
  const result = await work({ onProgress: view.onProgress, signal: controller.signal }).finally(() => {
    process.off("SIGINT", onSignal).off("SIGTERM", onSignal).off("SIGHUP", onHangup).off("uncaughtException", onCrash);
    view.close();
  });
  const warnings = (result as { warnings?: string[] } | undefined)?.warnings ?? [];
  for (const message of warnings) if (!view.warnings.has(message)) invocation.err.warn(message);
  return result;
}

/**
 * Runs work that has nothing to undo. The first signal aborts it, and a second ends the process.
 * @returns The exit code that a shell gives for that signal, if there was one.
 */
export async function untilSignalled(work: (signal: AbortSignal) => Promise<void>): Promise<number | undefined> {
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
  const controller = new AbortController();
  let code: number | undefined;
  const onSignal = (signal: NodeJS.Signals): void => {
    if (code !== undefined) process.exit(code);
    code = 128 + constants.signals[signal];
    controller.abort(new Error(`Interrupted by ${signal}.`));
  };
  for (const signal of signals) process.on(signal, onSignal);
  try {
    await work(controller.signal);
  } catch (error) {
    if (code === undefined) throw error;
  } finally {
    for (const signal of signals) process.off(signal, onSignal);
  }
  return code;
}
