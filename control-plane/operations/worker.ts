import { messageOf } from "../../core/errors";
import { retry } from "../../core/retry";
import { type Chore, every } from "../chores";
import { requireTenant } from "../fleet/rows";
import { JobProcess } from "../jobs/process";
import { specOrSlug, taskFor } from "../jobs/run";
import { type Runner, pollMs } from "../jobs/tasks";
import type { Plane } from "../plane";
import { claimOperation, finishOperation, inputOf, keepAlive, requeueOperation, tidyOperations } from "./store";
import type { OperationRow, Outcome } from "./types";

const [HEARTBEAT_MS, TIDY_MS] = [2_000, 10_000];
const STORE_TRIES = 30;

interface Running {
  row: OperationRow;
  runner: Runner;
  isKilled: boolean;
  done?: Promise<void>;
}

/** Runs operations in processes of its own, so that a read never waits for a tenant's build. */
export class OperationWorker {
  private readonly free: Runner[];
  private readonly running = new Set<Running>();
  private readonly maxScheduled: number;
  private readonly taking: ReturnType<typeof every>;
  private readonly upkeep: Chore[];

  constructor(
    private readonly plane: Plane,
    private readonly name: string,
    jobs: number,
    newRunner: () => Runner = () => new JobProcess(plane),
  ) {
    // With two at least, one is always left for a caller while a nightly backup runs.
    this.free = Array.from({ length: jobs && Math.max(jobs, 2) }, newRunner);
    this.maxScheduled = Math.floor(this.free.length / 2);
    this.taking = every(plane, pollMs(plane.isShared), (stopping) => this.take(stopping));
    plane.queue.onOperation = this.taking.wake;
    this.upkeep = [
      every(plane, HEARTBEAT_MS, () => this.heartbeat()),
      every(plane, TIDY_MS, () => tidyOperations(plane, this.ids())),
    ];
  }

  /** Takes no more, and waits for those that it has. When `hurry` fires it hands them back instead. */
  async stop(hurry?: AbortSignal): Promise<void> {
    await this.taking.stop();
    const killAll = (): void => this.running.forEach((each) => this.kill(each));
    hurry?.addEventListener("abort", killAll);
    if (hurry?.aborted) killAll();
    await Promise.all([...this.running].map(({ done }) => done));
    await Promise.all(this.upkeep.map((chore) => chore.stop()));
    for (const runner of this.free) runner.kill();
  }

  private ids(): string[] {
    return [...this.running].map(({ row }) => row.id);
  }

  private kill(running: Running): void {
    running.isKilled = true;
    running.runner.kill();
  }

  private async take(stopping: AbortSignal): Promise<void> {
    while (!stopping.aborted && this.free.length > 0) {
      const scheduled = [...this.running].filter(({ row }) => row.scheduled).length;
      // A transaction fails in a worker that has only a former passphrase.
      const row = await this.plane.db.transaction((tx) => claimOperation(tx, this.name, scheduled < this.maxScheduled));
      if (!row) return;
      const running: Running = { row, runner: this.free.pop() as Runner, isKilled: false };
      this.running.add(running);
      running.done = this.runToEnd(running).finally(() => {
        this.running.delete(running);
        this.free.push(running.runner);
        this.taking.wake();
      });
    }
  }

  private async perform(running: Running): Promise<Outcome> {
    const { plane } = this;
    const { slug, kind, actor } = running.row;
    const spec = specOrSlug(plane, await requireTenant(plane.db, slug));
    const operation = { kind, input: inputOf(plane, running.row) };
    if (running.isKilled) return { thrown: { message: "It was cut short." } };
    const task = taskFor(plane, { kind: "operation", spec, options: {}, actor, operation });
    const { value, thrown } = await running.runner.run(task, () => undefined);
    return thrown ? { thrown } : { value };
  }

  private async runToEnd(running: Running): Promise<void> {
    const { plane } = this;
    const { row } = running;
    const outcome = await this.perform(running).catch((error: unknown) => ({ thrown: { message: messageOf(error) } }));
    const store = (): Promise<void> =>
      running.isKilled && outcome.thrown ? requeueOperation(plane.db, row) : finishOperation(plane, row, outcome);
    await retry(store, { delayMs: HEARTBEAT_MS, attempts: STORE_TRIES, retryIf: () => !running.isKilled }).catch(
      (error: unknown) => plane.log(`${row.slug}: the end of its ${row.kind} was not stored. ${messageOf(error)}`),
    );
  }

  private async heartbeat(): Promise<void> {
    const before = [...this.running];
    if (before.length === 0) return;
    const own = await keepAlive(this.plane.db, this.name, this.ids());
    for (const each of before) if (this.running.has(each) && !own.includes(each.row.id)) this.kill(each);
  }
}
