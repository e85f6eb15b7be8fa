import { type EngineEvent, LocalWorkspace, type PulumiCommand, Stack } from "@pulumi/pulumi/automation";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { ALLOW_REPLACE_VARIABLE, ZONE_VARIABLE } from "../components/dynamic/handler";
import { RECORD_TYPE } from "../components/resource-names";
import { ifPresent } from "../core/files";
import { secretsOf } from "../spec/mask";
import type { TenantSpec } from "../spec/types";
import { BusyError } from "../state/tenant-lock";
import { type Checkpoint, type StoredResource, TenantState } from "../tenants/stack/state";
import { EngineError, type PulumiCli } from "./cli";
import { type Diagnostic, describeErrors } from "./diagnostics";
import { fitsInConfig, writeLargeSpec } from "./large-config";
import { type PlannedStep, type PreviewRun, explained, stepsIn } from "./plan";
import { asRunHolder, describeHolder, holdersIn, mayBeAlive } from "./stack-locks";
import type { StackGuard } from "./storage/full-disk";

export const PROJECT = "hiveforge";
const PROGRAM = join(__dirname, "..", "index.js");

export interface EngineRun {
  onEvent?: (event: EngineEvent) => void;
  signal?: AbortSignal;
  /** The URNs to keep to. */
  target?: string[];
}

const lacksId = ({ type, outputs }: StoredResource): boolean => type === RECORD_TYPE && !outputs?.id;

/** One tenant's stack, driven through the Automation API from a folder that lasts for one run. */
export class TenantStack {
  private automated?: Promise<Stack>;
  private resourceName?: string;
  private lacksRecordIds = false;

  /** @param name `organization/project/stack`, or the last part alone for a stack that does not exist yet. */
  constructor(
    private readonly cli: PulumiCli,
    private readonly folder: string,
    readonly name: string,
    public exists: boolean,
    private readonly exported: () => Promise<Checkpoint>,
    /** Starts stretching the passphrase, so that a later `read` need not wait for that. */
    readonly prepareRead: () => void,
    /** Where the backend itself can tell a dead engine's lock: removes those, and says whether there was one. */
    private readonly clearDeadLocks?: () => Promise<boolean>,
    /** Only in a file backend. */
    private readonly guard?: StackGuard,
  ) {
    // A stack of somebody's own project keeps that project's name, which is part of every URN.
    const project = {
      name: this.project,
      runtime: { name: "nodejs", options: { typescript: false } },
      main: PROGRAM,
    };
    writeFileSync(join(folder, "Pulumi.yaml"), JSON.stringify(project));
  }

  private get project(): string {
    return this.name.split("/").at(-2) ?? PROJECT;
  }

  get shortName(): string {
    return this.name.split("/").at(-1) ?? this.name;
  }

  async read(): Promise<TenantState> {
    const state = new TenantState(this.exists ? await this.exported() : undefined);
    this.resourceName ??= state.name;
    this.lacksRecordIds = state.resources.some(lacksId);
    return state;
  }

  /** Sets what the next `up` builds. */
  async configure(spec: TenantSpec, allowReplace: readonly string[] = [], zone = ""): Promise<void> {
    const { workspace } = await this.stack();
    // Not in the config, which the backend keeps and `pulumi config refresh` would hand to every later run.
    workspace.envVars[ALLOW_REPLACE_VARIABLE] = allowReplace.join(",");
    workspace.envVars[ZONE_VARIABLE] = zone;
    await this.writeConfig(spec);
  }

  /** The steps that `up` would take. It takes no lock and stores nothing, except that it makes a stack that is missing. */
  async preview(spec: TenantSpec, run: PreviewRun): Promise<PlannedStep[]> {
    await this.makeIfMissing();
    await this.writeConfig(spec);
    const args = [
      "preview",
      "--json",
      "--show-replacement-steps",
      `--refresh=${run.refresh ?? false}`,
      "--stack",
      this.name,
    ];
    const env = {
      [ALLOW_REPLACE_VARIABLE]: run.allowReplace?.join(","),
      PULUMI_ENABLE_STREAMING_JSON_PREVIEW: undefined,
    };
    try {
      return stepsIn((await this.cli.launch(args, { cwd: this.folder, env, signal: run.signal })).stdout);
    } catch (error) {
      throw explained(error, this.resourceName);
    }
  }

  private async makeIfMissing(): Promise<void> {
    // The Automation API would select the stack, which leaves a file in the user's Pulumi home.
    if (!this.exists) await this.pulumi(["stack", "init", "--no-select"]);
    this.exists = true;
  }

