import type { PhaseName } from "../../host/phases";
import type { CloudName } from "../../spec/types";
import type { RequestName } from "./requests";

export const SIGNALS = ["sigint-command", "sigkill-command", "sigint-engine", "sigkill-engine"] as const;
export const API_FAULTS = ["api-429", "api-500", "lost-reply"] as const;
export const LOCAL_DISKS = ["full-local-disk", "full-audit-disk", "full-state-disk"] as const;
const SERVER_FAULTS = ["cut-ssh", "apt-lock", "full-server-disk", "reboot"] as const;
const OUTSIDE_FAULTS = ["acme-429", "acme-500", "slow-dns", "cut-database"] as const;
export const FAULTS = [...SIGNALS, ...API_FAULTS, ...LOCAL_DISKS, ...SERVER_FAULTS, ...OUTSIDE_FAULTS] as const;

/** A release has staged its files, installed them, begun to hold the requests, and made its container. */
export const RELEASE_STEPS = ["staged", "installed", "holding", "replaced"] as const;

export type FaultName = (typeof FAULTS)[number];
export type ApiFault = (typeof API_FAULTS)[number];
export type ServerFault = (typeof SERVER_FAULTS)[number];

/** What an `up` of a live tenant is asked to do. The last two are repairs, after a package or the certificates went. */
export type Edit = "open-port" | "resize" | "replace" | "move-sshd" | "new-env" | "repair" | "reinstall" | "recertify";
export type Operation = "create" | "destroy" | "rekey" | "move" | "abandoned-move" | "fill" | "take" | Edit;

/** What a guest is seen doing, for a moment that is narrower than a phase. */
export type Activity = "dpkg" | "sshd-move" | (typeof RELEASE_STEPS)[number];

export type Moment =
  /** Before the command starts. */
  | { at: "outset" }
  /** Once the engine holds the stack's lock. */
  | { at: "engine" }
  | { at: "request"; request: RequestName }
  | { at: "within"; phase: PhaseName | "handover" | "catch-up"; activity?: Activity }
  /** Once the audit log says that the phase has passed. */
  | { at: "after"; phase: PhaseName }
  /** Once the command has printed `text`, with which it begins the step. */
  | { at: "step"; step: string; text: string };

export interface Scenario {
  onGuest: boolean;
  /** The stack and the log are in PostgreSQL, and not in files. */
  inDatabase?: boolean;
  operation: Operation;
  fault: FaultName;
  moment: Moment;
  /** Left to the seed where it is absent. */
  cloud?: CloudName;
}

export interface Case extends Scenario {
  /** The same for every seed. */
  id: string;
  /** Cases of one chain follow each other on one tenant. */
  chain: string;
  cloud: CloudName;
  role: "vpn" | "all-in-one";
  rollback: boolean;
  /** The one command that has to converge. `undo` is an `up` with the edit taken back. */
  recovery: "up" | "undo" | "destroy" | "rekey" | "move" | "abandon";
}

export interface CaseResult {
  id: string;
  seed: number;
  onGuest: boolean;
  outcome: "passed" | "failed" | "not-struck";
  /** What the judge found. */
  problems: string[];
  /** The exit codes of the run that met the fault, and of the one after it. */
  exits: number[];
  seconds: number;
}
