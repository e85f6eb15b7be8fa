import type { LeftOut } from "../../../host/backup/places";
import type { ServerPlan } from "../../../host/plan";
import type { Login } from "../../../ssh/client";
import type { Operation } from "../../shared/audited-operation";

/** One of the two servers. */
export interface End {
  plan: ServerPlan;
  /** With its host key. The old server reaches the new one at the new one's `host` and `port`. */
  login: Login;
}

/** Both plans have the same role, app and secrets, and the tenant is not suspended. */
export interface Pair {
  operation: Operation;
  from: End;
  to: End;
}

export interface DataSurvey {
  /** What the data and the app's images take on disk. */
  bytes: number;
  files: number;
  /** As `uname -m` prints it. */
  architecture: string;
  /** Data that a move does not carry, and that would be lost with the old server. */
  leftOut: LeftOut[];
}

export interface Copied {
  /** Of the last pass, which is about as long as visitors will wait for the data. */
  seconds: number;
  passes: number;
}

export interface Switched {
  /** For how long requests were held. */
  heldSeconds: number;
}

/** Whose app takes the writes. While it is `switching`, the old server is settling that by itself. */
export type Serving = "old" | "switching" | "new";
