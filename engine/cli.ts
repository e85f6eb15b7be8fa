import { delimiter, dirname } from "node:path";
import { SemVer } from "semver";
import { HiveforgeError } from "../core/errors";
import type { Environment } from "../core/home";
import { type Child, start } from "../core/process";
import { tlsAdvice } from "../database/client";
import type { Engine } from "./install/find";

export class EngineError extends HiveforgeError {
  override name = "EngineError";
  readonly code = "engine";

  constructor(
    readonly stdout: string,
    readonly stderr: string,
  ) {
    const message = (stderr.trim() || stdout.trim() || "Pulumi was stopped.").replace(/^error: /, "").slice(-4000);
    const advice = message.includes("failed to ping PostgreSQL") && tlsAdvice(message);
    super(advice ? `${message}\n${advice}` : message);
  }
}

interface Finished {
  stdout: string;
  stderr: string;
  code: number;
}

/**
 * The SDK selects a stack before an update and reads its outputs and history after it, in four launches of the engine.
 * Every launch here names its stack, and results are read from the state, so these are answered with nothing.
 */
const NEEDLESS: Record<string, string> = { "stack select": "", "stack output": "{}", "stack history": "[]" };

/**
 * Launches the engine for the Automation API. Unlike the SDK's own launcher, it gives the engine exactly one
 * environment, so that nothing leaks between tenants, and can hand it a secret on standard input.
 */
export class PulumiCli {
  readonly command: string;
  readonly version: SemVer;
  private readonly running = new Set<Child>();

  /** @param lost Aborts when the run has lost its lock. The engine is then killed, and not launched again. */
  constructor(
    engine: Engine,
    private readonly env: () => Environment,
    private readonly lost?: AbortSignal,
  ) {
    this.command = engine.path;
    this.version = new SemVer(engine.version);
  }

  /** As the SDK calls it. */
  run(
    args: string[],
    cwd: string,
    env: Environment,
    _onOutput?: unknown,
    _onError?: unknown,
    signal?: AbortSignal,
  ): Promise<Finished> {
    const stdout = NEEDLESS[args.slice(0, 2).join(" ")];
    return stdout === undefined
      ? this.launch(args, { cwd, env, signal })
      : Promise.resolve({ stdout, stderr: "", code: 0 });
  }

  async launch(
    args: string[],
    options: { cwd: string; env?: Environment; input?: string; signal?: AbortSignal },
  ): Promise<Finished> {
    this.lost?.throwIfAborted();
    const env = { ...this.env(), ...options.env };
    const child = start([this.command, "--non-interactive", ...args.filter((arg) => arg !== "--non-interactive")], {
      cwd: options.cwd,
      env: { ...env, PATH: [dirname(this.command), env.PATH, dirname(process.execPath)].join(delimiter) },
      signal: options.signal,
      // This also detaches it: Ctrl-C and our own signal would make two, and the second abandons running steps.
      dieWithParent: true,
    });
    const kill = (): void => child.kill();
    this.lost?.addEventListener("abort", kill);
    this.running.add(child);
    try {
      const { stdout, stderr, code, signal } = await child.output({ input: options.input });
      if (code !== 0) throw new EngineError(stdout, signal ? `${stderr}\nPulumi was ended by ${signal}.` : stderr);
      return { stdout, stderr, code };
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
