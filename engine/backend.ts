import { createHash } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pluginsFor } from "../components/plugins";
import { untilAborted } from "../core/abort";
import { InputError } from "../core/errors";
import { ifPresent, replaceFile } from "../core/files";
import { type Environment, homeOf, privateFolder } from "../core/home";
import { Database } from "../database/database";
import { LOCK_VARIABLE } from "../database/locks";
import { DATABASE_VARIABLE } from "../database/settings";
import type { TenantSpec } from "../spec/types";
import { type Checkpoint, TenantState } from "../tenants/stack/state";
import { EngineError, PulumiCli } from "./cli";
import { engineEnvironment } from "./environment";
import { engineForRuns } from "./install/find";
import { installPlugins } from "./install/plugins";
import { INSTALLATIONS_VARIABLE, installationsAmong } from "./installation";
import { backendFolder, generatePassphrase, hasPassphrase, passphrasePath, pulumiSettings } from "./settings";
import { PROJECT, TenantStack } from "./stack";
import { type EngineHolder, engineHolder } from "./stack-locks";
import { StackFiles } from "./storage/files";
import { StackGuard } from "./storage/full-disk";
import { StackRows } from "./storage/rows";

interface Listed {
  name: string;
  lastUpdate?: string;
  resourceCount?: number;
}

/** Which tenants each stack held when it was last looked at. It saves an export of every stack, and is only a cache. */
type Index = Record<string, { stamp: string; slugs: string[] }>;

export interface BackendOptions {
  /** @default the one that `env` names, if any */
  database?: Database;
  /** Stops the wait for an engine that is being installed. */
  signal?: AbortSignal;
  /** Aborts when the run has lost its lock. From then on every call fails with its reason. */
  lost?: AbortSignal;
}

/** Where the stacks are kept. The engine is only looked for once it is needed. */
export class Backend {
  private cli?: Promise<PulumiCli>;
  private scratch?: string;
  private installations: string[] = [];
  private listing?: Promise<Listed[]>;
  private readonly rows?: StackRows;
  private readonly stored: StackFiles | StackRows;

  constructor(
    private readonly env: Environment,
    private readonly say: (line: string) => void,
    private readonly options: BackendOptions = {},
  ) {
    const database = options.database ?? Database.of(env);
    this.rows = database && new StackRows(database, env);
    this.stored = this.rows ?? new StackFiles(env);
  }

  /** Who is running plain Pulumi on a stack, where the backend shows that. */
  async plainHolder(stack: string): Promise<EngineHolder | undefined> {
    return this.rows ? this.rows.plainHolder(stack) : engineHolder(this.env, stack);
  }

  /** Makes sure that the engine has every plugin that a spec needs, before it is asked to order anything. */
  async requirePlugins(spec: TenantSpec): Promise<void> {
    const { signal } = this.options;
    const run = async (args: string[]): Promise<unknown> =>
      (await this.engine()).launch(args, { cwd: this.folder(), signal });
    await installPlugins(pluginsFor(spec), this.env, { run, say: this.say, signal });
  }

  close(): void {
    if (this.scratch) rmSync(this.scratch, { recursive: true, force: true });
  }

  /** The stack that holds a tenant, whatever the stack is called. */
  async find(slug: string): Promise<TenantStack | undefined> {
    const name = await this.holderOf(slug);
    return name === undefined ? undefined : this.stack(name, true);
  }

  /** A tenant's state, for work that only reads it. With a file backend that takes no engine. */
  async state(slug: string, { withSecrets = true } = {}): Promise<TenantState | undefined> {
    const name = await this.holderOf(slug);
    return name === undefined ? undefined : new TenantState(await this.read(name, withSecrets));
  }

  private async holderOf(slug: string): Promise<string | undefined> {
    const holders = [...(await this.slugsByStack())].filter(([, slugs]) => slugs.includes(slug)).map(([name]) => name);
    if (holders.length > 1) {
      const message = `The stacks ${holders.join(" and ")} both hold ${slug}. Destroy the wrong one with \`pulumi destroy --stack\`.`;
      throw InputError.at("slug", message);
    }
    return holders[0];
  }

  async slugs(): Promise<string[]> {
    return [...(await this.slugsByStack()).values()].flat();
  }

  /** Every stack, whatever it holds, as they were when this was first asked. */
  async stackNames(): Promise<string[]> {
    return (await this.list()).map(({ name }) => name);
  }

  /** A stack that is known to exist. Unlike `find`, this leaves no index in the home. */
  async named(name: string): Promise<TenantStack> {
    await this.list();
    return this.stack(name, true);
  }

  /** A stack as it is now, with its secrets left sealed. */
  sealed(name: string): Promise<Checkpoint> {
    return this.read(name, false);
  }

  /** A stack for a new tenant: named after it, unless something else has that name. It is made by its first `up`. */
  async newStack(slug: string): Promise<TenantStack> {
    const listed = await this.list();
    if (this.rows) await this.refuseTwin(slug);
    if (this.rows && !hasPassphrase(this.env)) throw this.passphraseError("No passphrase is set.");
    if (!hasPassphrase(this.env) && !/^https?:/.test(this.env.PULUMI_BACKEND_URL ?? "")) {
      if (listed.length > 0) throw this.passphraseError("This backend holds stacks, and no passphrase is set.");
      generatePassphrase(this.env);
    }
    for (let attempt = 1; ; attempt++) {
      const name = attempt === 1 ? slug : `${slug}.${attempt}`;
      const taken = listed.find((stack) => stack.name.endsWith(`/${PROJECT}/${name}`));
      if (!taken) return this.stack(name, false);
      const stack = await this.stack(taken.name, true);
      // A run that was refused before its charter leaves nothing but secrets behind.
      const state = await stack.read();
      if (state.slugs.length === 0 && !state.isShared) return stack;
    }
  }

