import type { AuditLog, AuditRecord, CommandFields, Head, IntentFields, PhaseFields } from "../audit/log";
import { describeStep } from "../host/render";
import type { StepResult } from "../host/report";
import type { Phase } from "../host/steps";

/** How one run of a phase on one server ended. */
export interface PhaseOutcome {
  server: string;
  phase: string;
  steps: StepResult[];
  /** Why it failed. */
  error?: string;
  /** The id of the Command that ran it, so that it is recorded once. */
  execution?: string;
  /** Only where several runs may write to the log at once, as dry runs do. */
  run?: string;
}

const TIMED_OUT = 124;

type Place = Pick<PhaseOutcome, "server" | "phase">;

function plannedSteps(phase: Phase): IntentFields["steps"] {
  return phase.steps.map((step) => ({ step: step.id, command: describeStep(step) }));
}

function commandRecords(
  { server, phase }: Place,
  steps: StepResult[],
  planned: IntentFields["steps"],
): CommandFields[] {
  return steps.map((result) => ({
    kind: "command",
    server,
    phase,
    step: result.step,
    command: planned.find(({ step }) => step === result.step)?.command ?? result.step,
    exit_code: result.exitCode,
    changed: result.status === "changed",
    duration_ms: result.durationMs,
    output: result.output,
    ...(Object.keys(result.facts).length > 0 && { facts: result.facts }),
    ...(result.warnings.length > 0 && { warnings: result.warnings }),
  }));
}

/** Names the step that failed, if one did. */
export function stepFailure(steps: readonly StepResult[]): string | undefined {
  const failed = steps.find(({ status }) => status === "failed");
  if (failed?.exitCode === TIMED_OUT) return `Time ran out during the step "${failed.step}".`;
  return failed && `The step "${failed.step}" failed with exit code ${failed.exitCode}.`;
}

export function recordIntent(log: AuditLog, server: string, phase: Phase): Promise<Head> {
  return log.append({ kind: "intent", server, phase: phase.name, steps: plannedSteps(phase) } satisfies IntentFields);
}

/** Records the steps of a helper script, such as setting the deadline, under the phase that it served. */
export function recordHelperScript(log: AuditLog, place: Place, script: Phase, steps: StepResult[]): Promise<Head> {
  return log.append(
    ...commandRecords(place, steps, plannedSteps(script)).map((record) => ({ ...record, errand: true })),
  );
}

/** Records each step's result, under the run and the actor that declared the intent. */
export async function recordOutcome(log: AuditLog, outcome: PhaseOutcome): Promise<Head> {
  const { server, phase, steps, error, execution, run } = outcome;
  const last = await log.findLast(
    (record) =>
      (record.kind === "intent" || record.kind === "phase") &&
      record.server === server &&
      record.phase === phase &&
      (run === undefined || record.run === run),
  );
  if (last && execution !== undefined && last.execution === execution) return { seq: last.seq, sig: last.sig };

  const intent = last?.kind === "intent" ? (last as AuditRecord & IntentFields) : undefined;
  const summary: PhaseFields = {
    kind: "phase",
    server,
    phase,
    status: error === undefined ? "ok" : "failed",
    duration_ms: steps.reduce((total, step) => total + step.durationMs, 0),
    error,
  };
  const records = [...commandRecords(outcome, steps, intent?.steps ?? []), { ...summary, execution }];
  return log.append(...records.map((record) => ({ ...record, run: intent?.run, actor: intent?.actor })));
}
