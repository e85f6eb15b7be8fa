import { openTenantLog } from "../../audit/locate";
import type { AuditLog } from "../../audit/log";
import { BAKE_LOG } from "../../spec/slug";
import { settleKeys } from "../shared/database-keys";
import type { Session } from "../shared/session";

/** An image is no one tenant's, so all bakes share a log. */
export async function openBakeLog({ env, database }: Session): Promise<AuditLog> {
  if (database) await settleKeys(database, env);
  return openTenantLog(BAKE_LOG, { ...env, HIVEFORGE_AUDIT_LOG: undefined }, { database });
}

export async function recordEvent(log: AuditLog, event: string, details: object): Promise<void> {
  await log.append({ ...details, kind: "operation", operation: "bake", event });
}
