import { type Proof, writeProof } from "../../audit/proof";
import type { CommonOptions } from "../types";
import { tenantAuditLog } from "./verify";

export interface ProveOptions extends Pick<CommonOptions, "env" | "signal"> {
  /** The folder for `audit.jsonl`, `statement.json`, `statement.sig` and `public.pem`. It is made if it is missing. */
  to: string;
  /** The log of the tenant's dry runs. */
  dryRun?: boolean;
}

/**
 * Verifies a tenant's log, and writes it with a signed statement that an auditor can check without the audit key.
 * @throws AuditError if the log does not verify. Nothing is signed then.
 */
export async function proveAuditLog(slug: string, options: ProveOptions): Promise<Proof> {
  const { to, env = process.env, dryRun, signal } = options;
  return writeProof(tenantAuditLog(slug, { env, dryRun }), to, env, signal);
}
