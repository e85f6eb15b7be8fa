/** What becomes of a tenant when its job ends. */
import { keepDefaults } from "../../spec/defaults";
import { placementOf } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import { inApiTerms } from "../fleet/api-terms";
import { GONE, REBUILT, TAKEN } from "../fleet/requests";
import { type Changes, type TenantRow, editBy, isDue } from "../fleet/rows";
import { OUTSIDE_EDITOR, costAfter, outcomeOf, specChanges, suspensionChanges } from "../fleet/stack-changes";
import type { Moved } from "../moves/perform";
import type { Plane } from "../plane";
import type { Ending } from "./run";
import { type Answer, type Thrown, isBlocked } from "./tasks";

/**
 * How often an `up` is tried when it breaks off or cannot reach a cloud: about a day's worth. One that fails is not
 * repeated. A teardown has no limit, since its servers are billed until it ends.
 */
const MAX_TRIES = 32;
const [FIRST_RETRY_MS, LAST_RETRY_MS, BUSY_RETRY_MS] = [10_000, 3_600_000, 3_000];

export interface Decision {
  changes: Changes;
  message: string;
  /** The job that follows, if one does. */
  next?: { state: "queued" | "waiting" | "retrying"; at?: Date };
}

function backOff({ failures }: TenantRow, firstMs: number): Date {
  return new Date(Date.now() + Math.min(firstMs * 2 ** failures, LAST_RETRY_MS));
}

export function retry(row: TenantRow, error: string, changes: Changes = {}): Decision {
  const at = backOff(row, FIRST_RETRY_MS);
  const message = `${error} It is tried again at ${at.toISOString()}.`;
  return { changes: { ...changes, error, failures: row.failures + 1 }, message, next: { state: "retrying", at } };
}

/** A tenant that was ACTIVE stays so when a run is refused or breaks off. */
function giveUp(row: TenantRow, error: string): Decision {
  return { changes: { error, outcome: row.outcome === "ACTIVE" ? "ACTIVE" : "FAILED" }, message: error };
}

function waitIfBlocked(row: TenantRow, { thrown, result }: Answer): Decision | undefined {
  const cause = thrown ?? result?.error;
  const isBusy = isBlocked(thrown);
  if (!cause || !(cause.retryAt || isBusy)) return undefined;
  const at = isBusy
    ? backOff(row, BUSY_RETRY_MS)
    : new Date(Math.max(Date.parse(`${cause.retryAt}`) || 0, Date.now() + BUSY_RETRY_MS));
  const message = `Waiting until ${at.toISOString()}. ${cause.message}`;
  // A rate limit has a known end, so it is not counted as a failure. A held lock may never be released, so it is.
  const failures = row.failures + (isBusy ? 1 : 0);
  return { changes: { error: cause.message, failures }, message, next: { state: "waiting", at } };
}

/** A run that broke off may have changed the stack's spec, which is then no edit from outside. */
export function brokenOff({ action }: TenantRow): Changes {
  return action === "up" ? { stack_digest: null } : {};
}

function isFinal(row: TenantRow, thrown: Thrown | undefined): boolean {
  return thrown?.code === "input" || thrown?.code === "audit" || row.failures + 1 >= MAX_TRIES;
}

function withoutResult(ran: TenantRow, row: TenantRow, thrown: Thrown | undefined): Decision {
  const error = inApiTerms(`${thrown?.message}`);
  const decision = isFinal(row, thrown) ? giveUp(row, error) : retry(row, error);
  const mayHaveRun = thrown?.code === undefined || !["input", "busy", "audit"].includes(thrown.code);
  return { ...decision, changes: { ...decision.changes, ...(mayHaveRun && brokenOff(ran)) } };
}

