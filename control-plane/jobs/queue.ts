import PgBoss from "pg-boss";
import type { Sql } from "../../database/sql";

const QUEUE = "tenants";
/**
 * pg-boss's own expiry and retries are not used; finish.ts does both. pg-boss 10 has no heartbeat, only a fixed time
 * limit, which would either end a six-hour resize or leave a dead worker's job that long. Its retries cannot wait until
 * the time that a cloud names, and would change the job outside the transaction that changes the tenant's row.
 */
const [EXPIRY_HOURS, KEPT_DAYS] = [23, 3650];

/** All that a job holds. What to do, and the spec, are in the tenant's row. */
interface JobData {
  slug: string;
}

const through = (db: Sql): { db: PgBoss.Db } => ({ db: { executeSql: (text, values) => db.query(text, values) } });

/** pg-boss, with each operation in the caller's transaction, so that a tenant's row and its job never disagree. */
export class Queue {
  /** Told when this process adds a job, so that its own worker need not wait for the next poll. */
  onSend: () => void = () => undefined;
  /** The same for an operation. */
  onOperation: () => void = () => undefined;

  private constructor(private readonly boss: PgBoss) {}

  static async open(db: Sql, schema: string, onError: (error: unknown) => void): Promise<Queue> {
    const boss = new PgBoss({ ...through(db), schema, schedule: false });
    boss.on("error", onError);
    await boss.start();
    await boss.createQueue(QUEUE);
    return new Queue(boss);
  }

  /** A job with `at` waits until then. */
  async send(tx: Sql, jobs: readonly (JobData & { id: string; at?: Date })[]): Promise<void> {
    if (jobs.length === 0) return;
    const keepUntil = new Date(Date.now() + KEPT_DAYS * 86_400_000);
    const options = { name: QUEUE, expireInSeconds: EXPIRY_HOURS * 3600, retryLimit: 0, keepUntil };
    await this.boss.insert(
      jobs.map(({ id, slug, at }) => ({ ...options, id, startAfter: at, data: { slug } satisfies JobData })),
      through(tx),
    );
    this.onSend();
  }

  async fetch(tx: Sql): Promise<(JobData & { id: string }) | undefined> {
    const [job] = await this.boss.fetch<JobData>(QUEUE, through(tx));
    return job && { id: job.id, slug: `${job.data?.slug}` };
  }

  async complete(tx: Sql, id: string): Promise<void> {
    await this.boss.complete(QUEUE, id, {}, through(tx));
  }

  close(): Promise<void> {
    return this.boss.stop({ graceful: false, close: false });
  }
}
