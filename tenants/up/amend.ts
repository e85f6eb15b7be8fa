import { isDeepStrictEqual } from "node:util";
import { COMMAND_TYPE } from "../../components/resource-names";
import { InputError, messageOf } from "../../core/errors";
import type { TenantStack } from "../../engine/stack";
import type { TenantSpec, VpnPeer } from "../../spec/types";
import { auditSummary } from "../audit/verify";
import { describeRun } from "../shared/describe-tenant";
import { Operation } from "../shared/operation";
import { type Session, openTenant, refuseIfShared } from "../shared/session";
import type { StoredResource } from "../stack/state";
import { givenSpec } from "../stack/vpn-peers";
import type { TenantResult } from "../types";
import { converge } from ".";
import { preflight } from "./preflight";
import { findVanished } from "./reconcile";

/** A change to what a stack keeps besides the spec, such as a generated secret. */
export interface Amendment {
  /** For the audit log. */
  details: Record<string, unknown>;
  /** In place of the peers that the stored spec lists. */
  peers?: VpnPeer[];
  /** Called once nothing speaks against the change. If it throws, nothing is changed. */
  prepare?(): void;
  change(resources: StoredResource[]): void;
}

/**
 * An amendment applies the stored spec again. Were that an edit which has never worked, it might now go through and
 * delete a server that the edit dropped.
 */
export function refuseUnsettled({ spec, state: { healthySpec } }: Operation, mayBeNew: boolean): void {
  if (healthySpec ? isDeepStrictEqual({ ...spec, vpn: null }, { ...healthySpec, vpn: null }) : mayBeNew) return;
  const fix = healthySpec ? "with that edit mended or taken back" : "until it does";
  const message = `The last \`up\` of ${spec.slug} did not finish. Run \`hiveforge up\` ${fix}, then try again.`;
  throw InputError.at("tenant", message);
}

/**
 * A caller that goes on to change the tenant holds its lock.
 * @param options `mayBeNew` accepts a tenant that has never been healthy.
 */
export async function openForAmending(
  name: string,
  session: Session,
  slug: string,
  { mayBeNew = false } = {},
): Promise<{ operation: Operation; stack: TenantStack }> {
  const { stack, state } = await openTenant(session, slug);
  refuseIfShared(stack, state);
  const operation = await Operation.open(name, session, slug, state);
  refuseUnsettled(operation, mayBeNew);
  return { operation, stack };
}

/** The spec to apply again. It refuses now what that run would refuse only after the change. */
export async function specToReapply(
  { session, state, spec: stored }: Operation,
  peers?: VpnPeer[],
): Promise<TenantSpec> {
  const spec = peers ? { ...stored, vpn: { peers } } : givenSpec(stored, state);
  await preflight(spec, state, { allowReplace: [], rename: false }, session.env, session.signal);
  await findVanished(session, spec, state, []);
  return spec;
}

/** Writes a change in one step. Until the probes have passed again, the tenant does not count as healthy. */
export function storeChange(stack: Pick<TenantStack, "edit">, change: Amendment["change"]): Promise<void> {
  return stack.edit(({ resources = [] }) => {
    change(resources);
    for (const resource of resources) {
      if (resource.type === COMMAND_TYPE && resource.urn.endsWith("-healthcheck")) resource.pendingReplacement = true;
    }
  });
}

/**
 * Writes the change into the stack in one step, then brings the servers in line. From that step on it resolves,
 * whatever fails, and any later `up` finishes the work.
 */
export async function amend(operation: Operation, stack: TenantStack, amendment: Amendment): Promise<TenantResult> {
  const { session, state, log } = operation;
  const { details, peers, change } = amendment;
  const spec = await specToReapply(operation, peers);
  session.signal?.throwIfAborted();
  await operation.record({ event: "started", ...details });
  amendment.prepare?.();
  await storeChange(stack, change);

  const result = await converge(session, spec, {}, stack).catch(async (error: unknown): Promise<TenantResult> => ({
    status: "FAILED",
    ...describeRun(spec, state),
    error: { message: messageOf(error) },
    leftovers: [],
    warnings: session.warnings,
    audit: await auditSummary(log).catch(() => ({ path: log.path, ok: false, records: 0, verdict: "unreadable" })),
  }));
  await operation.record({ event: "finished", ...details, status: result.error ? "failed" : "ok" }).then(
    () => result.audit.records++,
    (error: unknown) => result.warnings.push(messageOf(error)),
  );
  return result;
}
