import { delimiter, dirname } from "node:path";
import { HiveforgeError, messageOf } from "../core/errors";
import type { Environment } from "../core/home";
import { type Child, start } from "../core/process";
import { tlsAdvice } from "../database/client";
import { nameOf } from "./checkpoint";
import { type Diagnostic, textOf } from "./diagnostics";

/** The engine ended with an error. */
export class EngineError extends HiveforgeError {
  override name = "EngineError";
  readonly code = "engine";
  readonly stdout: string;
  readonly stderr: string;
  /** Each of its errors, as a user should read it. */
  readonly messages: string[];
  private readonly diagnostics: readonly Diagnostic[];

  constructor(
    { stdout = "", stderr }: { stdout?: string; stderr: string },
    { messages = [], diagnostics = [] }: { messages?: string[]; diagnostics?: readonly Diagnostic[] } = {},
  ) {
    const printed = (stderr.trim() || stdout.trim() || "Pulumi was stopped.").replace(/^error: /, "").slice(-4000);
    const advice = printed.includes("failed to ping PostgreSQL") && tlsAdvice(printed);
    const all = messages.length > 0 ? messages : [advice ? `${printed}\n${advice}` : printed];
    super(all.join("\n"));
    [this.stdout, this.stderr, this.messages, this.diagnostics] = [stdout, stderr, all, diagnostics];
  }

  /** The engine's own words about one resource. Those about a command that failed hold its output. */
  errorsAbout(resourceName: string): string {
    const errors = this.diagnostics.filter(
      ({ severity, urn = "" }) => severity === "error" && nameOf(urn) === resourceName,
    );
    return errors.map((error) => `${textOf(error)}\n`).join("");
  }
}

export function messagesOf(error: unknown): string[] {
  return error instanceof EngineError ? error.messages : [messageOf(error)];
}

export interface Launch {
  cwd: string;
  /** The engine's whole environment, so that nothing passes from one tenant's run to another's. */
  env: Environment;
  input?: string;
  signal?: AbortSignal;
  /** Gets each line of standard output as it comes. */
  onLine?(line: string): void;
}

/** Launches the `pulumi` program. Its Automation API is not used, as that puts secrets on command lines. */
export class PulumiCli {
  private readonly running = new Set<Child>();

  /** @param lost Aborts when the run has lost its lock. The engine is then killed, and not launched again. */
  constructor(
    private readonly path: string,
    private readonly lost?: AbortSignal,
  ) {}

  /** Answers with its standard output. @throws EngineError */
  async launch(args: string[], { cwd, env, input, signal, onLine }: Launch): Promise<string> {
    this.lost?.throwIfAborted();
    const child = start([this.path, "--non-interactive", ...args], {
      cwd,
      env: { ...env, PATH: [dirname(this.path), env.PATH, dirname(process.execPath)].join(delimiter) },
      signal,
      // This also detaches it: Ctrl-C and our own signal would make two, and the second abandons running steps.
      dieWithParent: true,
    });
    const kill = (): void => child.kill();
    this.lost?.addEventListener("abort", kill);
    this.running.add(child);
    try {
      const result = await child.output({
        input,
        onLine: onLine && ((line, stream) => stream === "stdout" && onLine(line)),
      });
      if (result.code === 0) return result.stdout;
      const ending = result.signal ? `\nPulumi was ended by ${result.signal}.` : "";
      throw new EngineError({ stdout: result.stdout, stderr: result.stderr + ending });
    } finally {
      this.lost?.removeEventListener("abort", kill);
      this.running.delete(child);
    }
  }

  /** After a first interrupt, makes the engine stop waiting for its running steps. */
  abandon(): void {
    for (const child of this.running) child.process.kill("SIGINT");
  }
}
