import type { Writable } from "node:stream";
import { styleText } from "node:util";
import { hasCode } from "../../core/errors";
import type { Environment } from "../../core/home";
import { printable } from "../../core/printable";
import { type Line, spansOf, textOf, toJson, yellow } from "./text";

export type OutputStream = Writable & { isTTY?: boolean; columns?: number; rows?: number };

/** Writes to standard output or standard error, and carries on in silence once nobody reads it. */
export class Printer {
  /** Whether lines can be drawn over. */
  readonly isTerminal: boolean;
  /** For output that passes through untouched. */
  readonly stream: OutputStream;
  readonly #coloured: boolean;
  #error: Error | undefined;

  constructor(stream: OutputStream, env: Environment) {
    this.stream = stream;
    this.isTerminal = stream.isTTY === true && env.TERM !== "dumb";
    this.#coloured = this.isTerminal && !env.NO_COLOR;
    stream.on("error", (error) => (this.#error ??= error));
  }

  get columns(): number {
    return this.stream.columns || 80;
  }

  get rows(): number {
    return this.stream.rows || 24;
  }

  get closed(): boolean {
    return this.#error !== undefined;
  }

  /** Why output was lost, unless its reader simply went away. */
  get failure(): Error | undefined {
    return hasCode(this.#error, "EPIPE", "ECONNRESET", "EIO") ? undefined : this.#error;
  }

  format(line: Line): string {
    const parts = spansOf(line).map((span) => {
      const text = printable(textOf(span));
      return typeof span === "string" || !this.#coloured
        ? text
        : styleText(span.style, text, { validateStream: false });
    });
    return parts.join("");
  }

  lines(lines: readonly Line[]): void {
    this.write(lines.map((line) => `${this.format(line)}\n`).join(""));
  }

  line(line: Line = ""): void {
    this.lines([line]);
  }

  warn(message: string): void {
    this.line(warning(message));
  }

  json(value: unknown): void {
    this.write(`${toJson(value)}\n`);
  }

  /** Text that another program reads: byte for byte, except on a terminal. */
  document(text: string): void {
    this.write(this.stream.isTTY ? printable(text) : text);
  }

  /** Writes the text as it is, escape sequences included. */
  write(text: string): void {
    if (!this.closed) this.stream.write(text);
  }

  /** Resolves when all that was written has been taken, or refused. */
  async flush(): Promise<void> {
    if (this.closed) return;
    const error = await new Promise<Error | null | undefined>((resolve) => this.stream.write("", resolve));
    this.#error ??= this.stream.errored ?? error ?? undefined;
  }
}

export function warning(message: string): Line {
  return [yellow("warning:"), ` ${message}`];
}
