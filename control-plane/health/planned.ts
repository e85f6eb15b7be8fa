import { untilAborted } from "../../core/abort";
import { requireTenant } from "../fleet/rows";
import { JobProcess } from "../jobs/process";
import { specOrSlug, taskFor } from "../jobs/run";
import type { Plane } from "../plane";
import type { PlannedOutage } from "./perform";

/** An alert waits no longer for the backend. */
const ANSWER_MS = 20_000;

/**
 * Asks the backend whether a site is down on purpose. The rows do not know of a reboot by the command, and learn of its
 * suspension or teardown only later. It has a process of its own, so that an alert waits for no worker.
 */
export class PlannedOutages {
  private readonly process: JobProcess;
  private last: Promise<unknown> = Promise.resolve();
  private isClosed = false;

  constructor(private readonly plane: Plane) {
    this.process = new JobProcess(plane);
  }

  /** Undefined also if the backend does not say in time. */
  of(slug: string): Promise<PlannedOutage | undefined> {
    const deadline = AbortSignal.timeout(ANSWER_MS);
    const answer = this.last.then(() => this.ask(slug, deadline)).catch(() => void this.process.kill());
    this.last = answer;
    return answer;
  }

  close(): void {
    this.isClosed = true;
    this.process.kill();
  }

  private async ask(slug: string, deadline: AbortSignal): Promise<PlannedOutage | undefined> {
    const spec = specOrSlug(this.plane, await requireTenant(this.plane.db, slug));
    if (deadline.aborted || this.isClosed) return undefined;
    const operation = { kind: "planned-outage", input: null };
    const task = taskFor(this.plane, { kind: "operation", spec, options: {}, operation });
    const { value } = await untilAborted(
      this.process.run(task, () => undefined),
      deadline,
    );
    return value as PlannedOutage | undefined;
  }
}
