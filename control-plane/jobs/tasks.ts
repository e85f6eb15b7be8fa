/** What a worker and a job's process say to each other. */
import type { ErrorCode, Problem } from "../../core/errors";
import type { Defaulted, SpecRequest } from "../../spec/defaults";
import type { TenantSpec } from "../../spec/types";
import type { MonthlyCost } from "../../tenants/cost";
import type { SpareList } from "../../tenants/spares/types";
import type { Progress, TenantResult } from "../../tenants/types";
import type { RunOptions } from "../fleet/rows";

/** A worker that has been silent for this long is dead. If it is not, the tenant's lock still keeps two runs apart. */
export const SILENT_SECONDS = 10;
/** How often a worker looks for work. With a database of its own it is told of all that does not wait for a time. */
export const pollMs = (isShared: boolean): number => (isShared ? 250 : 2_000);
/** How many workers may die under a job before it has to wait, and under an operation before it fails. */
export const MAX_DEATHS = 5;

export interface Task {
  /** `look` reads what the library has under the slug. */
  kind:
    | "look"
    | "up"
    | "backup"
    | "destroy"
    | "reboot"
    | "suspend"
    | "resume"
    | "rollback-release"
    | "move"
    | "abandon-move"
    | "operation";
  spec: TenantSpec;
  defaulted?: Defaulted;
  options: RunOptions;
  actor?: string | null;
  /** The key of a stack's `digest`. */
  key: string;
  /** For `up`: the digest that the stack must still have. */
  expected?: string | null;
  operation?: { kind: string; input: unknown };
  /** For `backup`: an earlier try at the teardown may have deleted something. */
  isResumed?: boolean;
  /** For `destroy`: nobody asked for it, and it is only to delete what a rollback left. */
  isRollback?: boolean;
  /** Makes it a dry run. */
  failOn?: readonly (string | RegExp)[];
}

/** Work for no one tenant's row. The answer's `value` is a `Listing`, a `Reading`, or the spares after any fill. */
export type Query =
  | { kind: "list"; only?: string }
  | { kind: "read"; slug: string; key: string }
  | { kind: "spares"; fill?: { pool: string; count: number; spec: TenantSpec } };

export interface Listing {
  tenants: { slug: string; stamp: string; hasStack: boolean }[];
  /** Not in the listing of one tenant. */
  spares?: SpareList;
  tookMs: number;
}

/** The spec that a stack was last given. */
export interface StackSpec extends SpecRequest {
  healthySpec?: TenantSpec;
  isShared: boolean;
  digest: string;
}

export interface Reading {
  result: Omit<TenantResult, "audit">;
  stack?: StackSpec;
  cost?: MonthlyCost;
}

export interface Thrown {
  /** Absent for an error that the library did not foresee. */
  code?: ErrorCode;
  message: string;
  problems?: Problem[];
  retryAt?: string;
}

/** Whether another run has the tenant. */
export const isBlocked = (thrown: Thrown | undefined): boolean =>
  thrown?.code === "busy" || thrown?.code === "lock-lost";

export interface Answer extends Partial<Reading> {
  /** An operation's or a query's. */
  value?: unknown;
  /** The stack had another spec than `expected`, and nothing was changed. The rest is a reading of that stack. */
  isOutdated?: boolean;
  /** With this there is nothing else. */
  thrown?: Thrown;
}

export type ToJob = { task: Task | Query } | { abort: true };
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
