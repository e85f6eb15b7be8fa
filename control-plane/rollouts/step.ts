/** Takes a rollout as far as it can go now. All that it knows is in the database, so any service can take the next step. */
import type { TenantSpec } from "../../spec/types";
import { finishIfDone, leave, looked, runEnded, skip, tryAgain } from "../../tenants/rollout/outcomes";
import { afterStart, waitBeforeStart } from "../../tenants/rollout/pace";
import { type Sites, isLookDue, sitesOf } from "../../tenants/rollout/watch";
import { isOpen, isUnderWay, planWaves } from "../../tenants/rollout/waves";
import { firstRow } from "../db/queries";
import { type TenantRow, lockTenant, storedSpec } from "../fleet/rows";
import { OUTSIDE_EDITOR } from "../fleet/stack-changes";
import { announce } from "../health/announce";
import { specOrSlug } from "../jobs/run";
import type { Plane } from "../plane";
import { askForLook, collectLook } from "./looks";
import { conditionIn, reasonToSkip } from "./patch";
import type { Look } from "./perform";
import { collectRotations, startRotation } from "./rotation";
import { type Turn, isEditedSince, startTenant } from "./start";
import { type PlaneMember, allMembers, changing, membersInHand } from "./store";

/** For how long a look at a site before its change still counts. */
const FRESH_MS = 60_000;

/** A job that waits to be tried again has failed, and the next request replaces it. */
const isBusy = ({ job_state }: TenantRow): boolean => job_state !== null && job_state !== "retrying";

function sitesToFetch({ target }: Plane, spec: TenantSpec): Sites | undefined {
  const sites = sitesOf(spec);
  return target.mode === "dry-run" || sites.urls.length === 0 ? undefined : sites;
}

/** Follows a tenant's run and its watch. Answers with the look that it needs now, if any. */
function follow({ plane, rollout: { course, keys } }: Turn, member: PlaneMember, row: TenantRow): Look[] {
  if (member.operation) return [];
  if (member.outcome === "running") {
    if (isBusy(row)) {
      member.message = row.job_state === "waiting" ? row.error : null;
      return [];
    }
    const isOutdated = row.revision === member.left?.revision && row.spec_version !== member.left.version;
    if (isOutdated && row.edited_by === OUTSIDE_EDITOR && row.error !== null && row.outcome === "ACTIVE") {
      // The run found an edit in the stack and changed nothing. The row has that edit now, and the turn is taken anew.
      if (!course.reverting) Object.assign(member, { isTouched: false, left: undefined });
      tryAgain(member);
      return [];
    }
    const isGone = row.teardown !== null || row.action === "destroy";
    runEnded(course, member, isGone ? null : row.error);
  }
  if (!member.watch) return [];
  const excuse = reasonToSkip({ ...row, hold: null });
  if (excuse) leave(course, member, `${excuse} So it was not watched to the end.`);
  else if (keys.length > 0 && isEditedSince(member, row)) {
    leave(course, member, `${row.edited_by ?? "Someone"} has edited it since, so it was not watched to the end.`);
  }
  // Another job, such as a reboot, may take the site down for a moment.
  if (!member.watch || isBusy(row) || !isLookDue(member.watch, Date.now())) return [];
  const sites = sitesToFetch(plane, specOrSlug(plane, row));
  if (sites) return [{ slug: row.slug, sites, isBefore: false }];
  looked(course, member, null);
  return [];
}

async function pacedUntil({ tx }: Turn): Promise<number> {
  const row = await firstRow<{ until: Date }>(tx, "SELECT max(paced_until) AS until FROM plane_rollouts", []);
  return Number(row?.until);
}

/** Starts one tenant at most. Answers with the look that the next needs first, or asks for a new plan. */
async function startNext(turn: Turn, wave: readonly PlaneMember[]): Promise<Look[] | "plan"> {
  const { plane, tx, rollout } = turn;
  const paced = await pacedUntil(turn);
  if (waitBeforeStart(paced) > 0) return [];
  for (const member of wave.filter(({ outcome }) => outcome === "pending")) {
    const row = await lockTenant(tx, member.slug);
    const spec = row && storedSpec(plane, row);
    const reason = row && reasonToSkip(row, rollout.action);
    if (!row || !spec || reason) {
      skip(member, reason ?? "Its stored spec does not open.");
      continue;
    }
    member.message = isBusy(row) ? `It waits for its ${row.action} to end.` : null;
    if (isBusy(row)) continue;
    if (!member.isTouched) {
      const sites = sitesToFetch(plane, spec);
      if (sites && Date.now() - (member.seen?.at ?? 0) > FRESH_MS) return [{ slug: row.slug, sites, isBefore: true }];
      const planned = member.condition;
      member.condition = conditionIn(row, spec, member.seen?.isDown ?? row.health?.state === "down");
      if (member.wave === 0 && member.condition !== planned) return "plan";
    }
    const { secrets } = rollout.course;
    await (secrets ? startRotation(turn, member, secrets) : startTenant(turn, member, row));
    if (member.outcome !== "running") continue;
    if (plane.target.mode !== "dry-run") rollout.paced_until = new Date(afterStart(paced, spec, rollout.action));
    break;
  }
  return [];
}

export async function stepRollout(turn: Turn): Promise<void> {
  const { tx, rollout } = turn;
  const { id, course } = rollout;
  const wasRunning = course.state === "running";
  const wave = await membersInHand(tx, id);
  let needsPlan = false;
  await changing(tx, rollout, wave, async () => {
    await collectLook(turn, wave);
    const hasQueuedRotation = await collectRotations(turn, wave);
    const underWay = wave.filter(isUnderWay);
    const { rows } = await tx.query<TenantRow>("SELECT * FROM plane_tenants WHERE slug = ANY($1::text[])", [
      underWay.map(({ slug }) => slug),
    ]);
    const looks = rows.flatMap((row) =>
      follow(turn, underWay.find(({ slug }) => slug === row.slug) as PlaneMember, row),
    );
    // A queued job cannot be taken back. With one at most, a failure stops the rest of its wave too.
    const hasQueued =
      hasQueuedRotation || rows.some(({ job_state }) => job_state === "queued" || job_state === "waiting");
    const next = course.state === "running" && !hasQueued ? await startNext(turn, wave) : [];
    needsPlan = next === "plan" || (!course.isProven && !wave.some(isOpen));
    await askForLook(turn, next === "plan" ? looks : [...looks, ...next]);
  });
  if (wasRunning && course.state === "stopped") {
    const failures = wave.filter(({ outcome }) => outcome === "failed");
    const failed = (failures.find(({ isExcused }) => !isExcused) ?? failures[0])?.slug;
    const text = `The rollout ${id} has stopped. ${course.error}`;
    await announce(tx, { type: "rollout.stopped", slug: failed, text, details: { rollout: id } });
  }
  if (course.state !== "running" || (!needsPlan && wave.length > 0)) return;
  const members = await allMembers(tx, id);
  await changing(tx, rollout, members, () => {
    planWaves(course, members);
    finishIfDone(course, members);
  });
}
