import type { AuditLog } from "../../audit/log";
import { type PhaseOutcome, recordOutcome } from "../../state/journal";

/** After a failure the engine starts no more audit entries, so the results of other servers' phases are kept here. */
export class UnloggedResults {
  private readonly latest = new Map<string, PhaseOutcome>();
  private hasFailed = false;

  constructor(private readonly log: () => AuditLog) {}

  async passed(outcome: PhaseOutcome): Promise<void> {
    this.latest.set(outcome.server, outcome);
    if (this.hasFailed) await this.record();
  }

  async failed(): Promise<void> {
    this.hasFailed = true;
    await this.record();
  }

  /** A result that its audit entry has recorded already is not recorded twice. */
  private async record(): Promise<void> {
    const outcomes = [...this.latest.values()];
    this.latest.clear();
    for (const outcome of outcomes) await recordOutcome(this.log(), outcome);
  }
}
