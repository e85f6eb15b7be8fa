import { storeOf, tenantsWithLogs } from "../audit/locate";
import { unverifiedLog } from "../audit/summary";
import { messageOf, throwIfAborted } from "../core/errors";
import type { Environment } from "../core/home";
import { describeHolder } from "../engine/stack-locks";
import { fullNameOf, partsOf } from "../engine/storage/storage";
import { unfinishedMove } from "../spec/move";
import { BAKE_LOG, SWEEP_LOG } from "../spec/slug";
import { isSpareName } from "../spec/spare";
import { type History, type RunEvent, failureOfLastRun } from "../state/history";
import type { StackSummary, TenantRecord } from "../state/record";
import { describeRunHolder, requireSlug, runHolders } from "../state/tenant-lock";
import { withDomainStates } from "./domains";
import { describeTenant, withSuspension } from "./shared/describe-tenant";
import { type Session, withSession } from "./shared/session";
import { type CurrentRecord, CurrentRecords, historyIn } from "./stack/current-tenant-records";
import { isWhole } from "./stack/summary";
import { TenantStacks } from "./stack/tenant-stacks";
import type { CommonOptions, Failure, Status, TenantResult } from "./types";

const ELSEWHERE =
  "Its audit log does not say that it was destroyed, but this backend has no stack for it, so its servers may still " +
  "be running. Check that PULUMI_BACKEND_URL is the one that it was built with.";
const UNVERIFIED =
  "It has no stack, and how it ended is not known, since its audit log does not verify. `hiveforge audit verify` says why.";
const ENCRYPTED =
  "Its expiry or some of its steps are not shown: they are only in its stack, which the passphrase here does not open.";

/** The stack says whether a tenant is healthy. Only the log knows how its last run ended, or that it is gone. */
function statusAtRest(stack: StackSummary | undefined, last: RunEvent | undefined): Status {
  if (stack?.isHealthy) return last?.kind === "run" && last.status === "FAILED" ? "FAILED" : "ACTIVE";
  if (last?.status === "ROLLED_BACK") return "ROLLED_BACK";
  if (stack) return "FAILED";
  return last?.status === "DESTROYED" ? "DESTROYED" : "PENDING";
}

function warningsOf(record: CurrentRecord, status: Status): string[] {
  const [history, { ok, verdict }] = [historyIn(record), record.audit.summary];
  if (record.stack) return isWhole(record.stack, history) ? [] : [ENCRYPTED];
  if (status !== "PENDING") return [];
  if (history.lastEvent) return [ELSEWHERE];
  return ok || verdict === "missing" ? [] : [UNVERIFIED];
}

function unfinishedFailure({ unfinished }: History): Failure | null {
  if (!unfinished) return null;
  const { operation, error } = unfinished;
  return { message: [`The last ${operation} did not finish. Run it again.`, error].filter(Boolean).join(" ") };
}

/** @param owner Who is running the tenant now, if anyone is. */
export function statusOf(record: CurrentRecord, owner?: string): TenantResult {
  const [{ slug, stack }, history] = [record, historyIn(record)];
  const last = history.lastEvent;
  const status = owner ? "RUNNING" : statusAtRest(stack, last);
  const hasFailed = status === "FAILED" || status === "ROLLED_BACK";
  const message = last?.error ?? "The last run did not finish.";
  const moving = stack?.move && { message: unfinishedMove(slug, stack.move) };
  const failure = moving || (last?.kind === "run" && failureOfLastRun(history)) || { message };
  const unfinished = stack?.suspendedAt && !owner ? unfinishedFailure(history) : null;
  return withSuspension({
    status,
    slug,
    url: null,
    servers: [],
    ...(stack && describeTenant(stack, history)),
    stack: stack && partsOf(stack.stackName).stack,
    ...(stack?.move && { move: stack.move }),
    owner,
    error: hasFailed ? { ...failure, ...(last?.retryAt && { retryAt: last.retryAt }) } : unfinished,
    leftovers: hasFailed ? (last?.leftovers ?? []) : [],
    warnings: owner ? [] : warningsOf(record, status),
    audit: record.audit.summary,
  });
}

