/* Which tenant goes when. The command and the control plane both plan with this, and each stores the result its own way. */
import type { Rollout, RolloutTenant } from "./types";
import type { Watch } from "./watch";

/**
 * How a tenant was before the rollout touched it, from the best canary to the worst. `failed` is about its last run,
 * `down` about its site, and `broken` is both.
 */
const CONDITIONS = ["healthy", "siteless", "new", "failed", "down", "broken"] as const;
export type Condition = (typeof CONDITIONS)[number];

/** A tenant's part in a rollout. */
export interface Member extends RolloutTenant {
  condition: Condition;
  /** Whether its run has been started. From then on its condition stands, so a second try is judged like the first. */
  isTouched?: boolean;
  /** Whether its failure was there before. */
  isExcused?: boolean;
  watch?: Watch;
}

/** What decides how a rollout goes on. */
export interface Course extends Pick<
  Rollout,
  "state" | "error" | "secrets" | "reverting" | "waveSize" | "watchSeconds"
> {
  /** Whether a canary has passed. */
  isProven: boolean;
}

export function conditionOf(tenant: {
  isNew: boolean;
  hasSite: boolean;
  hasFailed: boolean;
  isDown: boolean;
}): Condition {
  if (tenant.isDown) return tenant.hasFailed ? "broken" : "down";
  if (tenant.hasFailed) return "failed";
  if (tenant.isNew) return "new";
  return tenant.hasSite ? "healthy" : "siteless";
}

export const isUnderWay = ({ outcome }: Member): boolean => outcome === "running" || outcome === "watching";
export const isOpen = (member: Member): boolean => member.outcome === "pending" || isUnderWay(member);

export function assignWaves(members: readonly Member[], first: number, size: number): void {
  members.forEach((member, index) => (member.wave = first + Math.floor(index / size)));
}

/** Gives a wave to each tenant that has not been started. Until a canary has passed, the best of them is the next. */
export function planWaves(course: Course, members: readonly Member[]): void {
  if (course.reverting) return;
  const rank = ({ condition }: Member): number => CONDITIONS.indexOf(condition);
  const waiting = members.filter((each) => each.outcome === "pending" && !each.isTouched);
  waiting.sort((one, other) => rank(one) - rank(other));
  const started = members.filter(({ isTouched }) => isTouched);
  if (!course.isProven && !started.some(isOpen)) assignWaves(waiting.splice(0, 1), 0, 1);
  assignWaves(waiting, 1 + Math.max(0, ...started.map(({ wave }) => wave ?? 0)), course.waveSize);
}

/** The tenants that are not done with, of the earliest wave that has any. */
export function currentWave<M extends Member>(members: readonly M[]): M[] {
  const open = members.filter(isOpen);
  const earliest = Math.min(...open.map(({ wave }) => wave ?? Infinity));
  return open.filter(({ wave }) => wave === earliest);
}

/** The canary first, and those that are skipped last. */
export function inOrderOfWaves<T extends Pick<Member, "wave">>(members: readonly T[]): T[] {
  const place = ({ wave }: T): number => wave ?? Number.MAX_SAFE_INTEGER;
  return members.toSorted((one, other) => place(one) - place(other));
}
