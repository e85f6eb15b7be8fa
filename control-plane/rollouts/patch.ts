/** What a rollout's patch makes of one tenant. */
import { type Mapping, isMapping, mapValues, pathTo } from "../../core/data";
import { refuseAny } from "../../core/errors";
import { registryObjections } from "../../host/app/registry-replacement";
import { composeObjections } from "../../spec/compose/objections";
import type { SpecRequest } from "../../spec/defaults";
import type { TenantSpec } from "../../spec/types";
import { describeChanges } from "../../tenants/rollout/changes";
import { SUSPENDED, heldReason } from "../../tenants/rollout/outcomes";
import type { RolloutAction } from "../../tenants/rollout/types";
import { sitesOf } from "../../tenants/rollout/watch";
import { type Condition, conditionOf } from "../../tenants/rollout/waves";
import { problemsInApiTerms } from "../fleet/api-terms";
import { checkedSpec, currentRequest, patchedRequest } from "../fleet/edits";
import { type TenantRow, isDue, isManaged } from "../fleet/rows";
import type { Plane } from "../plane";

export const ALREADY_PATCHED = "It has this already.";

/** Why a rollout may not touch a tenant now. Old keys open a suspended tenant's servers too, so a rotation takes it. */
export function reasonToSkip(row: TenantRow, action?: RolloutAction): string | undefined {
  if (row.outcome === "DESTROYED") return "It is destroyed.";
  if (row.teardown || row.action === "destroy" || row.action === "expire") return "It is being destroyed.";
  if (!isManaged(row)) return "It was made outside the control plane, and has not been taken over.";
  if ((row.suspension || row.suspended_at) && action !== "rotate") return SUSPENDED;
  if (isDue(row)) return "It has expired.";
  // A run would order servers for it. One that is being built gets its turn after that.
  if (!row.outline && (row.job_id === null || row.job_state === "retrying")) return "It has never been healthy.";
  return heldReason(row.hold);
}

export function conditionIn(row: TenantRow, spec: TenantSpec, isDown: boolean): Condition {
  const isNew = row.outline === null;
  const hasFailed = !isNew && (row.outcome !== "ACTIVE" || row.job_state === "retrying");
  const hasSite = sitesOf(spec).urls.length > 0 && !row.suspended_at;
  return conditionOf({ isNew, hasFailed, isDown: isDown && !row.suspended_at, hasSite });
}

export function keysOf(patch: Mapping, path = ""): string[] {
  return Object.entries(patch).flatMap(([key, value]) =>
    isMapping(value) ? keysOf(value, pathTo(path, key)) : pathTo(path, key),
  );
}

function valuesAt(spec: unknown, patch: unknown): unknown {
  if (!isMapping(patch)) return spec ?? null;
  const at = (key: string): unknown => (isMapping(spec) && Object.hasOwn(spec, key) ? spec[key] : undefined);
  return Object.entries(patch).map(([key, value]) => valuesAt(at(key), value));
}

/** The patch that gives each of `patch`'s keys the value that it had `before`. */
export function inverseOf(patch: Mapping, before: Mapping): Mapping {
  return mapValues(patch, (value, key) => {
    const old = Object.hasOwn(before, key) ? before[key] : null;
    return isMapping(value) && isMapping(old) ? inverseOf(value, old) : old;
  });
}

/** Of what the patch would overwrite. */
export function overwrittenDigest({ vault }: Plane, spec: TenantSpec, patch: Mapping): string {
  return vault.digest(valuesAt(spec, patch));
}

/** @throws InputError if the tenant would refuse the patch. */
export function applyPatch(plane: Plane, row: TenantRow, patch: Mapping): { request: SpecRequest; changes: string[] } {
  const current = currentRequest(plane, row);
  if (keysOf(patch).length === 0) return { request: current, changes: [] };
  const request = patchedRequest(plane, row, patch);
  const spec = checkedSpec(plane, row, request);
  // These are otherwise found by the run. After a failed run, the stored spec may not be the one on the servers.
  if (row.outline && row.error === null) {
    const objections = [
      ...composeObjections(current.spec, spec),
      ...registryObjections(row.outline, current.spec, spec),
    ];
    refuseAny(problemsInApiTerms(objections));
  }
  return { request, changes: describeChanges(current.spec, JSON.parse(JSON.stringify(spec)) as TenantSpec) };
}
