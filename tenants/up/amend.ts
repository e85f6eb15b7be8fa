import { isDeepStrictEqual } from "node:util";
import { auditSummary } from "../../audit/summary";
import { InputError, messageOf } from "../../core/errors";
import type { CheckpointEditor } from "../../engine/checkpoint-editor";
import type { TenantSpec, VpnPeer } from "../../spec/types";
import { emptyHistory } from "../../state/history";
import { Operation } from "../shared/audited-operation";
import { describeRun, withSuspension } from "../shared/describe-tenant";
import { type Session, openTenant, refuseIfShared } from "../shared/session";
import { markForRerun } from "../stack/edits";
import type { TenantState } from "../stack/state";
import type { TenantStack } from "../stack/tenant-stack";
import { givenSpec } from "../stack/vpn-peers";
import type { TenantResult } from "../types";
import { upUnderLock } from ".";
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
  change(editor: CheckpointEditor): void;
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

/** The spec to apply again. It is checked now, so that nothing is refused once the stack has been changed. */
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
export function storeChange(stack: TenantStack, state: TenantState, change: Amendment["change"]): Promise<void> {
  return stack.edit((editor) => {
    change(editor);
    markForRerun(editor, state, ["healthcheck"]);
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
  await session.backend.requireEngine();
  session.signal?.throwIfAborted();
  await operation.record({ event: "started", ...details });
  amendment.prepare?.();
  await storeChange(stack, state, change);

  const result = await upUnderLock(session, { spec }, {}).catch(async (error: unknown): Promise<TenantResult> => ({
    status: "FAILED",
    ...describeRun(spec, state, emptyHistory()),
    error: { message: messageOf(error) },
    leftovers: [],
    warnings: session.warnings,
    audit: await auditSummary(log).catch(() => ({ path: log.path, ok: false, records: 0, verdict: "unreadable" })),
  }));
  await operation.record({ event: "finished", ...details, status: result.error ? "failed" : "ok" }).then(
    () => result.audit.records++,
    (error: unknown) => result.warnings.push(messageOf(error)),
  );
  return withSuspension(result);
}
