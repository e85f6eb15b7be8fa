import type { Environment } from "../../core/home";
import { Database } from "../../database/database";
import { TenantRecords } from "../../state/record";
import { runHolder } from "../../state/tenant-lock";

export interface PlannedOutage {
  detail: string;
  /** Whether the site is meant to come back by itself. */
  isBrief: boolean;
}

/** The runs that stop an app on purpose. */
const STOPPING = ["reboot", "suspend", "resume", "destroy", "restore", "backup"];

export const underWay = (work: string): PlannedOutage => ({ detail: `Its ${work} is under way.`, isBrief: true });

/**
 * Asks a tenant's lock and its record whether its site is down on purpose. The rows do not know of a reboot by the
 * command, and learn of its suspension or teardown only later.
 */
export class PlannedOutages {
  private readonly database?: Database;

  constructor(private readonly env: Environment) {
    this.database = Database.of(env);
  }

  /** Undefined also if they cannot be read, which must not hide an outage. */
  of(slug: string): Promise<PlannedOutage | undefined> {
    return this.read(slug).catch(() => undefined);
  }

  async close(): Promise<void> {
    await this.database?.close();
  }

  private async read(slug: string): Promise<PlannedOutage | undefined> {
    // The lock comes first, since a run saves the record before it lets go of that.
    const doing = (await runHolder(slug, this.env, this.database))?.doing;
    if (doing && STOPPING.includes(doing)) return underWay(doing);
    const [record] = await new TenantRecords(this.env, this.database).saved([slug]);
    if (record?.stack?.suspendedAt) return { detail: "It is suspended.", isBrief: false };
    const isGone = !record?.stack && record?.history.lastEvent?.status === "DESTROYED";
    return isGone ? { detail: "It is destroyed.", isBrief: false } : undefined;
  }
}
