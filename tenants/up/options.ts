import type { TenantSpec } from "../../spec/types";

export interface UpOptions {
  /** Whether a failure is rolled back. @default true */
  rollback?: boolean;
  /**
   * Rolls nothing back after a failure that has a `retryAt`. The next run then keeps the servers, and the certificates
   * that they already have, where building them anew would spend more of the limit. They are billed meanwhile.
   * @default false
   */
  keepIfRateLimited?: boolean;
  /** The labels of the servers that this run may replace, destroying their disks. */
  allowReplace?: readonly string[];
  /** Lets the tenant that holds the slug take a new name or base domain. */
  rename?: boolean;
  /** Lets the spec undo what was edited through a control plane's API since a file was last applied. */
  overwrite?: boolean;
  /** Whether a new tenant takes a spare that fits it. @default true */
  spare?: boolean;
  /** Runs every phase again, to put right what has drifted. */
  repair?: boolean;
  /** The operator's private key as text, or the public half of one in the agent. The run proves that it logs in to each created server. */
  operatorKey?: string;
  /**
   * Whether a new or changed `expiresAt` in the past is refused. A caller that checked it when it took the order, and
   * may run it much later, turns this off.
   * @default true
   */
  checkExpiry?: boolean;
  /** Given the spec that the tenant has, if it exists, once its lock is held. If this throws, nothing is changed. */
  precondition?(stored: TenantSpec | undefined): void;
}
