/*
 * Both servers are in the tenant's one stack for the whole move, and the stack says how far the move is. So a destroy
 * deletes both, a sweep spares both, other runs refuse, and any later call carries on.
 */
import { createdServers } from "../../clouds";
import { pluginsFor } from "../../components/plugins";
import { INTERRUPTED, InputError, messageOf, refuseAny } from "../../core/errors";
import { type SpecRequest, parseRequest } from "../../spec/defaults";
import {
  type ServerMove,
  type StoredMove,
  isCommitted,
  oldLabel,
  unfinishedMove,
  withPlacements,
} from "../../spec/move";
import type { TenantInput } from "../../spec/parse";
import { historyOf } from "../../state/record";
import { ensureRepository, repositoryExists } from "../backup/repository";
import { locateRepository } from "../backup/repository-settings";
import { resticFor } from "../backup/snapshots";
import { PriceList } from "../cost";
import { costChange } from "../preview/cost";
import { Operation } from "../shared/audited-operation";
import { missingTokens, servicesInUse } from "../shared/cloud-inventory";
import {
  type Session,
  confirmLock,
  noSuchTenant,
  refuseIfPulumiRuns,
  refuseIfShared,
  withSession,
  withTenantLock,
} from "../shared/session";
import { CurrentRecords } from "../stack/current-tenant-records";
import type { TenantStack } from "../stack/tenant-stack";
import { TenantStacks } from "../stack/tenant-stacks";
import { statusOf } from "../status";
import type { CommonOptions, Failure, TenantResult } from "../types";
import { refuseUnsettled } from "../up/amend";
import { checkSpec } from "../up/check-spec";
import { abandon } from "./abandon";
import { runFromCommit, settle } from "./after-commit";
import { runToCommit } from "./before-commit";
import { checkMove, movesIn } from "./checks";
import { MoveError, MoveRun } from "./run";
import type { FinishMoveOptions, MoveOptions, MovePlan, MoveResult } from "./types";

export { MOVE_STEPS } from "./types";
export type * from "./types";

const MOST_DRAIN_SECONDS = 7 * 86_400;

interface Opened {
  operation: Operation;
  stack: TenantStack;
}

async function open(session: Session, slug: string): Promise<Opened> {
  const stack = await session.stacks.find(slug);
  if (!stack) throw noSuchTenant(slug);
  const state = await stack.read();
  refuseIfShared(stack, state);
  return { stack, operation: await Operation.open("move", session, slug, state) };
}

/** A move of no server, for a call that finds none under way. */
function newMove(servers: ServerMove[] = [], defaulted: StoredMove["defaulted"] = {}): StoredMove {
  return { stage: "building", startedAt: new Date().toISOString(), servers, defaulted };
}

async function requireEngineAndTokens({ session, stack, state, operation: { spec }, move }: MoveRun): Promise<void> {
  const other = withPlacements(
    spec,
    move.servers.map(({ label, from, to }) => ({ label, to: isCommitted(move) ? from : to })),
  );
  refuseAny(missingTokens(servicesInUse(spec, state), session.env));
  await refuseIfPulumiRuns(session, stack);
  await session.backend.requireEngine(pluginsFor({ dns: spec.dns, servers: [...spec.servers, ...other.servers] }));
  session.signal?.throwIfAborted();
}

async function requireRepository({ session, operation: { log }, options, repository }: MoveRun): Promise<void> {
  const restic = resticFor({ ...options, repository, signal: session.signal });
  const wasUsed = async (): Promise<boolean> =>
    (await historyOf(log, session.env, session.database)).repositories.includes(restic.location.address);
  await ensureRepository(restic, wasUsed, session.warn);
}

function failureOf({ session, operation }: MoveRun, error: unknown): Failure {
  if (error instanceof MoveError) return { ...error.failure, message: operation.masked(error.message) };
  return { message: session.signal?.aborted ? INTERRUPTED : operation.masked(messageOf(error)) };
}

