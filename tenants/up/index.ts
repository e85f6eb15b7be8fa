import { type Session, withTenantLock } from "../shared/session";
import { takeSpare } from "../spares/take";
import type { CommonOptions, TenantResult } from "../types";
import { apply } from "./apply";
import { type UpRequest, checkAgainstTenant, checkSpec } from "./check-spec";
import type { UpOptions } from "./options";
import { recordEnd, recordStart } from "./start-and-end";
import { undo } from "./undo";
import { verify } from "./verify";

/** Creates a tenant, or makes it match its spec. A run that fails resolves. What is refused is thrown, with nothing changed. */
export async function up(request: UpRequest, options: CommonOptions & UpOptions): Promise<TenantResult> {
  const warnings = checkSpec(request, options);
  return withTenantLock(request.spec.slug, "up", options, (session) => {
    warnings.forEach(session.warn);
    return upUnderLock(session, request, options);
  });
}

/** The rest of `up`. A rotation, a VPN change and a restore end here too, under their own lock. */
export async function upUnderLock(session: Session, request: UpRequest, options: UpOptions): Promise<TenantResult> {
  const plan = await checkAgainstTenant(session, request, options);
  const run = await recordStart(session, plan);
  const endCatchUp = await takeSpare(run);
  const failure = (await apply(run).finally(endCatchUp)) ?? (await verify(run));
  const ending = failure && (await undo(run, failure));
  return recordEnd(run, ending);
}
