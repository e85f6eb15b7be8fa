import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { readIfPresent } from "../core/files";
import type { ManagedRun } from "../core/managed-run";
import type { Backend } from "./backend";
import { type StackContents, contentsOf, nameOf } from "./checkpoint";
import { CheckpointEditor } from "./checkpoint-editor";
import { EngineError, type Launch } from "./cli";
import { type Diagnostic, describeErrors } from "./diagnostics";
import { type EngineEvent, type PlannedStep, eventIn, previewIn } from "./events";
import { fitsInConfig, writeLargeConfig } from "./large-config";
import { holdersIn, mayBeAlive, stackIsBusy } from "./stack-locks";
import { encrypt } from "./storage/cipher";
import { partsOf } from "./storage/storage";

const PROGRAM = join(__dirname, "..", "index.js");

export interface UpdateOptions {
  onEvent?: (event: EngineEvent) => void;
  /** Interrupts the engine, which then waits for the steps that are running. */
  signal?: AbortSignal;
  /** The URNs to keep to. */
  target?: string[];
}

/** What the program gets, in `up` and in a preview. */
export interface ProgramInput {
  config: Record<string, unknown>;
  /** One more value of the config. If it is too large for that, `KEYFile` names an encrypted file with it instead. */
  main: { key: string; value: object; isSecret: boolean };
  run: Partial<ManagedRun>;
}

/** One stack, and all that hiveforge has the engine do to it. It works from a folder that lasts for one run. */
export class Stack {
  /** Without its organisation and project. */
  readonly shortName: string;
  private readonly folder: string;
  private run: Partial<ManagedRun> = {};

  /** @param name `organization/project/stack`, or the last part alone for a stack that does not exist yet. */
  constructor(
    protected readonly backend: Backend,
    readonly name: string,
    public exists: boolean,
  ) {
    const { project, stack } = partsOf(name);
    this.shortName = stack;
    this.folder = mkdtempSync(join(backend.scratchFolder(), "stack-"));
    // A stack of somebody's own project keeps that project's name, which is part of every URN.
    const settings = { name: project, runtime: { name: "nodejs", options: { typescript: false } }, main: PROGRAM };
    writeFileSync(join(this.folder, "Pulumi.yaml"), JSON.stringify(settings));
  }

  async contents(): Promise<StackContents> {
    return contentsOf(this.exists ? await this.backend.export(this.name, true, this.folder) : { deployment: {} });
  }

  /** Sets what the next `up` or preview is given, and makes the stack if it is missing. */
  async setInput({ config, main: { key, value, isSecret }, run }: ProgramInput): Promise<void> {
    const existed = this.exists;
    // Where the engine has just made a salt, stretching the passphrase for it would take us as long as a launch.
    const encryption = (await this.makeIfMissing()) || existed ? await this.backend.encryptionOf(this.name) : undefined;
    this.run = run;
    const file = fitsInConfig(value) ? undefined : writeLargeConfig(join(this.folder, "large-config"), value);
    const secret =
      isSecret || file ? { key: file ? `${key}File` : key, text: JSON.stringify(file ?? value) } : undefined;
    const own = secret
      ? encryption && { [secret.key]: { secure: encrypt(secret.text, encryption.key) } }
      : { [key]: value };
    const settings = parse(readIfPresent(this.settingsPath) ?? "{}") as object;
    // Without the salt, the engine would read and decrypt the stack once more to find it.
    const salt = encryption && { encryptionsalt: encryption.salt };
    writeFileSync(this.settingsPath, JSON.stringify({ ...settings, ...salt, config: { ...config, ...own } }));
    // On standard input, since other users can read a command line.
    if (secret && !encryption) await this.pulumi(["config", "set", "--secret", secret.key], { input: secret.text });
  }

  /** The steps that `up` would take. It takes no lock and stores nothing. */
  async preview({ refresh = false, signal }: { refresh?: boolean; signal?: AbortSignal }): Promise<PlannedStep[]> {
    try {
      const args = ["preview", "--json", "--show-replacement-steps", `--refresh=${refresh}`];
      return previewIn(await this.pulumi(args, { signal })).steps;
    } catch (error) {
      throw error instanceof EngineError ? this.explained(error, previewIn(error.stdout).diagnostics) : error;
    }
  }

