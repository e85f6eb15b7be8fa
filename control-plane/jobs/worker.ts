import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../core/errors";
import type { Sql } from "../../database/sql";
import type { Progress } from "../../tenants/types";
import { addEvents } from "../fleet/events";
import { isolated } from "../fleet/isolate";
import { expireTenants } from "../fleet/requests";
import { type TenantRow, changeTenant, lockTenant } from "../fleet/rows";
import type { Plane } from "../plane";
import { JobProcess } from "./process";
import { type Ending, runJob } from "./run";
import { recoverJobs, settle } from "./settle";
import type { Runner } from "./tasks";

const [POLL_MS, BEAT_MS, FLUSH_MS, BREATH_MS] = [500, 2_000, 200, 50];

interface Running {
  row: TenantRow;
  runner: Runner;
  isCut: boolean;
  done?: Promise<void>;
}

/** Whether a `DELETE` has come that should not wait for the run, or for the backup, in hand. */
function isOvertaken(ran: TenantRow, now: Pick<TenantRow, "action" | "options">): boolean {
  if (now.action !== "destroy") return false;
  return ran.action === "up" || (now.options?.backup === false && ran.options?.backup !== false);
}

/** Takes jobs from the queue, keeps them alive, and picks up after workers that have died. */
export class Worker {
  readonly name = `${hostname()}:${process.pid}:${randomBytes(2).toString("hex")}`;
  private readonly free: Runner[];
  private readonly running = new Set<Running>();
  private readonly timers: NodeJS.Timeout[] = [];
  private readonly chores = new Map<string, Promise<void>>();
  private lastComplaint = "";
  private isStopping = false;

  constructor(
    private readonly plane: Plane,
    jobs: number,
    newRunner: () => Runner = () => new JobProcess(plane),
  ) {
    this.free = Array.from({ length: jobs }, newRunner);
    const beat = (): void => this.chore("beat", () => this.beat());
    const tidy = (): void => this.chore("tidy", () => this.tidy());
    this.timers.push(setInterval(this.wake, POLL_MS), setInterval(beat, BEAT_MS), setInterval(tidy, BEAT_MS));
    plane.queue.onSend = () => void setTimeout(this.wake).unref();
    tidy();
  }

  /** Takes no more jobs, and waits for those that it has. When `hurry` fires it hands them back instead. */
  async stop(hurry?: AbortSignal): Promise<void> {
    this.isStopping = true;
    await this.chores.get("fill");
    const cut = (): void => this.running.forEach((job) => this.cut(job));
    hurry?.addEventListener("abort", cut);
    if (hurry?.aborted) cut();
    else if (this.running.size > 0)
      this.plane.log(`Waiting for ${[...this.running].map(({ row }) => row.slug).join(", ")}.`);
    await Promise.all([...this.running].map(({ done }) => done));
    this.timers.forEach(clearInterval);
    await Promise.all(this.chores.values());
    for (const runner of this.free) runner.kill();
  }

  private readonly wake = (): void => this.chore("fill", () => this.fill());

  /** Runs one of a kind at a time. A database that is away fails them all, and that is said once. */
  private chore(kind: string, work: () => Promise<void>): void {
    if (this.chores.has(kind)) return;
    const doing = work().catch((error: unknown) => this.complain(error));
    this.chores.set(
      kind,
      doing.finally(() => this.chores.delete(kind)),
    );
  }

  private complain(error: unknown): void {
    if (messageOf(error) !== this.lastComplaint) this.plane.log((this.lastComplaint = messageOf(error)));
  }

  private async fill(): Promise<void> {
    while (!this.isStopping && this.free.length > 0) {
      const row = await this.claim();
      if (row === undefined) return;
      if (row === "stale") continue;
      const job: Running = { row, runner: this.free.pop() as Runner, isCut: false };
      this.running.add(job);
      job.done = this.see(job).finally(() => {
        this.running.delete(job);
        this.free.push(job.runner);
        this.wake();
      });
      // Starting a job's process holds this one up, so requests get a turn before the next.
      await sleep(BREATH_MS);
    }
  }

