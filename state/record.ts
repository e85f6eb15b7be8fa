/*
 * What hiveforge knows of a tenant, with no secret in it. The stack and the audit log remain the truth: a record says
 * how far it has read each, and is rebuilt from them when it is absent, behind or not to be trusted.
 */
import { auditKey } from "../audit/key";
import type { AuditLog } from "../audit/log";
import { Signer } from "../audit/signer";
import type { AuditSummary } from "../audit/summary";
import type { Environment } from "../core/home";
import { Database } from "../database/database";
import type { StepResult } from "../host/report";
import type { DnsRecord } from "../spec/dns-record";
import type { ShownMove } from "../spec/move";
import type { Claim } from "../spec/domain-claims";
import type { ServerBasics } from "../spec/placement";
import { type History, catchUp, emptyHistory } from "./history";
import { type RecordStorage, recordFiles, recordRows } from "./record-storage";

/**
 * Raise it with any change of the types below or of `History`, except for a field that no earlier stack or log could
 * fill. A record of another version is rebuilt.
 */
const VERSION = 2;

export interface ServerSummary extends ServerBasics {
  /** What its DNS names point at, the main address first. */
  addresses: string[];
  /** The oldest port on which sshd may be listening. */
  sshPort: number;
  /** Each of its phases, in order. `steps` is only for one that has passed and whose steps the log has lost. */
  phases: { name: string; hasPassed: boolean; steps?: StepResult[] }[];
}

/** The part of a record that comes from the stack. */
export interface StackSummary {
  isHealthy: boolean;
  name: string;
  url: string | null;
  /** Empty for a tenant that does not expire, and absent if that is not known. */
  expiresAt?: string;
  suspendedAt?: string;
  move?: ShownMove;
  hasManualDns: boolean;
  /** Only for a tenant with domains of the customer's. */
  claim?: Claim;
  records: DnsRecord[];
  servers: ServerSummary[];
}

export interface TenantRecord {
  version: typeof VERSION;
  slug: string;
  history: History;
  /** A stamp is a text that changes whenever the stack or the log does. */
  stack?: StackSummary & { stackName: string; stamp: string };
  audit?: { stamp: string; summary: AuditSummary };
}

export function emptyRecord(slug: string): TenantRecord {
  return { version: VERSION, slug, history: emptyHistory() };
}

/** A copy of the record that has read the log to its end. If this is not the log that it read before, it starts anew. */
export async function caughtUp(record: TenantRecord, log: AuditLog): Promise<TenantRecord> {
  const known = (await log.contains(record.history.head)) ? record : emptyRecord(record.slug);
  return { ...known, history: await catchUp(structuredClone(known.history), log) };
}

/**
 * The records of one installation. They decide which ports stay open and which host key is trusted, so each is signed
 * with the audit key. Without that key none is read or saved.
 */
export class TenantRecords {
  private readonly storage: RecordStorage;
  private readonly signer?: Signer;

  constructor(env: Environment, database = Database.of(env)) {
    const key = auditKey(env, { create: false });
    this.signer = key === undefined ? undefined : new Signer(key, "hiveforge tenant record");
    this.storage = database ? recordRows(database) : recordFiles(env);
  }

  get hasKey(): boolean {
    return this.signer !== undefined;
  }

  /** The saved records of these tenants, in their order, and an empty one for each that has none to be trusted. */
  async saved(slugs: readonly string[]): Promise<TenantRecord[]> {
    const texts = await this.storage.read(slugs);
    return slugs.map((slug) => {
      const text = texts.get(slug);
      const record = text && (this.signer?.open(text) as TenantRecord | undefined);
      return record && record.version === VERSION && record.slug === slug ? record : emptyRecord(slug);
    });
  }

  /** It needs no lock: of two that are saved at once either may stay, and the next reader brings it up to date. */
  async save({ version, slug, history, stack, audit }: TenantRecord): Promise<void> {
    const text = this.signer?.sign(JSON.parse(JSON.stringify({ version, slug, history, stack, audit }))).text;
    // A reviewer may have a home or a database that is read-only. The next reader then rebuilds this again.
    if (text) await this.storage.write(slug, text).catch(() => undefined);
  }
}

/** The history of the tenant whose log this is, up to date. Dry runs have no saved record. */
export async function historyOf(log: AuditLog, env: Environment, database?: Database): Promise<History> {
  if (log.isDryRun) return catchUp(emptyHistory(), log);
  const records = new TenantRecords(env, database);
  const [saved = emptyRecord(log.tenant)] = await records.saved([log.tenant]);
  const record = await caughtUp(saved, log);
  if (record.history.head.sig !== saved.history.head.sig) await records.save(record);
  return record.history;
}