async function resultOf(
  run: MoveRun,
  outcome: MoveResult["outcome"],
  error: Failure | null,
  last?: TenantResult,
): Promise<MoveResult> {
  const { session, operation, leftovers } = run;
  const sources = { ...session, stacks: new TenantStacks(session.backend) };
  const status = statusOf(await CurrentRecords.reread(sources, operation.spec.slug));
  const warnings = [...new Set([...status.warnings, ...session.warnings])].map((each) => operation.masked(each));
  const tenant = { ...(last ?? status), audit: status.audit, error, leftovers, warnings };
  return { outcome, tenant, servers: run.move.servers, ...run.found };
}

/** Runs `work` between the move's two records. Whatever fails after the first is in the result. */
async function recorded(
  run: MoveRun,
  work: () => Promise<{ outcome: MoveResult["outcome"]; error?: Failure; last?: TenantResult }>,
): Promise<MoveResult> {
  await run.operation.record({ event: "started", servers: run.move.servers, force: run.options.force || undefined });
  const { outcome, error, last } = await work().catch(async (cause: unknown): ReturnType<typeof work> => {
    await confirmLock(run.session.lock);
    return { outcome: "unfinished", error: failureOf(run, cause) };
  });
  const ending = { status: error ? "failed" : "ok", outcome, held_ms: run.found.heldMs, error: error?.message };
  await run.operation
    .record({ event: "finished", ...ending })
    .catch((cause: unknown) => run.session.warn(messageOf(cause)));
  return resultOf(run, outcome, error ?? null, last);
}

/** Abandons a move that has failed, unless the stack says that it is committed. Answers whether it did. */
async function rollBack(run: MoveRun): Promise<boolean> {
  const { session } = run;
  await confirmLock(session.lock);
  // An interruption asks for a clean-up, and this is one.
  await run.reload({ ...session, signal: session.lock?.lost });
  // A write that failed may have been stored all the same.
  run.move = run.state.move ?? run.move;
  if (isCommitted(run.move)) return false;
  session.note("Abandoning the move: the tenant stays on its old server, and the new one is deleted.");
  await abandon(run);
  return true;
}

async function carryOn(run: MoveRun): Promise<MoveResult> {
  await requireEngineAndTokens(run);
  if (run.move.stage !== "deleting") await requireRepository(run);
  // As a full path, since a later call may run in another folder.
  const repository = run.repository && locateRepository(run.repository, run.session.env).address;
  return recorded(run, async () => {
    try {
      if (!run.state.move || repository !== run.move.repository) await run.store({ repository });
      if (!isCommitted(run.move)) await runToCommit(run);
    } catch (cause) {
      if (run.options.rollback === false) throw cause;
      const error = failureOf(run, cause);
      const isAbandoned = await rollBack(run).catch((stop: unknown) => {
        run.session.warn(`The move could not be abandoned. ${messageOf(stop)}`);
        return false;
      });
      return { outcome: isAbandoned ? "abandoned" : "unfinished", error };
    }
    return { outcome: "moved", last: await runFromCommit(run) };
  });
}

async function abandonUnderLock(run: MoveRun): Promise<MoveResult> {
  await requireEngineAndTokens(run);
  return recorded(run, () => abandon(run).then(() => ({ outcome: "abandoned" })));
}

/** Ends whatever a move has left to do. Once the stack no longer has the move, that is at most its last `up`. */
async function finish({ operation, stack }: Opened, options: FinishMoveOptions): Promise<MoveResult> {
  const { move: stored, isHealthy } = operation.state;
  const run = new MoveRun(operation, stack, stored ?? newMove(), options);
  if (stored) return stored.stage === "abandoning" ? abandonUnderLock(run) : carryOn(run);
  if (isHealthy) return resultOf(run, "unchanged", null);
  refuseUnsettled(operation, false);
  await requireEngineAndTokens(run);
  return recorded(run, async () => ({ outcome: "unchanged", last: await settle(run) }));
}

function checkOptions({ drainSeconds = 0 }: FinishMoveOptions): void {
  if (drainSeconds >= 0 && drainSeconds <= MOST_DRAIN_SECONDS) return;
  throw InputError.at("drainSeconds", `must be a number from 0 to ${MOST_DRAIN_SECONDS}.`);
}

