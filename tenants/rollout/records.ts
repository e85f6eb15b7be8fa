/* What is stored of the command's rollouts. */
import { randomBytes } from "node:crypto";
import { actorOf } from "../../audit/author";
import { requireAuditKey } from "../../audit/key";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { type Lock, LockHeldError } from "../../core/lock";
import { pulumiSettings, readPassphrase } from "../../engine/settings";
import type { SpecRequest } from "../../spec/defaults";
import type { TenantSpec } from "../../spec/types";
import type { Leftover } from "../../state/results";
import { BusyError, type RunHolder, describeRunHolder } from "../../state/tenant-lock";
import { Vault } from "../../state/vault";
import { prepareStorage } from "../shared/database-keys";
import { cancel, leave, stop, tryAgain } from "./outcomes";
import type { Storage } from "./storage";
import type { Rollout, RolloutTenant } from "./types";
import { type Course, type Member, inOrderOfWaves } from "./waves";

/** Older ones are deleted, with the specs that they hold. */
const KEPT = 20;

export type CommandMember = Member & { leftovers?: Leftover[] };

export interface RolloutRecord extends Course, Pick<Rollout, "id" | "action" | "actor" | "createdAt" | "updatedAt"> {
  members: CommandMember[];
  pacedUntil: number;
}

export interface Edit {
  /** The tenant's spec when the rollout was planned. Absent for a new tenant. */
  before?: TenantSpec;
  wanted: SpecRequest;
}

/** Ids sort by time. */
export function newId(): string {
  return `${new Date()
    .toISOString()
    .replace(/[-:]|Z$/g, "")
    .replace(/[T.]/g, "-")}${randomBytes(1).toString("hex")}`;
}

export function tenantOf({
  slug,
  wave,
  outcome,
  message,
  changes,
  oldSecrets,
  givenSecrets,
  vpn,
}: Member): RolloutTenant {
  return { slug, wave, outcome, message, changes, oldSecrets, givenSecrets, vpn };
}

export function viewOf(record: RolloutRecord): Rollout {
  const { id, state, action, reverting, waveSize, watchSeconds, actor, error, createdAt, updatedAt } = record;
  const tenants = inOrderOfWaves(record.members).map((each) => ({
    ...tenantOf(each),
    leftovers: each.leftovers ?? [],
  }));
  const { secrets } = record;
  return { id, state, action, secrets, reverting, waveSize, watchSeconds, actor, error, createdAt, updatedAt, tenants };
}

export class Records {
  private readonly kind: string;

  constructor(
    readonly storage: Storage,
    private readonly env: Environment,
    private readonly isDryRun: boolean,
  ) {
    // No slug has an underscore, so no tenant's lock has this name.
    this.kind = isDryRun ? "dry_run" : "live_rollout";
  }

  /** One rollout runs at a time, so no two fight over a tenant or over the clouds' limits. @throws BusyError */
  async lock(id: string): Promise<Lock> {
    try {
      return await this.storage.locks.acquire(this.kind, { actor: actorOf(this.env), doing: "rollout", run: id });
    } catch (error) {
      if (!(error instanceof LockHeldError)) throw error;
      const holder = error.holder as unknown as RunHolder;
      const running = `The rollout ${holder.run} is being run by ${describeRunHolder(holder)}.`;
      throw new BusyError(`${running} Wait for it to end, or cancel it.`, holder);
    }
  }

  /** The latest first. */
  async ids(): Promise<string[]> {
    return (await this.storage.list(`${this.kind}.`)).reverse();
  }

  /** The latest, if none is named. */
  async choose(id: string | undefined): Promise<string> {
    const ids = await this.ids();
    const chosen = id === undefined ? ids[0] : ids.find((each) => each === id);
    if (chosen) return chosen;
    const known = ids.length > 0 ? `The latest is ${ids[0]}.` : "None has been started here.";
    throw InputError.at("rollout", `There is no ${id === undefined ? "" : "such "}rollout. ${known}`);
  }

  async isLive(id: string): Promise<boolean> {
    return (await this.storage.locks.holder(this.kind))?.run === id;
  }

  /** @param isLive Whether a process is running it. One that says `running` without that has lost its process. */
  async read(id: string, isLive: boolean): Promise<RolloutRecord> {
    const record = (await this.storage.read<RolloutRecord>(`${this.kind}.${id}`)) as RolloutRecord;
    if (!isLive) {
      stop(record, "The process that ran it has died.");
      record.members.filter(({ outcome }) => outcome === "running").forEach(tryAgain);
    }
    await this.takeCancellation(record);
    for (const member of !isLive && record.state === "cancelled" ? record.members : []) {
      if (member.watch) leave(record, member, "It was not watched to the end.");
    }
    return record;
  }

  save(record: RolloutRecord): Promise<void> {
    record.updatedAt = new Date().toISOString();
    return this.storage.write(`${this.kind}.${record.id}`, record);
  }

  /** Only the lock's holder writes a rollout, so another process leaves it a note. */
  askToCancel(id: string): Promise<void> {
    return this.storage.write(`cancel.${id}`, true);
  }

  async takeCancellation(record: RolloutRecord): Promise<void> {
    const isAsked = await this.storage.read(`cancel.${record.id}`);
    if (isAsked && (record.state === "running" || record.state === "stopped")) cancel(record, record.members);
  }

  forgetCancellation(id: string): Promise<void> {
    return this.storage.remove(`cancel.${id}`);
  }

  async create(record: RolloutRecord, edits: readonly Edit[]): Promise<void> {
    const { id } = record;
    await this.storage.write(`specs.${id}`, (await this.vault(id)).encrypt(edits, `the rollout ${id}`));
    await this.save(record);
    for (const old of (await this.ids()).slice(KEPT)) {
      for (const kind of [this.kind, "specs", "cancel"]) await this.storage.remove(`${kind}.${old}`);
    }
  }

  async edits(id: string): Promise<Edit[]> {
    const [vault, sealed] = [await this.vault(id), await this.storage.read<string>(`specs.${id}`)];
    try {
      return vault.decrypt<Edit[]>(`${sealed}`, `the rollout ${id}`);
    } catch {
      const message = `does not open the specs of the rollout ${id}. Use the one that it was started with.`;
      throw InputError.at(this.isDryRun ? "HIVEFORGE_AUDIT_KEY" : "PULUMI_CONFIG_PASSPHRASE", message);
    }
  }

  /** Whoever has the stacks' passphrase can read these specs already. A dry run needs none, but has an audit key. */
  private async vault(id: string): Promise<Vault> {
    const { env } = this;
    if (this.isDryRun) return new Vault(requireAuditKey(env, { create: true }), id);
    await prepareStorage(env);
    pulumiSettings(env);
    return new Vault(readPassphrase(env), id);
  }
}
