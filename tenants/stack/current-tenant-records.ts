/* Brings tenants' records up to date with their stacks and their audit logs. */

import { noAuditKey } from "../../audit/key";
import { openTenantLog, storeOf } from "../../audit/locate";
import { tracesOf } from "../../audit/snapshot";
import { logStamps } from "../../audit/stamps";
import { auditSummary, unverifiedLog } from "../../audit/summary";
import type { Environment } from "../../core/home";
import type { Database } from "../../database/database";
import type { Backend } from "../../engine/backend";
import type { ListedStack } from "../../engine/storage/storage";
import { type History, emptyHistory } from "../../state/history";
import { type TenantRecord, TenantRecords, caughtUp, emptyRecord } from "../../state/record";
import { TenantState } from "./state";
import { isWhole, summaryOf } from "./summary";
import type { TenantStacks } from "./tenant-stacks";

interface Sources {
  env: Environment;
  database?: Database;
  backend: Backend;
  stacks: TenantStacks;
}

type StackPart = TenantRecord["stack"];
export type CurrentRecord = TenantRecord & Required<Pick<TenantRecord, "audit">>;

/** A log that is not the one which the stack knows says nothing of this tenant. */
export function historyIn({ history, stack, audit }: TenantRecord): History {
  return stack && audit?.summary.verdict === "replaced" ? emptyHistory() : history;
}

/** One look at the records of some tenants. A record that is not behind costs no read of its stack or its log. */
export class CurrentRecords {
  private constructor(
    private readonly sources: Sources,
    private readonly records: TenantRecords,
    private readonly known: Map<string, { saved: TenantRecord; logStamp: string }>,
  ) {}

  static async open(sources: Sources, slugs: readonly string[]): Promise<CurrentRecords> {
    const records = new TenantRecords(sources.env, sources.database);
    const stamps = await logStamps(slugs, sources.env, sources.database);
    const saved = await records.saved(slugs);
    const known = new Map(saved.map((each, index) => [each.slug, { saved: each, logStamp: `${stamps[index]}` }]));
    return new CurrentRecords(sources, records, known);
  }

  /** Reads the stack and verifies the log, whatever the stamps say. */
  static async reread(sources: Sources, slug: string): Promise<CurrentRecord> {
    return (await CurrentRecords.open(sources, [slug])).of(slug, { isReread: true });
  }

  async of(slug: string, { isReread = false } = {}): Promise<CurrentRecord> {
    const { saved, logStamp } = this.known.get(slug) ?? { saved: emptyRecord(slug), logStamp: "" };
    const holder = await this.sources.stacks.holderOf(slug);
    const stackFits = (record: TenantRecord): boolean =>
      record.stack === undefined
        ? holder === undefined
        : record.stack.stamp === holder?.stamp &&
          record.stack.stackName === holder.name &&
          isWhole(record.stack, historyIn(record));
    if (!isReread && saved.audit?.stamp === logStamp && stackFits(saved)) return saved as CurrentRecord;

    const state = await this.sources.stacks.state(slug, { withSecrets: false });
    const record = await this.withLog(saved, logStamp, state);
    if (!stackFits(record)) record.stack = holder && state && (await this.summarise(holder, state, record));
    if (holder || record.history.head.seq >= 0) await this.records.save(record);
    return record;
  }

  private async withLog(saved: TenantRecord, stamp: string, state: TenantState | undefined): Promise<CurrentRecord> {
    const [{ env, database }, { slug }] = [this.sources, saved];
    if (!this.records.hasKey) {
      const store = storeOf(slug, env, { database });
      const verdict = (await tracesOf(store)).exists ? "wrong-key" : "missing";
      const summary = unverifiedLog(store.name, verdict, noAuditKey(env, slug).message);
      return { ...saved, audit: { stamp, summary } };
    }
    const log = openTenantLog(slug, env, { database, anchor: async () => state?.anchor });
    return { ...(await caughtUp(saved, log)), audit: { stamp, summary: await auditSummary(log) } };
  }

  private async summarise(holder: ListedStack, state: TenantState, record: CurrentRecord): Promise<StackPart> {
    const history = record.audit.summary.verdict === "replaced" ? emptyHistory() : record.history;
    let summary = summaryOf(state, history);
    const decrypted = isWhole(summary, history) ? undefined : await this.sources.backend.decrypted(holder.name);
    if (decrypted) summary = summaryOf(new TenantState(decrypted).of(record.slug), history);
    return { ...summary, stackName: holder.name, stamp: holder.stamp };
  }
}