/**
 * Takes a tenant's servers to the cloud, region, plan and image that its spec now names, with their data, and deletes the
 * old ones. Called again, it carries the same move on. A move that fails resolves, with `tenant.error`.
 * @throws InputError or BusyError, with nothing changed or billed.
 */
export async function moveTenant(input: TenantInput | unknown, options: MoveOptions = {}): Promise<MoveResult> {
  return move(parseRequest(input, { folder: options.folder, env: options.env ?? process.env }), options);
}

/** The same for a spec that is already parsed. */
export async function move(request: SpecRequest, options: MoveOptions): Promise<MoveResult> {
  checkOptions(options);
  const warnings = checkSpec(request, {});
  const { slug } = request.spec;
  return withTenantLock(slug, "move", options, async (session) => {
    warnings.forEach(session.warn);
    let opened = await open(session, slug);
    const moves = movesIn(opened.operation, request);
    if (moves.length === 0) return finish(opened, options);
    if (opened.operation.state.move) {
      // Only one that is being abandoned leaves room for another.
      const earlier = await finish(opened, options);
      if (earlier.outcome !== "abandoned") return earlier;
      opened = await open(session, slug);
    }
    await checkMove(opened.operation, moves, options);
    return carryOn(new MoveRun(opened.operation, opened.stack, newMove(moves, request.defaulted), options));
  });
}

/** Carries on a move that was interrupted or has failed. It needs no spec. */
export async function finishMove(slug: string, options: FinishMoveOptions = {}): Promise<MoveResult> {
  checkOptions(options);
  return withTenantLock(slug, "move", options, async (session) => finish(await open(session, slug), options));
}

/**
 * Returns a tenant to its old servers, with all that was written meanwhile, and deletes the new ones.
 * @throws InputError once the move is committed.
 */
export function abandonMove(slug: string, options: CommonOptions = {}): Promise<MoveResult> {
  return withTenantLock(slug, "move", options, async (session) => {
    const { operation, stack } = await open(session, slug);
    const { move: stored } = operation.state;
    const run = new MoveRun(operation, stack, stored ?? newMove(), options);
    if (!stored) return resultOf(run, "unchanged", null);
    if (!isCommitted(stored)) return abandonUnderLock(run);
    throw InputError.at("--abandon", `${unfinishedMove(slug, stored)} After that, another move can take it back.`);
  });
}

/**
 * What `moveTenant` would do and cost. It takes no lock and changes nothing.
 * @throws InputError for all that `moveTenant` would refuse.
 */
export async function planMove(input: TenantInput | unknown, options: MoveOptions = {}): Promise<MovePlan> {
  return planMoveOf(parseRequest(input, { folder: options.folder, env: options.env ?? process.env }), options);
}

/** The same for a spec that is already parsed. */
export async function planMoveOf(request: SpecRequest, options: MoveOptions): Promise<MovePlan> {
  checkOptions(options);
  checkSpec(request, {});
  const { slug } = request.spec;
  return withSession({ ...options, slug }, async (session) => {
    const { operation } = await open(session, slug);
    const { state, spec } = operation;
    const asked = movesIn(operation, request);
    const underWay = state.move?.stage === "abandoning" ? undefined : state.move;
    const moves = underWay?.servers ?? asked;
    const sizes = asked.length > 0 && !state.move ? await checkMove(operation, asked, options) : undefined;
    const restic = resticFor({ ...options, repository: options.repository ?? underWay?.repository });
    if (moves.length > 0) await repositoryExists(restic);
    const oldServerOf = (label: string): string => (underWay && isCommitted(underWay) ? oldLabel(label) : label);
    return {
      slug,
      servers: moves.map((each) => ({
        ...each,
        oldServerId: state.instance(oldServerOf(each.label))?.id,
        dataBytes: sizes?.get(each.label),
      })),
      isUnderWay: underWay !== undefined,
      cost: await costChange(state, createdServers(withPlacements(spec, moves)), new PriceList(session.env)),
      repository: restic.location.address,
      warnings: session.warnings,
    };
  });
}
