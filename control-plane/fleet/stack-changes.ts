/** What a tenant's row takes over from its stack. */
import { placementOf } from "../../spec/placement";
import type { MonthlyCost } from "../../tenants/cost";
import type { TenantResult } from "../../tenants/types";
import type { StackSpec } from "../jobs/tasks";
import type { Plane } from "../plane";
import { columnsOf } from "./requests";
import type { Changes, TenantRow } from "./rows";

export const OUTSIDE_EDITOR = "the command or plain Pulumi";

/** Makes the stack's spec the one that is wanted. */
export function specChanges(plane: Plane, stack: StackSpec): Changes {
  return {
    ...columnsOf(plane, stack),
    ...(stack.healthySpec && { outline: placementOf(stack.healthySpec) }),
    stack_digest: stack.digest,
  };
}

export function outcomeOf({ status, error }: Pick<TenantResult, "status" | "error">): TenantRow["outcome"] {
  if (status !== "SUSPENDED") return status;
  return error ? "FAILED" : "ACTIVE";
}

/** What is so of a suspension. If someone outside has changed that, it is also what is wanted. */
export function suspensionChanges(row: TenantRow, { suspendedAt }: Pick<TenantResult, "suspendedAt">): Changes {
  const hasChanged = (suspendedAt === undefined) !== (row.suspended_at === null);
  if (!hasChanged) return {};
  return suspendedAt
    ? { suspended_at: new Date(suspendedAt), suspension: row.suspension ?? "operator" }
    : { suspended_at: null, suspension: null };
}

/** A look-up that failed does not take away the price that was known. It is asked for again later. */
export function costAfter({ cost: known }: Pick<TenantRow, "cost">, found: MonthlyCost | undefined): TenantRow["cost"] {
  if (!found) return known;
  const { totals, complete } = found;
  return !complete && known?.totals?.length ? { totals: known.totals, complete } : { totals, complete };
}
