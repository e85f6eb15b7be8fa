/** Keeps the rows true to the backend, in which the command and plain Pulumi make and change tenants too. */
import { untilAborted } from "../../core/abort";
import { messageOf } from "../../core/errors";
import { serialQueue } from "../../core/lock";
import { DatabaseError, type Sql } from "../../database/sql";
import { type Chore, every } from "../chores";
import { JobProcess } from "../jobs/process";
import { stackKey } from "../jobs/run";
import type { Listing, Query, Reading } from "../jobs/tasks";
import type { Plane } from "../plane";
import { storeSpares } from "../spares/store";
import { GONE, REBUILT, endBilling } from "./requests";
import { type Changes, type TenantRow, changeTenant, editBy, insertTenants, isManaged, lockTenant } from "./rows";
import { OUTSIDE_EDITOR, costAfter, outcomeOf, specChanges, suspensionChanges } from "./stack-changes";
import { saveReport } from "./status";

const MIN_PAUSE_MS = 5_000;
/** The pause is this many times as long as a listing takes, so that a large fleet costs about 2% of a core. */
const PAUSE_FACTOR = 50;
const MAX_PAUSE_MS = 600_000;
/** The longest that a request waits for a look at its tenant. */
const REFRESH_MS = 10_000;

type Seen = Pick<TenantRow, "slug" | "stack_stamp" | "job_id" | "last_event">;

function runChanges(row: Pick<TenantRow, "cost">, { result, cost }: Reading): Changes {
  return { outcome: outcomeOf(result), error: result.error?.message ?? null, cost: costAfter(row, cost) };
}

/** For a stack that the control plane has not made. */
function newcomer(plane: Plane, reading: Required<Reading>, specVersion: number): Changes {
  const { result, stack } = reading;
  return {
    ...REBUILT,
    ...specChanges(plane, stack),
    spec_version: specVersion + 1,
    ...runChanges({ cost: null }, reading),
    // Whoever takes it over with a `PUT` means to replace its spec.
    edited_by: null,
    manager: stack.isShared ? "program" : "command",
    ...(result.suspendedAt && { suspension: "operator", suspended_at: new Date(result.suspendedAt) }),
  };
}

function changesOf(plane: Plane, row: TenantRow, reading: Reading): { changes: Changes; message: string } | undefined {
  const { result, stack } = reading;
  if (!stack) {
    // A log that ends in a destroy may be that of an earlier tenant with this slug.
    const hadStack = row.stack_digest !== null || row.outline !== null;
    const isGone = result.status === "DESTROYED" || result.status === "ROLLED_BACK";
    if (!hadStack || !isGone || row.outcome === "DESTROYED") return undefined;
    const changes: Changes = { ...GONE, outcome: "DESTROYED", teardown: "destroy", cost: null, error: null };
    return { changes, message: `It was destroyed with ${OUTSIDE_EDITOR}.` };
  }
  // With no digest to go by, a spec whose run was refused is kept for its retry.
  const isEdited = row.stack_digest
    ? row.stack_digest !== stack.digest
    : row.error === null && row.spec_digest !== plane.vault.digest(stack.spec);
  const changes: Changes = {
    ...(isEdited && { ...specChanges(plane, stack), ...editBy(row, OUTSIDE_EDITOR) }),
    ...(isEdited && !isManaged(row) && { edited_by: null }),
    ...((isEdited || outcomeOf(result) !== row.outcome) && runChanges(row, reading)),
    ...suspensionChanges(row, result),
  };
  return Object.keys(changes).length > 0 ? { changes, message: `It was changed with ${OUTSIDE_EDITOR}.` } : undefined;
}

/** Whether the row has changed. */
async function takeOver(plane: Plane, tx: Sql, row: TenantRow | undefined, reading: Reading): Promise<boolean> {
  const { slug } = reading.result;
  const made = `It was made with ${OUTSIDE_EDITOR}.`;
  if (!row || row.outcome === "DESTROYED") {
    if (!reading.stack) return false;
    const changes = newcomer(plane, reading as Required<Reading>, row?.spec_version ?? 0);
    if (!row) return (await insertTenants(tx, [{ slug, row: changes }], made)).length > 0;
    const unbilled = await endBilling(tx, slug);
    await changeTenant(tx, slug, { ...changes, ...unbilled.changes }, [made, ...unbilled.said].join(" "));
    return true;
  }
  // An order that found its slug taken must not come to look as if it had been fulfilled.
  if (!row.owned && isManaged(row)) return false;
  const found = changesOf(plane, row, reading);
  if (found) await changeTenant(tx, slug, found.changes, found.message);
  await tx.query("UPDATE plane_tenants SET stack_digest = $2 WHERE slug = $1", [slug, reading.stack?.digest ?? null]);
  return found !== undefined;
}

