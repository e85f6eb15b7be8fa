import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../../core/home";
import { keyPairFromSeed } from "../../core/key-pair";
import { type ProcessResult, type Child, start } from "../../core/process";
import { contentsOf } from "../../engine/checkpoint";
import { StackDecoder } from "../../engine/storage/decode";
import { objectsOf } from "../../engine/storage/objects";
import type { CloudName } from "../../spec/types";
import { TenantState } from "../../tenants/stack/state";
import { Disks } from "./disks";
import { type Process, processesWith } from "./processes";
import { type Storage, inFiles } from "./storage";
import type { Case } from "./types";

const COMMAND = join(__dirname, "..", "..", "cli", "main.js");
/** A command that takes longer has hung, even on a busy machine. */
const HUNG_MS = 10 * 60_000;

/** What edits change of a tenant's spec. */
export interface SpecValues {
  sshPort: number;
  openPorts: number[];
  plan: string;
  image: string;
  /** A variable of the app's. */
  greeting: string;
}

export const CATALOGUES: Record<CloudName, { plans: [string, string]; images: [string, string] }> = {
  linode: { plans: ["g6-standard-1", "g6-standard-2"], images: ["linode/debian12", "linode/debian13"] },
  hetzner: { plans: ["cx23", "cx33"], images: ["debian-12", "debian-13"] },
};

const randomText = (bytes: number): string => randomBytes(bytes).toString("hex");

/** A tenant with one server, and an operator who has nothing else: a home, a backend, a zone and keys of their own. */
export class Tenant {
  readonly slug = `fc${randomText(3)}`;
  readonly baseDomain = `${this.slug}.test`;
  /** How the names of its things in a cloud begin. */
  readonly prefix = `hf-${this.slug}-`;
  readonly operatorKey = keyPairFromSeed(randomBytes(32));
  cloud: CloudName;
  readonly role: Case["role"];
  readonly disks: Disks;
  readonly storage: Storage;
  env: Environment;
  values: SpecValues;
  /** The command that is running. */
  command?: Child;
  /** A text at which the next command stops, until it is sent SIGCONT. */
  stopAt?: string;
  /** The commands so far. */
  readonly runs: (ProcessResult & { args: string[] })[] = [];
  private logBeforeLastRun = 0;

  constructor(
    world: { env: Environment; sshPort: number },
    { cloud, role, fillable, database }: Pick<Case, "cloud" | "role"> & { fillable: boolean; database?: Storage },
  ) {
    this.cloud = cloud;
    this.role = role;
    this.disks = new Disks(fillable);
    this.storage = database ?? inFiles(this.disks);
    const { plans, images } = CATALOGUES[cloud];
    this.values = { sshPort: world.sshPort, openPorts: [], plan: plans[0], image: images[0], greeting: "hello" };
    this.env = {
      ...world.env,
      HIVEFORGE_HOME: this.disks.path("audit"),
      TMPDIR: this.disks.path("scratch"),
      PULUMI_CONFIG_PASSPHRASE: randomText(16),
      PULUMI_CONFIG_PASSPHRASE_FILE: undefined,
      HIVEFORGE_AUDIT_KEY: randomText(32),
      HIVEFORGE_AUDIT_LOG: undefined,
      ...this.storage.env,
    };
  }

  get lastRun(): ProcessResult | undefined {
    return this.runs.at(-1);
  }

  /** The stack as it is stored. */
  storedState(): Promise<string | undefined> {
    return this.storage.stack(this.slug);
  }

  /** Reads what `storedState` gave. */
  async decode(text: string, withSecrets: boolean): Promise<TenantState> {
    const stored = await new StackDecoder(this.env, objectsOf(this.env)).decode(text, withSecrets);
    return new TenantState(stored && contentsOf(stored));
  }

  /** What the run that began last has added to the audit log. */
  async newLog(): Promise<string> {
    return (await this.storage.log(this.slug)).slice(this.logBeforeLastRun);
  }

  async lastRunSaid(pattern: RegExp): Promise<boolean> {
    return pattern.test(`${this.lastRun?.stdout}${this.lastRun?.stderr}${await this.newLog()}`);
  }

  /** All that this tenant's commands have started, and that still runs. */
  processes(): Process[] {
    return processesWith(`HIVEFORGE_HOME=${this.env.HIVEFORGE_HOME}`);
  }

  up(flags: string[] = []): Promise<ProcessResult> {
    return this.run(["up", this.specFile(), ...flags]);
  }

  /** The lab's resolver keeps no address, so the old server need not forward for a TTL. */
  move(flags: string[] = []): Promise<ProcessResult> {
    return this.run(["move", this.specFile(), "--yes", "--drain", "0", ...flags]);
  }

  fill(): Promise<ProcessResult> {
    return this.run(["spares", "fill", this.specFile(), "--count", "1"]);
  }

  drain(): Promise<ProcessResult> {
    return this.run(["spares", "drain"]);
  }

  private specFile(): string {
    const { sshPort, openPorts, plan, image, greeting } = this.values;
    const spec = {
      name: this.slug,
      baseDomain: this.baseDomain,
      authorizedKey: this.operatorKey.publicKey,
      sshPort,
      servers: [{ role: this.role, cloud: this.cloud, plan, image, openPorts }],
      ...(this.role !== "vpn" && { app: { env: { GREETING: greeting } } }),
    };
    const file = join(this.disks.folder, "tenant.json");
    writeFileSync(file, JSON.stringify(spec));
    return file;
  }

  destroy(): Promise<ProcessResult> {
    return this.run(["destroy", this.slug, "--yes"]);
  }

  rekey(passphraseFile: string): Promise<ProcessResult> {
    return this.run(["rekey", "--new-passphrase-file", passphraseFile]);
  }

  private async run(args: string[]): Promise<ProcessResult> {
    this.logBeforeLastRun = (await this.storage.log(this.slug)).length;
    const startedAt = performance.now();
    const env = { ...this.env, HIVEFORGE_CAMPAIGN_STOP_AT: this.stopAt };
    const preload = this.stopAt ? ["--require", join(__dirname, "stop-at-step.js")] : [];
    this.stopAt = undefined;
    const options = { env, cwd: this.disks.folder, timeoutMs: HUNG_MS };
    this.command = start([process.execPath, ...preload, COMMAND, ...args, "--json"], options);
    const outcome = await this.command.output();
    this.command = undefined;
    this.runs.push({ ...outcome, args });
    if (performance.now() - startedAt >= HUNG_MS) throw new Error(`\`${args[0]}\` hung.`);
    return outcome;
  }
}
