import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { run, capture } from "../../core/process";
import type { UndoSteps } from "../../core/undo";
import { quote } from "../../host/quote";
import { type ReaderSettings, softReader } from "../softhsm";
import type { Lab } from "../types";

export type Program = "hiveforge" | "hiveforge-admin";

export interface DemoOptions {
  /** The script of each executable. */
  programs: Record<Program, string>;
  heading(text: string): void;
  say(line: string): void;
  /** Ends the demo after the command that is running, which gets a terminal's Ctrl-C by itself. */
  signal: AbortSignal;
}

/** An admin's machine inside the lab. It has a home, stacks and a token reader of its own, so no lab tenant notices. */
export class Workstation {
  readonly folder = mkdtempSync(join(tmpdir(), "hf-story-"));
  readonly reader: ReaderSettings = softReader(join(this.folder, "reader"));
  readonly env: Record<string, string | undefined>;
  /** Failures are ignored: what was never made, or is gone already, has nothing to undo. */
  readonly undo: UndoSteps = [() => rmSync(this.folder, { recursive: true, force: true })];

  constructor(
    readonly lab: Lab,
    readonly options: DemoOptions,
  ) {
    const stacks = join(this.folder, "stacks");
    mkdirSync(stacks);
    this.env = {
      ...lab.env,
      ...this.reader,
      ...{ HIVEFORGE_HOME: this.folder, PULUMI_BACKEND_URL: `file://${stacks}` },
      ...{ HIVEFORGE_DATABASE_URL: undefined, HIVEFORGE_AUDIT_LOG: undefined },
    };
  }

  /** Shows a command and runs it on this process's own output. It must end with `code`. */
  async show(program: Program, args: string[], { input = "", code = 0 } = {}): Promise<void> {
    const { code: ended } = await capture(this.#announce(program, args), {
      ...{ cwd: this.folder, env: this.env, input },
      stdio: ["pipe", "inherit", "inherit"],
    });
    if (ended !== code) throw new Error(`\`${program} ${args.join(" ")}\` ended with ${ended}, and not with ${code}.`);
  }

  /** Shows a command, and returns what it printed instead of showing that. */
  showAndRead(program: Program, args: string[]): Promise<string> {
    return run(this.#announce(program, args), { cwd: this.folder, env: this.env });
  }

  /** Runs `hiveforge` unseen. */
  runHidden(args: string[]): Promise<string> {
    const command = this.lab.command([process.execPath, this.options.programs.hiveforge, ...args]);
    return run(command, { cwd: this.folder, env: this.env });
  }

  #announce(program: Program, args: string[]): string[] {
    if (this.options.signal.aborted) throw new Error("The story was interrupted.");
    this.options.say(`$ ${[program, ...args].map(quote).join(" ")}`);
    return this.lab.command([process.execPath, this.options.programs[program], ...args]);
  }
}