function afterUp(plane: Plane, ran: TenantRow, row: TenantRow, { thrown, result, cost, stack }: Answer): Decision {
  if (!result) return withoutResult(ran, row, thrown);
  const outcome = outcomeOf(result);
  const built = outcome === "ACTIVE" && stack?.healthySpec ? placementOf(stack.healthySpec).servers : [];
  const spec = keepDefaults(plane.vault.decrypt<TenantSpec>(ran.sealed_spec, ran.slug), ran.defaulted ?? {}, built);
  const applied = { sealed_spec: plane.vault.encrypt(spec, ran.slug), spec_digest: plane.vault.digest(spec) };
  const isGone = outcome === "ROLLED_BACK";
  const changes: Changes = {
    outcome,
    // A stack from elsewhere becomes this tenant's only now, so a takeover that was refused can destroy nothing.
    owned: true,
    manager: "control-plane",
    error: result.error?.message ?? null,
    cost: isGone && result.leftovers.length === 0 ? null : costAfter(row, cost),
    stack_digest: stack?.digest ?? null,
    ...(stack && suspensionChanges(row, result)),
    ...(outcome === "ACTIVE" && { outline: placementOf(spec) }),
    ...(row.revision === ran.revision && { ...applied, protect: spec.protect && !isGone }),
  };
  const message = result.error?.message ?? "It is healthy.";
  if (!isGone || result.leftovers.length === 0) return { changes, message };
  return retry(row, `${message} Its rollback left something behind.`, { ...changes, action: "rollback" });
}

/** The stack was edited from outside, and that edit stands. */
function afterOutsideEdit(plane: Plane, ran: TenantRow, row: TenantRow, { result, stack, cost }: Answer): Decision {
  const changed = `It was ${stack ? "changed" : "destroyed"} with ${OUTSIDE_EDITOR} meanwhile`;
  const error = ran.action === "up" ? `${changed}, so the new spec was not applied. Read it, and edit it again.` : null;
  const message = error ?? `${changed}.`;
  // A later spec was made from the same outdated one, and its own run finds that out.
  if (row.revision !== ran.revision && row.action === "up") return { changes: {}, message };
  if (!stack || !result) return { changes: { error, stack_stamp: null }, message };
  const changes: Changes = {
    ...specChanges(plane, stack),
    ...editBy(row, OUTSIDE_EDITOR),
    ...suspensionChanges(row, result),
  };
  const outcome = result.status === "RUNNING" ? row.outcome : outcomeOf(result);
  return { changes: { ...changes, outcome, error, cost: costAfter(row, cost) }, message };
}

function afterRollback(plane: Plane, ran: TenantRow, row: TenantRow, { thrown, result, stack }: Answer): Decision {
  if (!result) return withoutResult(ran, row, thrown);
  const edit = stack && { ...specChanges(plane, stack), ...editBy(row, `${ran.actor}`) };
  return {
    changes: { ...edit, outcome: outcomeOf(result), error: result.error?.message ?? null },
    message: result.error?.message ?? `It has returned to release ${ran.options.release}.`,
  };
}

const MOVE_ENDINGS = {
  moved: "It has moved.",
  abandoned: "Its move is abandoned, and it is on its old servers.",
  unchanged: "There was nothing to move.",
};

/** Two sets of servers are billed until a move ends, so one that is unfinished is carried on. */
function afterMove(plane: Plane, ran: TenantRow, row: TenantRow, answer: Answer): Decision {
  const { thrown, result, stack, cost, value } = answer;
  if (!result || !stack) {
    const isTooLate = ran.action === "abandon-move" && thrown?.problems?.some(({ path }) => path === "--abandon");
    if (isTooLate) return retry(row, inApiTerms(`${thrown?.message}`), { action: "move", options: {} });
    return withoutResult(ran, row, thrown);
  }
  const { outcome } = value as Moved;
  const error = result.error && inApiTerms(result.error.message);
  const changes: Changes = {
    ...(stack.digest !== row.stack_digest && { ...specChanges(plane, stack), ...editBy(row, `${ran.actor}`) }),
    ...(stack.healthySpec && { outline: placementOf(stack.healthySpec) }),
    outcome: outcomeOf(result),
    cost: costAfter(row, cost),
    error,
  };
  // Without its destination, a move that is being abandoned does not begin again.
  if (outcome === "unfinished")
    return retry(row, `${error}`, {
      ...changes,
      ...(row.revision === ran.revision && { options: { force: ran.options.force } }),
    });
  return { changes, message: error ?? MOVE_ENDINGS[outcome] };
}

/** These jobs do not mend a run that failed, so its error stays. */
const errorAtRest = ({ outcome }: TenantRow): string | null =>
  outcome === "FAILED" ? "Its last run failed. Its events say why." : null;

function afterReboot(row: TenantRow, { thrown }: Answer): Decision {
  if (thrown) return giveUp(row, inApiTerms(thrown.message));
  return { changes: { error: errorAtRest(row) }, message: "Its servers have restarted." };
}

