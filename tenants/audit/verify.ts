import { tenantAuditLog as openLog } from "../../audit/locate";
import type { AuditLog } from "../../audit/log";
import type { Anchor } from "../../audit/records";
import type { Environment } from "../../core/home";
import { hasNoStacks } from "../../engine/settings";

/** The head in a tenant's stack, if the backend has one. */
export async function stackAnchor(slug: string, env: Environment): Promise<Anchor | undefined> {
  if (hasNoStacks(env)) return undefined;
  // Loaded on demand: a machine that only verifies copies of logs can do without all that knows stacks.
  const { withSession } = await import("../shared/session.js");
  return (await withSession({ env }, ({ stacks }) => stacks.state(slug, { withSecrets: false })))?.anchor;
}

/**
 * A tenant's log, or that of its dry runs, wherever it is kept. Each append and each verdict reads the tenant's stack
 * and holds the log against it. @throws AuditError ("no-key") if there is no key.
 */
export function tenantAuditLog(slug: string, options: { env?: Environment; dryRun?: boolean } = {}): AuditLog {
  const { env = process.env, dryRun } = options;
  const anchor = dryRun ? undefined : () => stackAnchor(slug, env);
  return openLog(slug, { env, dryRun, anchor });
}
