import type { SpareList } from "../spares/types";
import type { CommonOptions, Leftover } from "../types";

export interface SweepOptions extends CommonOptions {
  /** Deletes the orphans. Without it they are only reported. */
  delete?: boolean;
  /** Counts as an orphan what has the tag under a name that hiveforge never gives, such as a clone of a server. */
  copies?: boolean;
  /** Counts as an orphan what this backend cannot account for. From a restored backup, that is every newer tenant. */
  unknown?: boolean;
}

/** Something that carries this installation's tag and is in no stack. */
export interface Orphan extends Leftover {
  /** The id of the tenant that it was made for. */
  tenantId?: string;
  /** That tenant, if it still has a stack. */
  slug?: string;
}

export interface SweepResult {
  /** The ids in this installation's tags. None if no tenant was ever made in this backend. */
  installations: string[];
  orphans: Orphan[];
  /** In no stack either, but not to be deleted now. */
  spared: (Orphan & { reason: string })[];
  /** They are in stacks of their own, so they are no orphans. `drainSpares` deletes them. */
  spares: SpareList;
  /** The orphans that their cloud no longer lists. */
  deleted: Orphan[];
  /** The orphans that should have been deleted, and were not or could not be seen to be. */
  leftovers: (Orphan & { reason: string })[];
  /** The clouds that have a token and could not be listed. */
  unreachable: { cloud: string; reason: string }[];
  warnings: string[];
}