  private async writeConfig(spec: TenantSpec): Promise<void> {
    const path = join(this.folder, `Pulumi.${this.shortName}.yaml`);
    const file = fitsInConfig(spec) ? undefined : writeLargeSpec(join(this.folder, "spec"), spec);
    const holdsSecrets = file !== undefined || secretsOf(spec).length > 0;
    const config = {
      "hiveforge:tenant": holdsSecrets ? undefined : spec,
      "hiveforge:resourceName": this.resourceName,
    };
    const settings: unknown = parse(ifPresent(() => readFileSync(path, "utf8")) ?? "{}");
    writeFileSync(path, JSON.stringify({ ...(settings as object), config }));
    // The SDK's setConfig would put the secrets on a command line.
    const key = file ? "hiveforge:tenantFile" : "hiveforge:tenant";
    if (holdsSecrets) await this.pulumi(["config", "set", "--secret", key], JSON.stringify(file ?? spec));
  }

  async up(run: EngineRun): Promise<void> {
    await this.addRecordIds();
    await this.underLock((stack) => stack.up({ ...run, color: "never" }));
  }

  /** Deletes the targets and all that depends on them, and goes on past a delete that fails. */
  async destroy(run: EngineRun): Promise<void> {
    await this.addRecordIds();
    await this.underLock((stack) =>
      stack.destroy({ ...run, targetDependents: true, continueOnError: true, color: "never" }),
    );
  }

  async refresh(run: EngineRun): Promise<void> {
    await this.addRecordIds();
    const diagnostics: Diagnostic[] = [];
    const onEvent = (event: EngineEvent): void => {
      if (event.diagnosticEvent) diagnostics.push(event.diagnosticEvent);
      run.onEvent?.(event);
    };
    try {
      await this.underLock((stack) => stack.refresh({ ...run, onEvent, color: "never" }));
    } catch (error) {
      const errors = error instanceof EngineError ? describeErrors(diagnostics, this.resourceName) : [];
      throw errors.length > 0 ? new EngineError("", errors.join("\n")) : error;
    }
  }

  /** Cloudflare's plugin takes a record's id from its outputs, where the lab of 0.1.0 did not store it. */
  private async addRecordIds(): Promise<void> {
    if (!this.lacksRecordIds) return;
    await this.edit(({ resources = [] }) => {
      for (const record of resources.filter(lacksId)) record.outputs = { ...record.outputs, id: record.id };
    });
    this.lacksRecordIds = false;
  }

  /** Changes the stored state. Its secrets are in the clear in between, but never on disk. */
  async edit(change: (deployment: Checkpoint["deployment"]) => void): Promise<void> {
    await this.underLock(async () => {
      const checkpoint = await this.exported();
      change(checkpoint.deployment);
      await this.pulumi(["stack", "import"], JSON.stringify(checkpoint));
    });
  }

  /** Forgets the stack, with whatever it still lists. */
  async remove(): Promise<void> {
    if (this.exists) await this.underLock(() => this.pulumi(["stack", "rm", "--yes", "--force"]));
    this.exists = false;
  }

  abandon(): void {
    this.cli.abandon();
  }

  private async pulumi(args: string[], input?: string): Promise<void> {
    await this.cli.launch([...args, "--stack", this.name], { cwd: this.folder, input });
  }

  /** Takes over the lock of an engine that has died, and of no other. */
  private async underLock(work: (stack: Stack) => Promise<unknown>): Promise<void> {
    const stack = await this.stack();
    const attempt = (): Promise<unknown> => this.guard?.during(() => work(stack)) ?? work(stack);
    try {
      await attempt();
    } catch (error) {
      const holders = error instanceof EngineError ? holdersIn(error.stderr) : [];
      if (holders.length === 0) throw error;
      const live = this.clearDeadLocks ? !(await this.clearDeadLocks()) && holders[0] : holders.find(mayBeAlive);
      if (live) {
        const fix = `If that run is dead, release it with \`pulumi cancel --stack ${this.name}\`.`;
        const message = `The stack is in use by ${describeHolder(live)}. Wait for it to end. ${fix}`;
        throw new BusyError(message, asRunHolder(live));
      }
      if (!this.clearDeadLocks) await this.pulumi(["cancel", "--yes"]);
      await attempt();
    }
  }

  private stack(): Promise<Stack> {
    const open = async (): Promise<Stack> => {
      this.guard?.mend();
      // The SDK loads while the engine makes the stack.
      const [, workspace] = await Promise.all([
        this.makeIfMissing(),
        LocalWorkspace.create({ workDir: this.folder, pulumiCommand: this.cli as unknown as PulumiCommand }),
      ]);
      return Stack.select(this.name, workspace);
    };
    return (this.automated ??= open());
  }
}
