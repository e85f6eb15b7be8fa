import type { Printer } from "../output/printer";
import { type Line, duration, spansOf } from "../output/text";
import type { Display, TaskResult } from "./display";

/** One line for each event, behind the time since the start. */
export class PlainDisplay implements Display {
  readonly #startedAt = performance.now();

  constructor(private readonly printer: Printer) {}

  say(line: Line): void {
    this.printer.line([`[${duration(performance.now() - this.#startedAt).padStart(6)}] `, ...spansOf(line)]);
  }

  start(task: string): void {
    this.say(`${task} started`);
  }

  end(task: string, result: TaskResult, milliseconds: number | undefined): void {
    this.say(`${task} ${result}${milliseconds === undefined ? "" : ` (${duration(milliseconds)})`}`);
  }

  close(): void {}
}