  /** The stack of a first run that was cut short before its charter, and so before anything was made in a cloud. */
  async unfinished(slug: string): Promise<TenantStack | undefined> {
    const listed = (await this.list()).find(({ name }) => name.endsWith(`/${PROJECT}/${slug}`));
    const state = listed && new TenantState(await this.sealed(listed.name));
    return listed && state?.slugs.length === 0 && !state.isShared ? this.stack(listed.name, true) : undefined;
  }

  /** Setting a database moves no tenant into it, and building one again would bill its servers twice. */
  private async refuseTwin(slug: string): Promise<void> {
    const files = new StackFiles({ ...this.env, [DATABASE_VARIABLE]: undefined });
    if (!new TenantState(await files.read(PROJECT, slug, false)).slugs.includes(slug)) return;
    const message = `${slug} has a stack in this machine's files, and none in the database. Unset this to work on it.`;
    throw InputError.at(DATABASE_VARIABLE, message);
  }

  private async stack(name: string, exists: boolean): Promise<TenantStack> {
    const folder = mkdtempSync(join(this.folder(), "stack-"));
    const { rows } = this;
    const clearDeadLocks = rows && (() => rows.clearDeadLocks(this.env[LOCK_VARIABLE]));
    const files = backendFolder(this.env);
    const { project, stack } = partsOf(name);
    // The read that counts reports any failure.
    const prepareRead = (): void => void (rows ?? this.stored.read(project, stack, true).catch(() => undefined));
    if (exists) prepareRead();
    return new TenantStack(
      await this.engine(),
      folder,
      name,
      exists,
      () => this.read(name, true, folder),
      prepareRead,
      clearDeadLocks,
      files === undefined ? undefined : new StackGuard(files, project, stack),
    );
  }

  private async read(name: string, withSecrets: boolean, cwd?: string): Promise<Checkpoint> {
    const { project, stack } = partsOf(name);
    const direct = await this.stored.read(project, stack, withSecrets);
    this.options.lost?.throwIfAborted();
    if (direct) return direct;
    try {
      return await this.ask(["stack", "export", "--stack", name, ...(withSecrets ? ["--show-secrets"] : [])], cwd);
    } catch (error) {
      if (!(error instanceof EngineError) || !/passphrase/i.test(error.stderr)) throw error;
      throw this.passphraseError(`The passphrase is missing, or does not open the stack ${name}.`);
    }
  }

  private passphraseError(problem: string): InputError {
    const fix = `Set it, or PULUMI_CONFIG_PASSPHRASE_FILE, or copy the file ${passphrasePath({ HIVEFORGE_HOME: homeOf(this.env) })} from the machine that made the stacks.`;
    return InputError.at("PULUMI_CONFIG_PASSPHRASE", `${problem} ${fix}`);
  }

  private async slugsByStack(): Promise<Map<string, string[]>> {
    const listed = await this.list();
    if (listed.length === 0) return new Map();
    const backend = createHash("sha256")
      .update(`${pulumiSettings(this.env).PULUMI_BACKEND_URL}`)
      .digest("hex")
      .slice(0, 16);
    const path = join(privateFolder(homeOf(this.env), "index"), `${backend}.json`);
    const known = readIndex(path);
    const index: Index = {};
    for (const { name, lastUpdate, resourceCount } of listed) {
      const stamp = `${lastUpdate} ${resourceCount}`;
      const slugs = known[name]?.stamp === stamp ? known[name].slugs : await this.slugsIn(name);
      index[name] = { stamp, slugs };
    }
    replaceFile(path, JSON.stringify(index));
    return new Map(Object.entries(index).map(([name, { slugs }]) => [name, slugs]));
  }

  private async slugsIn(name: string): Promise<string[]> {
    try {
      return new TenantState(await this.read(name, false)).slugs;
    } catch (error) {
      // Another tenant's run may have removed its stack since it was listed.
      if (error instanceof EngineError && !(await this.listAnew()).some((stack) => stack.name === name)) return [];
      throw error;
    }
  }

  private list(): Promise<Listed[]> {
    return (this.listing ??= this.listAnew());
  }

  private async listAnew(): Promise<Listed[]> {
    const listed = (await this.stored.list()) ?? (await this.ask<Listed[]>(["stack", "ls", "--all", "--json"]));
    this.installations = installationsAmong(listed.map(({ name }) => name));
    return listed;
  }

  private async ask<Answer>(args: string[], cwd = this.folder()): Promise<Answer> {
    const { stdout } = await (await this.engine()).launch(args, { cwd });
    return JSON.parse(stdout) as Answer;
  }

  private engine(): Promise<PulumiCli> {
    const env = (): Environment => ({
      ...engineEnvironment(this.env),
      [INSTALLATIONS_VARIABLE]: this.installations.join(),
    });
    return (this.cli ??= untilAborted(engineForRuns(this.env, this.say), this.options.signal).then(
      (engine) => new PulumiCli(engine, env, this.options.lost),
    ));
  }

  private folder(): string {
    return (this.scratch ??= mkdtempSync(join(tmpdir(), "hiveforge-")));
  }
}

function partsOf(name: string): { project: string; stack: string } {
  const [stack = name, project = PROJECT] = name.split("/").reverse();
  return { project, stack };
}

function readIndex(path: string): Index {
  try {
    return JSON.parse(ifPresent(() => readFileSync(path, "utf8")) ?? "{}") as Index;
  } catch {
    return {};
  }
}