function afterSuspension(ran: TenantRow, row: TenantRow, { thrown, result }: Answer): Decision {
  const isSuspended = ran.action === "suspend";
  if (result?.error) {
    const error = `It is resumed, but is not healthy. ${inApiTerms(result.error.message)}`;
    return { changes: { suspended_at: null, outcome: "FAILED", error }, message: error };
  }
  if (!thrown) {
    const changes = { suspended_at: isSuspended ? (row.suspended_at ?? new Date()) : null, error: errorAtRest(row) };
    return { changes, message: isSuspended ? "It is suspended." : "It is resumed." };
  }
  const error = `It could not be ${isSuspended ? "suspended" : "resumed"}. ${inApiTerms(thrown.message)}`;
  if (!isFinal(row, thrown) || row.revision !== ran.revision) return retry(row, error);
  // Otherwise the same job would follow at once, for ever.
  return { changes: { error, suspension: row.suspended_at && "operator" }, message: error };
}

function afterAnswer(plane: Plane, ran: TenantRow, row: TenantRow, answer: Answer): Decision {
  if (answer.isOutdated) return afterOutsideEdit(plane, ran, row, answer);
  switch (ran.action) {
    case "up":
      return afterUp(plane, ran, row, answer);
    case "rollback-release":
      return afterRollback(plane, ran, row, answer);
    case "move":
    case "abandon-move":
      return afterMove(plane, ran, row, answer);
    case "reboot":
      return afterReboot(row, answer);
    case "suspend":
    case "resume":
      return afterSuspension(ran, row, answer);
    default:
      return afterTeardown(ran, row, answer);
  }
}

function afterTeardown(ran: TenantRow, row: TenantRow, { thrown, result }: Answer): Decision {
  if (thrown?.problems?.some(({ path }) => path === "protect")) {
    const { changes, message } = giveUp(row, thrown.message);
    return { changes: { ...changes, protect: true, teardown: null }, message };
  }
  if (thrown?.problems?.some(({ path }) => path === "rollback")) return giveUp(row, thrown.message);
  if (thrown) return retry(row, thrown.message);
  if (result?.leftovers.length) {
    const left = result.leftovers.map(({ cloud, kind, label }) => `${cloud} ${kind} ${label}`).join(", ");
    return retry(row, `Not everything could be deleted, and may still be billed: ${left}.`);
  }
  if (ran.action === "rollback") {
    const error = "It was rolled back after a failed run. Its events say why.";
    return { changes: { cost: null, error }, message: "What its rollback had left is gone." };
  }
  const changes: Changes = { ...GONE, outcome: "DESTROYED", cost: null, error: null };
  if (row.action === "destroy") changes.teardown = "destroy";
  if (row.action === "destroy" || isDue(row)) return { changes, message: "It is destroyed." };
  const message = "It was paid for while it was being torn down, so it is built anew. Restore its backup.";
  return { changes: { ...changes, ...REBUILT, action: "up", failures: 0 }, message, next: { state: "queued" } };
}

/** Whether the first try at a teardown was refused, so that the tenant is whole and a payment can still save it. */
export function isUntouched(ran: TenantRow, ending: Ending): boolean {
  const code = ending.kind === "answered" ? ending.thrown?.code : undefined;
  return ran.teardown === null && (code === "input" || code === "busy");
}

export function decide(plane: Plane, ran: TenantRow, row: TenantRow, ending: Ending): Decision {
  switch (ending.kind) {
    case "handed-back":
      return { changes: brokenOff(ran), message: `Its worker ${ran.worker} was stopped.`, next: { state: "queued" } };
    case "called-off":
      return { changes: { error: null }, message: "The run was called off." };
    case "taken":
      return giveUp(row, TAKEN);
    case "answered": {
      const ended = afterAnswer(plane, ran, row, ending);
      const waiting = !ending.isOutdated && waitIfBlocked(row, ending);
      if (!waiting) return ended;
      // What the run built stays, and is billed, while it waits.
      const { cost = row.cost, stack_digest = row.stack_digest } = ran.action === "up" ? ended.changes : {};
      return { ...waiting, changes: { ...waiting.changes, cost, stack_digest } };
    }
  }
}
