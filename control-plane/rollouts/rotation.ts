/** A tenant's turn in a rollout of new secrets is an operation, since it changes no spec. */
import { begin, runEnded, tryAgain } from "../../tenants/rollout/outcomes";
import { noteRotation } from "../../tenants/rollout/rotation";
import type { RotatableSecret } from "../../tenants/rotation/names";
import { firstRow } from "../db/queries";
import { outcomeOf, requestOperation } from "../operations/requests";
import type { OperationRow } from "../operations/types";
import type { Rotated } from "../rotation/perform";
import type { Turn } from "./start";
import type { PlaneMember } from "./store";

export async function startRotation(
  { plane, tx, rollout: { actor } }: Turn,
  member: PlaneMember,
  secrets: RotatableSecret[],
): Promise<void> {
  const request = { slug: member.slug, kind: "rotate" as const, input: { secrets }, actor };
  member.operation = (await requestOperation(plane, tx, request)).id;
  begin(member);
}

/** Counts the rotations that have ended. Answers whether one still waits for a worker. */
export async function collectRotations(
  { plane, tx, rollout }: Turn,
  members: readonly PlaneMember[],
): Promise<boolean> {
  let hasQueued = false;
  for (const member of members.filter(({ operation }) => operation)) {
    const row = await firstRow<OperationRow>(tx, "SELECT * FROM plane_operations WHERE id = $1", [member.operation]);
    const outcome = row && outcomeOf(plane, row);
    hasQueued ||= row?.state === "queued";
    if (row && !outcome) continue;
    member.operation = undefined;
    if (outcome && !outcome.thrown) noteRotation(member, outcome.value as Rotated);
    if (outcome) runEnded(rollout.course, member, outcome.thrown?.message ?? null);
    else tryAgain(member);
  }
  return hasQueued;
}
