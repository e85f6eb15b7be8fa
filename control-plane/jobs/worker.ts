import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { messageOf } from "../../core/errors";
import { serialQueue } from "../../core/lock";
import { retry } from "../../core/retry";
import type { Sql } from "../../database/sql";
import type { Progress } from "../../tenants/types";
import { addEvents } from "../fleet/events";
import { isolated } from "../fleet/isolate";
import { expireTenants } from "../fleet/requests";
import { type TenantRow, changeTenant, lockTenant } from "../fleet/rows";
import { suspendUnpaid } from "../fleet/suspension";
import type { Plane } from "../plane";
import { recoverJobs, finishJob } from "./finish";
import { JobProcess } from "./process";
import { type Ending, runJob } from "./run";
import { type Answer, type Runner, type Task, pollMs } from "./tasks";

const [HEARTBEAT_MS, FLUSH_MS] = [2_000, 200];

interface Running {
  row: TenantRow;
  runner: Runner;
  isKilled: boolean;
  done?: Promise<void>;
}

/** Whether a `DELETE` has come that should not wait for the run, or for the backup, in hand. */
function isOvertaken(ran: TenantRow, now: Pick<TenantRow, "action" | "options">): boolean {
  if (now.action !== "destroy") return false;
  return ran.action === "up" || (now.options?.backup === false && ran.options?.backup !== false);
}

/** Takes jobs from the queue, keeps them alive, and queues again the jobs of workers that have died. */
export class Worker {
  readonly name = `${hostname()}:${process.pid}:${randomBytes(2).toString("hex")}`;
  private readonly free: Runner[];
  private readonly running = new Set<Running>();
  private readonly timers: NodeJS.Timeout[] = [];
  private readonly background = new Map<string, Promise<void>>();
  private lastError = "";
  private isStopping = false;

  constructor(
    private readonly plane: Plane,
    jobs: number,
    newRunner: () => Runner = () => new JobProcess(plane),
  ) {
    this.free = Array.from({ length: jobs }, newRunner);
    const heartbeat = (): void => this.inBackground("heartbeat", () => this.heartbeat());
    const maintain = (): void => this.inBackground("maintain", () => this.maintain());
    this.timers.push(
      setInterval(this.wake, pollMs(plane.isShared)),
      setInterval(heartbeat, HEARTBEAT_MS),
      setInterval(maintain, HEARTBEAT_MS),
    );
    plane.queue.onSend = () => void setTimeout(this.wake).unref();
    maintain();
  }

  /** Takes no more jobs, and waits for those that it has. When `hurry` fires it hands them back instead. */
  async stop(hurry?: AbortSignal): Promise<void> {
    this.isStopping = true;
    await this.background.get("takeJobs");
    const killAll = (): void => this.running.forEach((job) => this.kill(job));
    hurry?.addEventListener("abort", killAll);
    if (hurry?.aborted) killAll();
    else if (this.running.size > 0)
      this.plane.log(`Waiting for ${[...this.running].map(({ row }) => row.slug).join(", ")}.`);
    await Promise.all([...this.running].map(({ done }) => done));
    this.timers.forEach(clearInterval);
    await Promise.all(this.background.values());
    for (const runner of this.free) runner.kill();
  }

  private readonly wake = (): void => this.inBackground("takeJobs", () => this.takeJobs());

  /** Starts `work` unless the last of its kind is still running. An unreachable database is logged once, not by each. */
  private inBackground(kind: string, work: () => Promise<void>): void {
    if (this.background.has(kind)) return;
    const doing = work().catch((error: unknown) => this.logOnce(error));
    this.background.set(
      kind,
      doing.finally(() => this.background.delete(kind)),
    );
  }

  private logOnce(error: unknown): void {
    if (messageOf(error) !== this.lastError) this.plane.log((this.lastError = messageOf(error)));
  }

  private async takeJobs(): Promise<void> {
    while (!this.isStopping && this.free.length > 0) {
      const row = await this.claim();
      if (row === undefined) return;
      if (row === "stale") continue;
      const job: Running = { row, runner: this.free.pop() as Runner, isKilled: false };
      this.running.add(job);
      job.done = this.runToEnd(job).finally(() => {
        this.running.delete(job);
        this.free.push(job.runner);
        this.wake();
      });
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
    const run = (row.action === "up" || row.action === "rollback-release") && {
      run_event: row.last_event,
      error: null,
    };
    const changes = { job_state: "running" as const, worker: this.name, retry_at: null, ...run };
    return changeTenant(tx, row.slug, changes, `Worker ${this.name} has begun: ${row.action}.`);
  }

  /** Runs a job and stores how it ended, retrying for as long as the database is unreachable. */
  private async runToEnd(job: Running): Promise<void> {
    const { plane } = this;
    const { row, runner } = job;
    const unsaved: { at: Date; event: Progress }[] = [];
    const inTurn = serialQueue();
    const flush = (): Promise<void> =>
      inTurn(async () => {
        const batch = unsaved.splice(0);
        if (batch.length === 0) return;
        await addEvents(plane.db, { id: `${row.job_id}`, slug: row.slug }, batch).catch(() =>
          unsaved.unshift(...batch),
        );
      });
    const flushing = setInterval(() => void flush(), FLUSH_MS);
    const onProgress = (event: Progress): void => void unsaved.push({ at: new Date(), event });
    const run = async (task: Task): Promise<Answer> =>
      job.isKilled ? { thrown: { message: "The job was cut short." } } : runner.run(task, onProgress);
    const ran = await runJob({ plane, row, run });
    const ending: Ending = job.isKilled && ran.kind === "answered" && ran.thrown ? { kind: "handed-back" } : ran;
    clearInterval(flushing);
    const store = async (): Promise<void> => {
      await flush();
      const after = await finishJob(plane, row, ending);
      plane.log(`${row.slug}: ${row.action} ${after ? `ended, ${after.status}` : "went to another worker"}.`);
    };
    const retryIf = (error: unknown): boolean => {
      this.logOnce(error);
      return !job.isKilled;
    };
    await retry(store, { delayMs: HEARTBEAT_MS, retryIf }).catch(() => undefined);
  }

  private kill(job: Running): void {
    job.isKilled = true;
    job.runner.kill();
  }

  private async heartbeat(): Promise<void> {
    const jobs = [...this.running];
    if (jobs.length === 0) return;
    const { rows } = await this.plane.db.query<Pick<TenantRow, "job_id" | "action" | "options">>(
      `UPDATE plane_tenants SET heard_at = now() WHERE job_state = 'running' AND job_id = ANY($1::uuid[])
       RETURNING job_id, action, options`,
      [jobs.map(({ row }) => row.job_id)],
    );
    for (const job of jobs.filter((each) => this.running.has(each))) {
      const now = rows.find(({ job_id }) => job_id === job.row.job_id);
      if (!now) this.kill(job);
      else if (isOvertaken(job.row, now)) job.runner.abort();
    }
  }

  private async maintain(): Promise<void> {
    if (this.isStopping) return;
    const { plane } = this;
    const jobs = [...this.running].map(({ row }) => `${row.job_id}`);
    for (const { slug, worker } of await recoverJobs(plane, { name: this.name, jobs })) {
      plane.log(`${slug}: its worker ${worker} has died, so its job is queued again.`);
    }
    await expireTenants(plane);
    await suspendUnpaid(plane);
    this.lastError = "";
  }
}
