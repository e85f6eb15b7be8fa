import type { Price } from "../../clouds/price";
import type { ServerBasics } from "../../spec/placement";
import type { CommonOptions, Failure, Leftover } from "../types";

/**
 * `up` takes one that is `ready` or `old`. One that is `broken` was left by a run that failed or was killed, and so was
 * one that stays `taken`.
 */
export type SpareState = "building" | "ready" | "old" | "taken" | "broken" | "deleting";

/** The servers of one future tenant. */
export interface Spare {
  /** Also that of its stack and its audit log. */
  name: string;
  /** Null if its build ended before it had ordered anything. */
  pool: string | null;
  state: SpareState;
  /** In ISO 8601. */
  createdAt: string | null;
  servers: (ServerBasics & { address?: string })[];
  /** At the prices that were listed when it was built. `complete` is false if one was not known. */
  monthlyCost: { totals: Price[]; complete: boolean };
}

export interface SpareList {
  /** The oldest first. */
  spares: Spare[];
  /** Of them all. */
  monthlyCost: Spare["monthlyCost"];
}

export interface FillOptions extends CommonOptions {
  /** How many spares the pool is to have, from 0 to 100. */
  count: number;
  /** The pool's name. @default the spec's slug */
  pool?: string;
  /** Where relative paths in the spec start from. @default the working folder */
  folder?: string;
}

export interface DrainOptions extends CommonOptions {
  /** @default every pool */
  pool?: string;
  /** Forgets a spare of which its cloud lists nothing, as after deleting it all in the cloud's console. */
  force?: boolean;
}

/** What a fill or a drain has done, and all the spares that there are after it. */
export interface SparesResult extends SpareList {
  /** By name. */
  built: string[];
  deleted: string[];
  /** The first failure. */
  error: Failure | null;
  /** What could not be deleted. It is still in its spare's stack. */
  leftovers: Leftover[];
  warnings: string[];
}
