import { HiveforgeError } from "../core/errors";

export type AuditProblem =
  | "no-key"
  | "wrong-key"
  | "wrong-tenant"
  | "missing"
  | "truncated"
  | "altered"
  | "bad-checkpoint"
  | "bad-entry"
  | "unwritable";

/** The log cannot be used as it stands. The message says what to do about it. */
export class AuditError extends HiveforgeError {
  override name = "AuditError";
  readonly code = "audit";

  constructor(
    readonly problem: AuditProblem,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export const BRING_THE_KEY =
  "Bring over the key that the log was made with: set HIVEFORGE_AUDIT_KEY or HIVEFORGE_AUDIT_KEY_FILE, " +
  "or copy audit.key from the hiveforge home of the machine that made it. After `hiveforge audit rekey`, that is the new key.";

export function restartAdvice(slug: string): string {
  return `If it is lost for good, \`hiveforge audit restart ${slug}\` starts a new chain that records the loss.`;
}
