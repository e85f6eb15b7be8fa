import type { Readable } from "node:stream";
import type { Environment } from "../core/home";
import { type OutputStream, Printer } from "./output/printer";
import type { Line } from "./output/text";

export const EXIT = { done: 0, failed: 1, badInput: 2, leftovers: 3 } as const;

export interface Surroundings {
  env: Environment;
  stdin: Readable & { isTTY?: boolean };
  stdout: OutputStream;
  stderr: OutputStream;
}

/** One use of the command: what it was given, where it prints, and how it ends. */
export class Invocation {
  readonly env: Environment;
  readonly stdin: Surroundings["stdin"];
  readonly out: Printer;
  readonly err: Printer;
  /** What follows `--`. */
  readonly trailing: readonly string[];
  /** Known before the arguments are parsed, so that a usage error is JSON too. */
  readonly json: boolean;
  /** Whether the command is about the lab's tenants. It is known once the arguments are parsed. */
  lab = false;
  exitCode: number = EXIT.done;

  constructor(
    readonly argv: readonly string[],
    { env, stdin, stdout, stderr }: Surroundings,
  ) {
    this.env = env;
    this.stdin = stdin;
    this.out = new Printer(stdout, env);
    this.err = new Printer(stderr, env);
    const dashes = argv.includes("--") ? argv.indexOf("--") : argv.length;
    this.trailing = argv.slice(dashes + 1);
    this.json = argv.slice(0, dashes).includes("--json");
  }

  /** Puts a command's result on standard output, in the form that was asked for. */
  report(result: unknown, lines: readonly Line[]): void {
    if (this.json) this.out.json(result);
    else this.out.lines(lines);
  }

  /** The same for a run, whose report goes to standard error if it failed. */
  reportEnd(result: unknown, lines: readonly Line[], exitCode: number): void {
    this.exitCode = exitCode;
    if (this.json) this.out.json(result);
    if (exitCode !== EXIT.done) this.err.lines(lines);
    else if (!this.json) this.out.lines(lines);
  }
}
