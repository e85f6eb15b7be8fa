import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { backendFolder } from "../audit/backend-folder";
import { untilAborted } from "../core/abort";
import type { Environment } from "../core/home";
import { type ManagedRun, tellRun } from "../core/managed-run";
import { Database } from "../database/database";
import { type Checkpoint, type StackContents, contentsOf } from "./checkpoint";
import { EngineError, type Launch, PulumiCli } from "./cli";
import { engineEnvironment } from "./environment";
import { engineForRuns } from "./install/find";
import { type Plugin, installPlugins } from "./install/plugins";
import { installationsAmong } from "./installation-id";
import { hasPassphrase, passphraseError } from "./settings";
import type { EngineHolder } from "./stack-locks";
import { emptyStack, saltOf } from "./storage/decode";
import { StackFiles } from "./storage/files";
import { FullDiskGuard } from "./storage/full-disk";
import { stackKey } from "./storage/keys";
import { type BackendObjects, objectsOf } from "./storage/objects";
import { readChange, refuseFormerPassphrase } from "./storage/passphrase-change";
import { StackRows } from "./storage/rows";
import { type ListedStack, type StackStorage, keyOfStack } from "./storage/storage";

export interface BackendOptions {
  /** @default the one that `env` names, if any */
  database?: Database;
  /** Stops the wait for an engine that is being installed. */
  signal?: AbortSignal;
  /** Whether the caller holds the lock of the tenant whose stack it changes. */
  isLocked?: boolean;
  /** Aborts when the run has lost its lock. From then on every call fails with its reason. */
  lost?: AbortSignal;
}

/** Where the stacks are kept, and the engine that works on them. The engine is only looked for once it is needed. */
export class Backend {
  /** Only with PostgreSQL. */
  readonly rows?: StackRows;
  /** Only with files or PostgreSQL. */
  readonly objects?: BackendObjects;
  private readonly storage: StackStorage;
  private cli?: Promise<PulumiCli>;
  private scratch?: string;
  private installations: string[] = [];
  private listedDirectly?: ListedStack[];

  constructor(
    readonly env: Environment,
    private readonly say: (line: string) => void,
    private readonly options: BackendOptions = {},
  ) {
    const database = options.database ?? Database.of(env);
    this.objects = objectsOf(env, database);
    this.rows = database && new StackRows(database, env, this.objects);
    this.storage = this.rows ?? new StackFiles(env, this.objects);
  }

  /** Whether its stacks and their locks can be read without the engine, as files and PostgreSQL can. */
  get isReadDirectly(): boolean {
    return this.rows !== undefined || backendFolder(this.env) !== undefined;
  }

  async list(): Promise<ListedStack[]> {
    const ask = async (): Promise<ListedStack[]> => {
      const stacks = JSON.parse(await this.launch(["stack", "ls", "--all", "--json"])) as Record<string, unknown>[];
      return stacks.map((each) => ({ name: `${each.name}`, stamp: `${each.lastUpdate} ${each.resourceCount}` }));
    };
    this.listedDirectly = await this.storage.list();
    const listed = this.listedDirectly ?? (await ask());
    this.installations = installationsAmong(listed.map(({ name }) => name));
    return listed;
  }

  /** @throws InputError if the passphrase does not open it. */
  async export(name: string, withSecrets: boolean, cwd?: string): Promise<Checkpoint> {
    const direct = await this.storage.read(name, withSecrets);
    this.options.lost?.throwIfAborted();
    if (direct) return direct;
    if (withSecrets) await refuseFormerPassphrase(await readChange(this.objects), this.env);
    try {
      const args = ["stack", "export", "--stack", name, ...(withSecrets ? ["--show-secrets"] : [])];
      return JSON.parse(await this.launch(args, { cwd })) as Checkpoint;
    } catch (error) {
      // Every failure has the same exit code, so only its words tell.
      if (!(error instanceof EngineError) || !/passphrase/i.test(error.stderr)) throw error;
      throw passphraseError(`The passphrase is missing, or does not open the stack ${name}.`, this.env);
    }
  }

  async contents(name: string, withSecrets: boolean): Promise<StackContents> {
    return contentsOf(await this.export(name, withSecrets));
  }

