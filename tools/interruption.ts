/** A signal only asks for the end, however often it comes: npm passes on what the terminal has already sent. */
export function interruption(say: (line: string) => void): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => {
      if (!controller.signal.aborted) say("Stopping and cleaning up; this can take a minute");
      controller.abort(new Error(`Interrupted by ${signal}.`));
    });
  }
  // A terminal that has gone must not end the cleaning up.
  process.stderr.on("error", () => undefined);
  return controller.signal;
}