/** It stores nothing if the row or the passphrase has changed since `seen`, as the reading may then be behind it. */
function store(plane: Plane, seen: Seen | undefined, stamp: string, key: string, reading: Reading): Promise<void> {
  const { slug, servers, leftovers, warnings, error, domains } = reading.result;
  return plane.db.transaction(async (tx) => {
    const row = await lockTenant(tx, slug);
    if (row?.last_event !== seen?.last_event || key !== stackKey(plane)) return;
    if (await takeOver(plane, tx, row, reading))
      await saveReport(tx, slug, { servers, leftovers, warnings, error, domains });
    await tx.query("UPDATE plane_tenants SET stack_stamp = $2 WHERE slug = $1", [slug, stamp]);
  });
}

export class FleetSync {
  private readonly reader: JobProcess;
  private readonly inTurn = serialQueue();
  /** The stamps of stacks that cannot be read, so that each is tried and logged once. */
  private readonly unreadable = new Map<string, string>();
  /** How long the last listings took. The quickest counts, since one that finds a change is slower. */
  private durations = [0, 0, 0];
  private isStopped = false;

  constructor(private readonly plane: Plane) {
    this.reader = new JobProcess(plane);
  }

  /** Looks at the whole backend, again and again. */
  start(): Chore {
    const pauseMs = (): number =>
      Math.min(Math.max(MIN_PAUSE_MS, Math.min(...this.durations) * PAUSE_FACTOR), MAX_PAUSE_MS);
    const chore = every(this.plane, pauseMs, () => this.sync());
    const stop = (): Promise<void> => {
      this.isStopped = true;
      this.reader.kill();
      return chore.stop();
    };
    return { stop };
  }

  /** Looks at one tenant now. It never rejects, since a run checks the stack again before it changes anything. */
  async refresh(slug: string): Promise<void> {
    await untilAborted(this.sync(slug), AbortSignal.timeout(REFRESH_MS)).catch(() => undefined);
  }

  private ask<T>(query: Query): Promise<T> {
    return this.inTurn(async () => {
      if (this.isStopped) throw new Error("The service is stopping.");
      const { value, thrown } = await this.reader.run(query, () => undefined);
      if (thrown) throw new Error(`The backend's tenants cannot be read. ${thrown.message}`);
      return value as T;
    });
  }

  private async sync(only?: string): Promise<void> {
    const { plane } = this;
    if (plane.target.mode === "dry-run") return;
    const { rows } = await plane.db.query<Seen>(
      "SELECT slug, stack_stamp, job_id, last_event FROM plane_tenants WHERE $1::text IS NULL OR slug = $1",
      [only ?? null],
    );
    if (only && rows[0]?.job_id) return;
    const known = new Map(rows.map((row) => [row.slug, row]));
    const { tenants, spares, tookMs } = await this.ask<Listing>({ kind: "list", only });
    if (!only) this.durations = [...this.durations.slice(1), tookMs];
    if (spares) await storeSpares(plane.db, spares);
    for (const { slug, stamp, hasStack } of tenants) {
      const seen = known.get(slug);
      const isCurrent = seen ? seen.job_id !== null || seen.stack_stamp === stamp : !hasStack;
      if (isCurrent || this.unreadable.get(slug) === stamp || this.isStopped) continue;
      try {
        await plane.keys.refresh(plane.db);
        const key = stackKey(plane);
        const reading = await this.ask<Reading>({ kind: "read", slug, key });
        if (reading.result.status !== "RUNNING") await store(plane, seen, stamp, key, reading);
      } catch (error) {
        if (error instanceof DatabaseError) throw error;
        this.unreadable.set(slug, stamp);
        if (!this.isStopped) plane.log(`${slug}: ${messageOf(error)}`);
      }
    }
  }
}