  private claim(): Promise<TenantRow | "stale" | undefined> {
    const { db, queue } = this.plane;
    return db.transaction(async (tx) => {
      const job = await queue.fetch(tx);
      if (!job) return undefined;
      const row = await lockTenant(tx, job.slug);
      const begun = row?.job_id === job.id && (await isolated(this.plane, tx, row.slug, () => this.begin(tx, row)));
      return begun || queue.complete(tx, job.id).then(() => "stale" as const);
    });
  }

  private async begin(tx: Sql, row: TenantRow): Promise<TenantRow> {
    // The database's clock, since workers' clocks may differ.
    await tx.query("UPDATE plane_tenants SET heard_at = now() WHERE slug = $1", [row.slug]);
    const run = row.action === "up" && { run_event: row.last_event, error: null };
    const changes = { job_state: "running" as const, worker: this.name, retry_at: null, ...run };
    return changeTenant(tx, row.slug, changes, `Worker ${this.name} has begun: ${row.action}.`);
  }

  /** Sees a job through, and stores its ending however long the database is away. */
  private async see(job: Running): Promise<void> {
    const { plane } = this;
    const { row, runner } = job;
    let unsaved: { at: Date; event: Progress }[] = [];
    let saving = Promise.resolve();
    const flush = (): Promise<void> =>
      (saving = saving.then(async () => {
        const batch = unsaved;
        unsaved = [];
        if (batch.length === 0) return;
        await addEvents(plane.db, { id: `${row.job_id}`, slug: row.slug }, batch).catch(() =>
          unsaved.unshift(...batch),
        );
      }));
    const flushing = setInterval(() => void flush(), FLUSH_MS);
    const unlessCut: Runner = {
      run: async (...args) => (job.isCut ? { thrown: { message: "The job was cut short." } } : runner.run(...args)),
      abort: () => runner.abort(),
      kill: () => runner.kill(),
    };
    const onProgress = (event: Progress): void => void unsaved.push({ at: new Date(), event });
    const ran = await runJob({ plane, row, runner: unlessCut, onProgress });
    const ending: Ending = job.isCut && ran.kind === "answered" && ran.thrown ? { kind: "handed-back" } : ran;
    clearInterval(flushing);
    for (;;) {
      try {
        await flush();
        const after = await settle(plane, row, ending);
        return plane.log(`${row.slug}: ${row.action} ${after ? `ended, ${after.status}` : "went to another worker"}.`);
      } catch (error) {
        this.complain(error);
        if (job.isCut) return;
        await sleep(BEAT_MS);
      }
    }
  }

  private cut(job: Running): void {
    job.isCut = true;
    job.runner.kill();
  }

  private async beat(): Promise<void> {
    const jobs = [...this.running];
    if (jobs.length === 0) return;
    const { rows } = await this.plane.db.query<Pick<TenantRow, "job_id" | "action" | "options">>(
      `UPDATE plane_tenants SET heard_at = now() WHERE job_state = 'running' AND job_id = ANY($1::uuid[])
       RETURNING job_id, action, options`,
      [jobs.map(({ row }) => row.job_id)],
    );
    for (const job of jobs.filter((each) => this.running.has(each))) {
      const now = rows.find(({ job_id }) => job_id === job.row.job_id);
      if (!now) this.cut(job);
      else if (isOvertaken(job.row, now)) job.runner.abort();
    }
  }

  private async tidy(): Promise<void> {
    if (this.isStopping) return;
    const { plane } = this;
    const jobs = [...this.running].map(({ row }) => `${row.job_id}`);
    for (const { slug, worker } of await recoverJobs(plane, { name: this.name, jobs })) {
      plane.log(`${slug}: its worker ${worker} has died, so its job is queued again.`);
    }
    await expireTenants(plane);
    this.lastComplaint = "";
  }
}
