import type { Progress } from "../../tenants/types";
import { type Printer, warning } from "../output/printer";
import { type Line, oneLine } from "../output/text";
import type { Display, TaskResult } from "./display";
import { LiveDisplay } from "./live";
import { PlainDisplay } from "./plain";

/** Times the library's events and shows them: live on a terminal, as plain lines anywhere else. */
export class ProgressView {
  /** The warnings shown so far, which a summary need not repeat. */
  readonly warnings = new Set<string>();
  readonly #display: Display;
  readonly #startedAt = new Map<string, number>();

  constructor(printer: Printer) {
    this.#display = printer.isTerminal ? new LiveDisplay(printer) : new PlainDisplay(printer);
  }

  readonly onProgress = (event: Progress): void => {
    if (event.type === "phase") return this.#track(`${event.server}: ${event.phase}`, event.state);
    if (event.type !== "resource") return event.type === "warning" ? this.warn(event.message) : this.say(event.message);
    this.#track(`${event.action} ${event.what}`, event.state === "done" ? "ok" : event.state);
  };

  say(line: Line): void {
    this.#display.say(line);
  }

  warn(message: string): void {
    if (!this.warnings.has(message)) this.say(warning(message));
    this.warnings.add(message);
  }

  close(): void {
    for (const task of this.#startedAt.keys()) this.#track(task, "stopped");
    this.#display.close();
  }

  #track(name: string, state: "started" | TaskResult): void {
    const task = oneLine(name);
    const startedAt = this.#startedAt.get(task);
    if (state !== "started") {
      this.#startedAt.delete(task);
      this.#display.end(task, state, startedAt === undefined ? undefined : performance.now() - startedAt);
    } else if (startedAt === undefined) {
      this.#startedAt.set(task, performance.now());
      this.#display.start(task);
    }
  }
}