/**
 * Tells who is running a tenant, be it the library or plain Pulumi.
 * @param stackName Where only the tenant of this stack will be asked about.
 */
async function owners(
  { env, database, backend }: Session,
  stackName?: string,
): Promise<(record: TenantRecord) => string | undefined> {
  const [runs, engines] = [await runHolders(env, database), await backend.plainHolders(stackName)];
  return ({ slug, stack }) => {
    const [run, engine] = [runs.get(slug), stack && engines.get(stack.stackName)];
    return run ? describeRunHolder(run) : engine && describeHolder(engine);
  };
}

/**
 * Reads a tenant's stack and verifies its audit log. It asks no cloud, and a server only about the customer's domains.
 * An unknown tenant is `PENDING`.
 */
export function tenantStatus(slug: string, options: CommonOptions = {}): Promise<TenantResult> {
  return withSession({ ...options, slug }, async (session) => {
    // Asked before the stacks are listed, since a run that ends in between must not look like one that died.
    const usual = fullNameOf(requireSlug(slug));
    let [ownerOf, stacks] = [await owners(session, usual), session.stacks];
    const { name = usual } = (await stacks.holderOf(slug)) ?? {};
    if (name !== usual) [ownerOf, stacks] = [await owners(session, name), new TenantStacks(session.backend)];
    const record = await CurrentRecords.reread({ ...session, stacks }, slug);
    return withDomainStates(statusOf(record, ownerOf(record)));
  });
}

function unreadable(slug: string, env: Environment, error: unknown): TenantResult {
  const message = messageOf(error);
  const audit = unverifiedLog(storeOf(slug, env).name, "unverified", message);
  return { status: "FAILED", slug, url: null, servers: [], error: { message }, leftovers: [], warnings: [], audit };
}

export interface StampedTenant {
  result: TenantResult;
  /** Changes whenever its stack or its status does. Absent for a tenant that cannot be read. */
  stamp?: string;
}

/**
 * Every tenant that has a stack or an audit log, by slug, from their records. One that cannot be read is `FAILED`,
 * with the cause.
 */
export async function listTenants(options: CommonOptions = {}): Promise<TenantResult[]> {
  return Promise.all((await listStamped(options)).map(({ result }) => withDomainStates(result)));
}

/** @param only The slug of the one tenant to list. */
export function listStamped(options: CommonOptions, only?: string): Promise<StampedTenant[]> {
  // One tenant's log, named for a single run, says nothing of the others.
  const env = { ...(options.env ?? process.env), HIVEFORGE_AUDIT_LOG: undefined };
  return withSession({ ...options, env }, async (session) => {
    const ownerOf = await owners(session);
    const found = new Set([...(await session.stacks.slugs()), ...(await tenantsWithLogs(env, session.database))]);
    const slugs = [...found]
      .filter((slug) => slug !== SWEEP_LOG && slug !== BAKE_LOG && !isSpareName(slug) && slug === (only ?? slug))
      .sort();
    const records = await CurrentRecords.open(session, slugs);
    const [tenants, errors]: [StampedTenant[], unknown[]] = [[], []];
    for (const slug of slugs) {
      throwIfAborted(session.signal);
      try {
        const record = await records.of(slug);
        const result = statusOf(record, ownerOf(record));
        tenants.push({ result, stamp: `${result.status} ${record.stack?.stamp ?? ""}` });
      } catch (error) {
        errors.push(error);
        tenants.push({ result: unreadable(slug, env, error) });
      }
    }
    throwIfAborted(session.signal);
    // A cause that all share, such as a missing engine, is the caller's to mend and no finding about a tenant.
    if (errors.length > 0 && errors.length === tenants.length) throw errors[0];
    return tenants;
  });
}
