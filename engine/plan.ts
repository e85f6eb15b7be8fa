import { EngineError } from "./cli";
import { type Diagnostic, describeErrors } from "./diagnostics";

export interface PreviewRun {
  allowReplace?: readonly string[];
  /** Whether to ask the clouds first what is really there. */
  refresh?: boolean;
  signal?: AbortSignal;
}

/** One step of `pulumi preview --json`, in which secrets are masked. */
export interface PlannedStep {
  op: string;
  urn: string;
  oldState?: { inputs?: Record<string, unknown> };
  newState?: { inputs?: Record<string, unknown> };
}

interface Digest {
  steps?: PlannedStep[];
  diagnostics?: Diagnostic[];
}

export function stepsIn(stdout: string): PlannedStep[] {
  return (JSON.parse(stdout) as Digest).steps ?? [];
}

/** A preview that fails has its reasons in the same JSON, which is no message for a reader. */
export function explained(error: unknown, tenantName?: string): unknown {
  if (!(error instanceof EngineError)) return error;
  try {
    const { diagnostics = [] } = JSON.parse(error.stdout) as Digest;
    return new EngineError("", describeErrors(diagnostics, tenantName).join("\n") || error.stderr);
  } catch {
    return new EngineError("", error.stderr);
  }
}
