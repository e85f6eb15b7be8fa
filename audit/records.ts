/** A place in a chain. */
export interface Head {
  seq: number;
  sig: string;
}

/** What a stack remembers of its audit log: whose key signs it, and a record that it must hold. */
export interface Anchor extends Head {
  keyId: string;
}

export interface SavedHead extends Anchor {
  /** The signature of record 0, which tells one chain of a tenant's from another. */
  first: string;
}

/** What a caller appends. The chain's own fields, if given, are ignored. */
export interface AuditFields {
  kind: string;
  run?: string;
  actor?: string;
  [field: string]: unknown;
}

export interface AuditRecord extends AuditFields, Head {
  v: 1;
  ts: string;
  tenant: string;
  run: string;
  actor: string;
  dry_run?: true;
  prev_sig: string;
}

export type IntentFields = {
  kind: "intent";
  server: string;
  phase: string;
  steps: { step: string; command: string }[];
};

export type CommandFields = {
  kind: "command";
  server: string;
  phase: string;
  step: string;
  command: string;
  exit_code: number;
  changed: boolean;
  duration_ms: number;
  output: string;
  facts?: Record<string, unknown>;
};

export type PhaseFields = {
  kind: "phase";
  server: string;
  phase: string;
  status: "ok" | "failed";
  duration_ms: number;
  error?: string;
};

/** An edit of the spec has replaced secrets, which `replaced` names. */
export const REVOCATION = "revocation";

/** The kinds of the records that the log writes about itself. */
export const TORN_LINE = "torn";
export const CHECKPOINT_LOST = "checkpoint-lost";
/** The first record under a new key. */
export const KEY_CHANGE = "key-change";
/** Record 0 of a chain that `audit restart` began. */
export const RESTART = "restart";
/** Record 0 of a tenant that was built again without the log of its earlier life. */
export const EARLIER_LOG = "earlier-log";
