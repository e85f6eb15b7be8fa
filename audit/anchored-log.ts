import type { Environment } from "../core/home";
import { type TenantLogOptions, openTenantLog } from "./locate";
import type { AuditLog, Head } from "./log";
import type { Anchor } from "./records";

export function anchorAt(log: AuditLog, { seq, sig }: Head): Anchor {
  return { keyId: log.keyId, seq, sig };
}

/** Opens a tenant's log, and refuses one that is not the chain which its stack knows, now and at each append. */
export async function openAnchoredLog(
  slug: string,
  anchor: Anchor | undefined,
  env: Environment,
  options: TenantLogOptions = {},
): Promise<AuditLog> {
  const log = openTenantLog(slug, env, { createKey: anchor === undefined, ...options, anchor: async () => anchor });
  await log.requireAnchor();
  return log;
}
