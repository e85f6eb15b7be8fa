import type { createLogUpdate } from "log-update";
import type { Printer } from "../output/printer";
import { type Line, type Span, bold, clip, cyan, dim, duration, green, red, yellow } from "../output/text";
import type { Display, TaskResult } from "./display";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 100;
const MARKS: Record<TaskResult, Span> = { ok: green("✓"), failed: red("✗"), unchanged: dim("="), stopped: yellow("!") };

/** Finished work scrolls by; below it, what is running now is drawn again and again with its time. */
export class LiveDisplay implements Display {
  readonly #startedAt = performance.now();
  readonly #running = new Map<string, number>();
  readonly #timer = setInterval(() => this.#draw(), FRAME_MS).unref();
  readonly #liveArea: ReturnType<typeof createLogUpdate>;
  #closed = false;

  constructor(private readonly printer: Printer) {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- It takes 0.1 s to load, and only a terminal needs it.
    const logUpdate = require("log-update") as { createLogUpdate: typeof createLogUpdate };
    this.#liveArea = logUpdate.createLogUpdate(printer as unknown as NodeJS.WritableStream, { showCursor: true });
  }

  say(line: Line): void {
    this.#draw(line);
  }

  start(task: string): void {
    this.#running.set(task, performance.now());
    // log-update would draw the new row over the last one, and not move that down.
    this.#liveArea.clear();
    this.#draw();
  }

  end(task: string, result: TaskResult, milliseconds: number | undefined): void {
    this.#running.delete(task);
    const name = result === "failed" ? red(task) : task;
    this.#draw([...row(MARKS[result], milliseconds, name), result === "ok" ? "" : dim(` ${result}`)]);
  }

  close(): void {
    clearInterval(this.#timer);
    this.#closed = true;
    this.#draw();
  }

  #draw(finished?: Line): void {
    const printer = this.printer;
    if (finished !== undefined || this.#closed) this.#liveArea.clear();
    if (finished !== undefined) printer.line(finished);
    if (this.#closed) return;
    const rows = this.#liveRows().map((line) => printer.format(clip(line, printer.columns - 1)));
    this.#liveArea(rows.join("\n"));
  }

  /** As many tasks as fit the window, and a row with the total time. */
  #liveRows(): Line[] {
    const now = performance.now();
    const spinner = cyan(SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length));
    const shown = [...this.#running].slice(0, Math.max(0, this.printer.rows - 2));
    const hidden = this.#running.size - shown.length;
    const total = dim(hidden > 0 ? `in all, ${hidden} more running` : "in all");
    return [
      ...shown.map(([task, startedAt]) => row(spinner, now - startedAt, bold(task))),
      row(shown.length > 0 ? " " : spinner, now - this.#startedAt, total),
    ];
  }
}

/** The time comes first, so that it lines up and survives a narrow window. */
function row(mark: Span, milliseconds: number | undefined, task: Span): Span[] {
  return [mark, dim((milliseconds === undefined ? "" : duration(milliseconds)).padStart(7)), "  ", task];
}
