/* A tenant's file knows nothing of what was edited through the API, and must not undo that unnoticed. */
import type { Problem } from "../../core/errors";
import type { TenantSpec } from "../../spec/types";
import { TenantRecords, historyOf } from "../../state/record";
import { tenantAuditLog } from "../audit/verify";
import { changedKeys } from "../rollout/changes";
import type { Session } from "../shared/session";
import type { TenantState } from "../stack/state";
import { givenSpec } from "../stack/vpn-peers";

/** Where a whole spec came from. One that was made from the stored spec, as by flags or a rotation, has none. */
export type SpecSource = "file" | "api";

export function editedKeys(before: TenantState, spec: TenantSpec): string[] {
  return before.spec ? changedKeys(givenSpec(before.spec, before), spec) : [];
}

const contains = (outer: string, inner: string): boolean =>
  inner === outer || inner.startsWith(`${outer}.`) || inner.startsWith(`${outer}[`);

/** What `spec` would undo. The audit log tells, so without its key nothing is found. */
export async function undoneApiEdits(session: Session, before: TenantState, spec: TenantSpec): Promise<Problem[]> {
  const { env, database } = session;
  const changed = editedKeys(before, spec);
  if (changed.length === 0 || !new TenantRecords(env, database).hasKey) return [];
  const { apiEdits = [] } = await historyOf(tenantAuditLog(spec.slug, { env }), env, database);
  return apiEdits
    .filter(({ key }) => changed.some((each) => contains(each, key) || contains(key, each)))
    .map(({ key, actor, at }) => ({
      path: key,
      message:
        `was changed through the API by ${actor} at ${at}, and this spec has another value. ` +
        "Copy that edit into it, or run `up` with --overwrite to undo the edit.",
    }));
}
