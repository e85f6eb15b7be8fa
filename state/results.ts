import type { StepResult } from "../host/report";

export interface PhaseResult {
  name: string;
  /** `unchanged` did not need to run, and its steps are those of the last time that it did. */
  status: "ok" | "failed" | "unchanged" | "pending";
  durationMs: number;
  steps: StepResult[];
}

export interface Failure {
  message: string;
  server?: string;
  phase?: string;
  step?: string;
  /** The failing step's command and the end of its output, both redacted. */
  command?: string;
  output?: string;
  /** Only where a cloud's or a CA's rate limit was the cause: when to try again, in ISO 8601. */
  retryAt?: string;
}

/** Something that should have been deleted and was not. */
export interface Leftover {
  cloud: string;
  kind: string;
  id: string;
  label: string;
}
