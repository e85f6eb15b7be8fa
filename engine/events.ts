/* What the engine prints with `--json`: a line for each event of an update, and one document for a preview. */
import { parseObject } from "../core/data";
import { type Diagnostic, textOf } from "./diagnostics";

type Inputs = Record<string, unknown>;

/** The engine has begun or ended an operation, such as `create` or `same`, on a resource. Secrets are masked. */
export interface StepEvent {
  kind: "step";
  stage: "started" | "done" | "failed";
  op: string;
  urn: string;
  inputs: Inputs;
}

export type EngineEvent = StepEvent | ({ kind: "diagnostic" } & Required<Diagnostic>);

type Step = { metadata: { op: string; urn: string; new?: { inputs?: Inputs }; old?: { inputs?: Inputs } } };

const STAGES = { resourcePreEvent: "started", resOutputsEvent: "done", resOpFailedEvent: "failed" } as const;

/** Undefined for an event that hiveforge has no use for. */
export function eventIn(line: string): EngineEvent | undefined {
  const event = parseObject(line) ?? {};
  for (const [key, stage] of Object.entries(STAGES)) {
    const step = (event[key] as Step | undefined)?.metadata;
    if (step) return { kind: "step", stage, op: step.op, urn: step.urn, inputs: (step.new ?? step.old)?.inputs ?? {} };
  }
  const said = event.diagnosticEvent as Diagnostic | undefined;
  return said && { kind: "diagnostic", severity: `${said.severity}`, urn: said.urn ?? "", message: textOf(said) };
}

/** One step of a preview. Secrets are masked. */
export interface PlannedStep {
  op: string;
  urn: string;
  oldState?: { inputs?: Inputs };
  newState?: { inputs?: Inputs };
}

/** How a preview writes a value that only the run will know. */
export const UNKNOWN_VALUE = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function previewIn(stdout: string): { steps: PlannedStep[]; diagnostics: Diagnostic[] } {
  return { steps: [], diagnostics: [], ...parseObject(stdout) };
}
