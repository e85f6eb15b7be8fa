/* What becomes of a rollout and its tenants at each event. These functions change what they are given. */
import type { Hold, RolloutOutcome } from "./types";
import { countLook, newWatch } from "./watch";
import { type Course, type Member, assignWaves, isOpen, planWaves } from "./waves";

export const SUSPENDED = "It is suspended.";

const NAMED = 5;

export function someOf(slugs: readonly string[]): string {
  return slugs.slice(0, NAMED).join(", ") + (slugs.length > NAMED ? ` and ${slugs.length - NAMED} more` : "");
}

function set(member: Member, outcome: RolloutOutcome, message: string | null = null): void {
  Object.assign(member, { outcome, message, watch: undefined });
}

export function skip(member: Member, reason: string): void {
  set(member, "skipped", reason);
  member.wave = null;
}

export const isInForce = (hold: Hold | null | undefined): hold is Hold =>
  !!hold && (hold.until === null || Date.parse(hold.until) > Date.now());

export function heldReason(hold: Hold | null | undefined): string | undefined {
  return isInForce(hold) ? `${hold.by} holds it${hold.until ? ` until ${hold.until}` : ""}: ${hold.reason}` : undefined;
}

export function begin(member: Member): void {
  set(member, "running");
  member.isTouched = true;
}

export function stop(course: Course, error: string): void {
  if (course.state === "running") Object.assign(course, { state: "stopped", error });
}

/** Ends a changed tenant's watch early. It is then no proof of the change. */
export function leave(course: Course, member: Member, why: string): void {
  set(member, course.reverting ? "reverted" : "ok", why);
}

function pass(course: Course, member: Member, message: string | null = null): void {
  set(member, course.reverting ? "reverted" : "ok", message);
  course.isProven = true;
}

function blame(course: Course, member: Member, failure: string): void {
  set(member, "failed", failure);
  member.isExcused = false;
  stop(course, `${member.wave === 0 ? "The canary " : ""}${member.slug} failed. ${failure}`);
}

export function runEnded(course: Course, member: Member, failure: string | null, now = Date.now()): void {
  if (failure === null) {
    set(member, "watching");
    // A revert returns to what has run before, and is wanted quickly.
    member.watch = newWatch(course.reverting ? 0 : course.watchSeconds, now);
    return;
  }
  const { condition, slug, wave } = member;
  if (condition !== "failed" && condition !== "down" && condition !== "broken") return blame(course, member, failure);
  set(member, "failed", `It was ${condition === "down" ? "down" : "failing"} before the rollout too. ${failure}`);
  member.isExcused = true;
  // Every site seems down when our own network is, and then each tenant in turn would be excused.
  if (condition === "down" && wave === 0) {
    stop(course, `No site answered before the rollout, so it has no canary, and ${slug} failed. ${failure}`);
  }
}

/** Counts a look at the sites of a tenant that is being watched. */
export function looked(course: Course, member: Member, problem: string | null, now = Date.now()): void {
  const verdict = member.watch && countLook(member.watch, problem, now);
  if (verdict === "passed") pass(course, member);
  if (verdict !== "failed") return;
  if (member.condition !== "down" && member.condition !== "broken") blame(course, member, `${problem}`);
  else pass(course, member, `It is healthy on its servers. As before the rollout, ${problem}`);
}

/** Ends a rollout that has nothing left to do. */
export function finishIfDone(course: Course, members: readonly Member[]): void {
  if (course.state !== "running" || members.some(isOpen)) return;
  course.state = course.reverting ? "reverted" : "done";
  const left = members.filter(({ isTouched, outcome }) => course.reverting && isTouched && outcome === "skipped");
  if (left.length > 0) course.error = `It was not taken back on ${someOf(left.map(({ slug }) => slug))}.`;
  const exposed = members.filter(({ oldSecrets }) => oldSecrets?.length);
  if (exposed.length > 0) course.error = `Old secrets still work on ${someOf(exposed.map(({ slug }) => slug))}.`;
}

export const tryAgain = (member: Member): void => set(member, "pending");

/** Why a rollout cannot be resumed, cancelled or reverted now. */
export function objectionTo(verb: "resume" | "cancel" | "revert", { state, secrets }: Course): string | undefined {
  if (verb === "revert" && secrets) return "A rotation cannot be reverted, since someone may know the old secrets.";
  const isAllowed = { resume: state === "stopped", cancel: state !== "done" && state !== "reverted", revert: true };
  return isAllowed[verb] ? undefined : `It is ${state}, so there is nothing to ${verb}.`;
}

/** The tenants that stopped it are tried again first, with no others beside them. */
export function resume(course: Course, members: readonly Member[]): void {
  Object.assign(course, { state: "running", error: null });
  members.filter(({ outcome, isExcused }) => outcome === "failed" && !isExcused).forEach(tryAgain);
  planWaves(course, members);
}

/** Runs that are under way are left to end. */
export function cancel(course: Course, members: readonly Member[]): void {
  course.state = "cancelled";
  for (const member of members.filter(({ outcome }) => outcome === "pending")) {
    skip(member, `The rollout was cancelled${member.isTouched ? ", but had changed it already" : ""}.`);
  }
}

/** Plans the way back: those that failed first, and then the latest. It has no canary. */
export function revert(course: Course, members: readonly Member[]): void {
  Object.assign(course, { state: "running", error: null, reverting: true });
  const changed = members.filter(({ isTouched, outcome }) => isTouched && outcome !== "reverted");
  const urgency = ({ outcome, wave }: Member): number => (outcome === "failed" ? Number.MAX_SAFE_INTEGER : (wave ?? 0));
  changed.sort((one, other) => urgency(other) - urgency(one));
  for (const member of members) {
    if (member.outcome === "pending" && !member.isTouched) skip(member, "The rollout was reverted before its turn.");
    if (!member.isTouched) member.changes = [];
  }
  changed.forEach(tryAgain);
  assignWaves(changed, 1, course.waveSize);
}
