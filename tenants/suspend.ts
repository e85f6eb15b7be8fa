/*
 * The stack says that a tenant is suspended before any server is, and until none is. So no run starts the app of a
 * call that was cut short, and the same call finishes it.
 */
import { Operation } from "./shared/audited-operation";
import { type Session, openTenant, refuseIfPulumiRuns, withTenantLock } from "./shared/session";
import { CurrentRecords } from "./stack/current-tenant-records";
import type { TenantStack } from "./stack/tenant-stack";
import { TenantStacks } from "./stack/tenant-stacks";
import { statusOf } from "./status";
import { ServerWork } from "./suspension/servers";
import { markResumed, settleDeadRun, storeSuspended } from "./suspension/stack";
import type { CommonOptions, TenantResult } from "./types";

async function resultOf(session: Session, slug: string, { failure, probes }: ServerWork): Promise<TenantResult> {
  const sources = { ...session, stacks: new TenantStacks(session.backend) };
  const tenant = statusOf(await CurrentRecords.reread(sources, slug));
  const earlier =
    !failure && tenant.error ? [`Its last run failed, and is still to be mended. ${tenant.error.message}`] : [];
  earlier.forEach(session.warn);
  return {
    ...tenant,
    servers: tenant.servers.map((server) => ({ ...server, probes: probes.get(server.label) ?? [] })),
    error: failure,
    leftovers: [],
    warnings: [...tenant.warnings, ...session.warnings],
  };
}

function changeSuspension(
  name: "suspend" | "resume",
  slug: string,
  options: CommonOptions,
  change: (operation: Operation, stack: TenantStack, work: ServerWork) => Promise<void>,
): Promise<TenantResult> {
  return withTenantLock(slug, name, options, async (session) => {
    const { stack, state } = await openTenant(session, slug);
    const operation = await Operation.open(name, session, slug, state);
    await refuseIfPulumiRuns(session, stack);
    await session.backend.requireEngine();
    session.signal?.throwIfAborted();
    const work = new ServerWork(operation);
    await operation.recorded(
      {},
      () => settleDeadRun(operation).then(() => change(operation, stack, work)),
      () => ({ status: work.failure ? "failed" : "ok", error: work.failure?.message }),
    );
    return resultOf(session, slug, work);
  });
}

/**
 * Stops a tenant's app, and has each of its sites answer 503 with a notice. Its data stays, and only `resumeTenant`
 * starts it again. If a server cannot be suspended it resolves with `error`, and a second call carries on.
 * @throws InputError or BusyError, with nothing changed, and Error if the stack cannot be written.
 */
export function suspendTenant(slug: string, options: CommonOptions = {}): Promise<TenantResult> {
  return changeSuspension("suspend", slug, options, async (operation, stack, work) => {
    if (!operation.state.suspendedAt) await storeSuspended(operation, stack);
    await work.suspend();
  });
}

/**
 * Starts a suspended tenant's app, with the edits that were applied meanwhile, and runs its probes. If that fails it
 * resolves with `error`: `FAILED` if the app is not healthy, and still `SUSPENDED` if a server could not be reached.
 * @throws InputError or BusyError, with nothing changed, and Error if the stack cannot be written.
 */
export function resumeTenant(slug: string, options: CommonOptions = {}): Promise<TenantResult> {
  return changeSuspension("resume", slug, options, async (operation, stack, work) => {
    const { state, session, log } = operation;
    const isLifted = await work.resume();
    // An interruption says nothing of the app's health.
    if (!isLifted || !state.suspendedAt || (work.failure && session.signal?.aborted)) return;
    await stack.edit((editor) => markResumed(editor, operation, work));
    if (!work.failure) return;
    const error = `Its app did not come up healthy at the resume. ${work.failure.message}`;
    await log.append(
      { kind: "run", event: "started" },
      { kind: "run", event: "finished", status: "FAILED", leftovers: [], error },
    );
  });
}
