import type { AuditLog, AuditRecord, CommandFields, PhaseFields } from "../audit/log";
import type { StepResult } from "../host/report";
import type { Failure, PhaseResult } from "../tenants/types";

/** What the audit log says of the phases that ran after some point. */
export class History {
  private readonly phases = new Map<string, PhaseResult>();
  /** The first phase that failed and has not passed since. */
  private readonly failures = new Map<string, Failure>();
  private readonly commands = new Map<StepResult, string>();

  /** @param run Keeps to one run, where several may be writing at once. */
  static async since(log: AuditLog, seq: number, run?: string): Promise<History> {
    const history = new History();
    for await (const record of log.records({ after: seq })) {
      if (run === undefined || record.run === run) history.add(record);
    }
    return history;
  }

  phase(server: string, phase: string): PhaseResult | undefined {
    return this.phases.get(`${server} ${phase}`);
  }

  get failure(): Failure | undefined {
    return [...this.failures.values()][0];
  }

  private add(record: AuditRecord): void {
    const key = `${record.server} ${record.phase}`;
    if (record.kind === "intent") {
      this.phases.set(key, { name: `${record.phase}`, status: "pending", durationMs: 0, steps: [] });
      this.failures.delete(key);
    }
    const phase = this.phases.get(key);
    if (phase && record.kind === "command" && !record.errand)
      phase.steps.push(this.stepOf(record as AuditRecord & CommandFields));
    if (phase && record.kind === "phase") this.finish(key, phase, record as AuditRecord & PhaseFields);
  }

  private stepOf(record: AuditRecord & CommandFields): StepResult {
    const step: StepResult = {
      step: record.step,
      status: record.exit_code !== 0 ? "failed" : record.changed ? "changed" : "ok",
      exitCode: record.exit_code,
      durationMs: record.duration_ms,
      output: record.output,
      facts: (record.facts ?? {}) as StepResult["facts"],
      warnings: (record.warnings ?? []) as string[],
    };
    this.commands.set(step, record.command);
    return step;
  }

  private finish(key: string, result: PhaseResult, { server, phase, status, duration_ms, error }: PhaseFields): void {
    result.status = status;
    result.durationMs = duration_ms;
    if (status === "ok") return;
    const step = result.steps.find((each) => each.status === "failed");
    const evidence = step && { step: step.step, command: this.commands.get(step), output: step.output };
    this.failures.set(key, { message: `${error}`, server, phase, ...evidence });
  }
}
