/** What a worker and a job's process say to each other. */
import type { ErrorCode, Problem } from "../../core/errors";
import type { Defaulted, Placed } from "../../spec/defaults";
import type { TenantSpec } from "../../spec/types";
import type { MonthlyCost } from "../../tenants/cost";
import type { Progress, TenantResult } from "../../tenants/types";
import type { RunOptions } from "../fleet/rows";

export interface Task {
  /** `look` reads what the library has under the slug. */
  kind: "look" | "up" | "backup" | "destroy";
  spec: TenantSpec;
  defaulted?: Defaulted;
  options: RunOptions;
  /** For `backup`: an earlier try at the teardown may have deleted something. */
  isResumed?: boolean;
  /** For `destroy`: nobody asked for it, and it is only to delete what a rollback left. */
  isRollback?: boolean;
  /** Makes it a dry run. */
  failOn?: readonly (string | RegExp)[];
}

export interface Thrown {
  /** Absent for an error that the library did not foresee. */
  code?: ErrorCode;
  message: string;
  problems?: Problem[];
  retryAt?: string;
}

/** `built` says what a healthy run made of the keys that the spec left out. */
export type Answer =
  | { result?: Omit<TenantResult, "audit">; cost?: MonthlyCost; built?: Placed[]; thrown?: undefined }
  | { result?: undefined; cost?: undefined; built?: undefined; thrown: Thrown };

export type ToJob = { task: Task } | { abort: true };
export type FromJob = { event: Progress } | { answer: Answer };

/** Does one task at a time. */
export interface Runner {
  /** It never rejects. */
  run(task: Task, onProgress: (event: Progress) => void): Promise<Answer>;
  /** Stops the task in good order, with its rollback. */
  abort(): void;
  /** Stops it as a power cut would, for another worker to carry on. */
  kill(): void;
}