  /** A stack with its secrets, or undefined if they cannot be had here. Files and PostgreSQL take no engine for this. */
  async decrypted(name: string): Promise<StackContents | undefined> {
    const reading = (await this.storage.read(name, false)) ? this.storage.read(name, true) : this.export(name, true);
    const checkpoint = await reading.catch(() => undefined);
    return checkpoint && contentsOf(checkpoint);
  }

  /** Starts stretching a stack's passphrase, which takes half a second, so that a later read need not wait for it. */
  prepareRead(name: string): void {
    if (this.isReadDirectly) void this.storage.read(name, true).catch(() => undefined);
  }

  /**
   * Makes an empty stack without the engine, under the salt that the backend's stacks share.
   * @returns Whether it did. The engine makes a backend's first stack, and says better why one cannot be made.
   */
  async create(name: string): Promise<boolean> {
    const { objects, storage } = this;
    const [first] = (objects && hasPassphrase(this.env) && (this.listedDirectly ?? (await storage.list()))) || [];
    if (!objects || !first) return false;
    const salt = (await this.changedSalt()) ?? (await this.encryptionOf(first.name))?.salt;
    if (!salt) return false;
    this.options.lost?.throwIfAborted();
    const [key, text] = [keyOfStack(name), emptyStack(name, salt)];
    await objects.create(key, text).catch(() => undefined);
    return (await objects.read(key))?.toString() === text;
  }

  /** The salt that the last change of the passphrase gave every stack, if the passphrase here opens it. */
  async changedSalt(): Promise<string | undefined> {
    const salt = hasPassphrase(this.env) ? (await readChange(this.objects))?.salt : undefined;
    return salt && (await stackKey(salt, this.env)) ? salt : undefined;
  }

  /** A stack's salt and key, where it can be read directly and the passphrase opens it. */
  async encryptionOf(name: string): Promise<{ salt: string; key: Buffer } | undefined> {
    const stored = hasPassphrase(this.env) ? await this.storage.read(name, false) : undefined;
    const salt = stored && saltOf(stored);
    const key = salt ? await stackKey(salt, this.env) : undefined;
    return salt && key ? { salt, key } : undefined;
  }

  /**
   * By stack, who is running plain Pulumi on it, where the backend shows that.
   * @param name The one stack that is of interest. Others may then be left out.
   */
  plainHolders(name?: string): Promise<Map<string, EngineHolder>> {
    return this.storage.plainHolders({ name });
  }

  /** The last state of each stack that was removed, where the backend shows that. */
  async removedStacks(): Promise<StackContents[]> {
    return (await this.storage.removed()).map(contentsOf);
  }

  /** Only for files, and only under the tenant's lock: a preview must not repair what a run is writing. */
  fullDiskGuard(name: string): FullDiskGuard | undefined {
    const folder = backendFolder(this.env);
    return folder === undefined || !this.options.isLocked ? undefined : new FullDiskGuard(folder, name);
  }

  /** Makes sure that there is an engine and that it has these plugins, before it is asked to change anything. */
  async requireEngine(plugins: readonly Plugin[] = []): Promise<void> {
    const { signal } = this.options;
    await this.engine();
    await installPlugins(plugins, this.env, { run: (args) => this.launch(args, { signal }), say: this.say, signal });
  }

  /** Answers with what the engine printed. */
  async launch(args: string[], options: Partial<Launch> = {}, run: Partial<ManagedRun> = {}): Promise<string> {
    const env = engineEnvironment(tellRun(this.env, { ...run, installations: this.installations }));
    const cwd = options.cwd ?? this.scratchFolder();
    return (await this.engine()).launch(args, { ...options, cwd, env: { ...env, ...options.env } });
  }

  /** After a first interrupt, makes the engine stop waiting for its running steps. */
  abandon(): void {
    void this.cli?.then((cli) => cli.abandon());
  }

  scratchFolder(): string {
    return (this.scratch ??= mkdtempSync(join(tmpdir(), "hiveforge-")));
  }

  close(): void {
    if (this.scratch) rmSync(this.scratch, { recursive: true, force: true });
  }

  private engine(): Promise<PulumiCli> {
    return (this.cli ??= untilAborted(engineForRuns(this.env, this.say), this.options.signal).then(
      ({ path }) => new PulumiCli(path, this.options.lost),
    ));
  }
}
