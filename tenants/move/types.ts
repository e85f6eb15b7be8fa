import type { Move, MoveStage, ServerMove } from "../../spec/move";
import type { BackupSummary, RepositoryOptions } from "../backup/types";
import type { CostChange } from "../preview/types";
import type { TenantResult } from "../types";

export type { Move, MoveStage, ServerMove };

/** A move's steps, in order. Each is a phase of the progress, and has a record in the audit log as it starts. */
export const MOVE_STEPS = [
  "build",
  "seed",
  "copy",
  "switch",
  "commit",
  "point-dns",
  "drain",
  "prove",
  "back-up",
  "delete",
  "settle",
] as const;
export type MoveStep = (typeof MOVE_STEPS)[number];

export interface FinishMoveOptions extends RepositoryOptions {
  /** How long the old server forwards once the name servers give the new address. @default the records' TTL */
  drainSeconds?: number;
  /** Deletes the old server even though a name or a proxy may still point at it, or the new one fails its probes or can be backed up only in part. */
  force?: boolean;
  /** Moves even though the server has data that a move does not carry, which is lost with the old server. */
  partial?: boolean;
  /** Whether a move that fails before its commit is abandoned, which deletes the new server. @default true */
  rollback?: boolean;
}

export interface MoveOptions extends FinishMoveOptions {
  /** Where relative paths in the spec start from. @default the working folder */
  folder?: string;
}

export interface MovePlan {
  slug: string;
  /** None if every server is where the spec has it. */
  servers: (ServerMove & { oldServerId?: string; dataBytes?: number })[];
  /** Whether this move has begun already. */
  isUnderWay: boolean;
  /** Until the old servers are deleted, the new ones are billed beside them. */
  cost: CostChange;
  /** Where the backup goes. */
  repository: string;
  warnings: string[];
}

export interface MoveResult {
  /**
   * `abandoned`: the tenant is on its old servers, and the new ones are deleted. `unfinished`: `finishMove` carries on.
   * `unchanged`: there was nothing to move.
   */
  outcome: "moved" | "abandoned" | "unfinished" | "unchanged";
  /** Its `error` says why a move did not end as it was asked to, and its `move` how far an unfinished one is. */
  tenant: TenantResult;
  servers: ServerMove[];
  /** The step that failed. */
  failedStep?: MoveStep;
  /** For how long requests were held, if this call made the switch. */
  heldMs?: number;
  /** The backup that this call made before it deleted the old servers. */
  backup?: BackupSummary;
}