  up(options: UpdateOptions): Promise<void> {
    return this.update(["up"], options);
  }

  /** Deletes the targets and all that depends on them, and goes on past a delete that fails. */
  destroy(options: UpdateOptions): Promise<void> {
    return this.update(["destroy", "--target-dependents", "--continue-on-error"], options);
  }

  refresh(options: UpdateOptions): Promise<void> {
    return this.update(["refresh"], options);
  }

  /** Changes the stored state in one step. Its secrets are in the clear in between, but never on disk. */
  edit(change: (editor: CheckpointEditor) => void): Promise<void> {
    return this.underLock(async () => {
      const checkpoint = await this.backend.export(this.name, true, this.folder);
      change(new CheckpointEditor(checkpoint.deployment));
      await this.pulumi(["stack", "import"], { input: JSON.stringify(checkpoint) });
    });
  }

  /** Forgets the stack, with whatever it still lists. */
  async remove(): Promise<void> {
    if (this.exists) await this.underLock(() => this.pulumi(["stack", "rm", "--yes", "--force"]));
    this.exists = false;
  }

  /** What to call a resource in an error about it. */
  protected subjectOf(urn: string): string | undefined {
    return urn ? nameOf(urn) : undefined;
  }

  private get settingsPath(): string {
    return join(this.folder, `Pulumi.${this.shortName}.yaml`);
  }

  /** @returns Whether it made the stack without the engine. */
  private async makeIfMissing(): Promise<boolean> {
    this.backend.fullDiskGuard(this.name)?.repair();
    if (this.exists) return false;
    const isMade = await this.backend.create(this.name);
    if (!isMade) {
      writeFileSync(this.settingsPath, JSON.stringify({ encryptionsalt: await this.backend.changedSalt() }));
      // Selecting the stack would leave a file in the user's Pulumi home.
      await this.pulumi(["stack", "init", "--no-select"]);
    }
    this.exists = true;
    return isMade;
  }

  private update(command: string[], { onEvent, signal, target = [] }: UpdateOptions): Promise<void> {
    const args = [...command, "--yes", "--skip-preview", "--json", ...target.map((urn) => `--target=${urn}`)];
    return this.underLock(async () => {
      const diagnostics: Diagnostic[] = [];
      const onLine = (line: string): void => {
        const event = eventIn(line);
        if (event?.kind === "diagnostic") diagnostics.push(event);
        if (event) onEvent?.(event);
      };
      await this.pulumi([...args, "--color=never"], { signal, onLine }).catch((error: unknown) => {
        throw error instanceof EngineError ? this.explained(error, diagnostics) : error;
      });
    });
  }

  private explained({ stderr }: EngineError, diagnostics: readonly Diagnostic[]): EngineError {
    const messages = describeErrors(diagnostics, (urn) => this.subjectOf(urn));
    return new EngineError({ stderr }, { diagnostics, messages });
  }

  private pulumi(args: string[], options: Partial<Launch> = {}): Promise<string> {
    return this.backend.launch([...args, "--stack", this.name], { ...options, cwd: this.folder }, this.run);
  }

  /** Takes over the stack's lock from an engine that has died, and from no other. */
  private async underLock(work: () => Promise<unknown>): Promise<void> {
    await this.makeIfMissing();
    const attempt = (): Promise<unknown> => this.backend.fullDiskGuard(this.name)?.during(work) ?? work();
    try {
      await attempt();
    } catch (error) {
      const holders = error instanceof EngineError ? holdersIn(error.stderr) : [];
      if (holders.length === 0) throw error;
      // PostgreSQL knows whose lock is dead. Elsewhere, only a process of this machine can be known to be.
      const { rows } = this.backend;
      const live = rows ? !(await rows.clearDeadLocks()) && holders[0] : holders.find(mayBeAlive);
      if (live) {
        throw stackIsBusy(live, ` If that run is dead, release it with \`pulumi cancel --stack ${this.name}\`.`);
      }
      if (!rows) await this.pulumi(["cancel", "--yes"]);
      await attempt();
    }
  }
}
