/** A worker fetches a rollout's sites, since the service itself is outside the lab. */
import { looked } from "../../tenants/rollout/outcomes";
import { firstRow } from "../db/queries";
import { outcomeOf, requestOperation } from "../operations/requests";
import type { OperationRow } from "../operations/types";
import type { Look, Sight } from "./perform";
import type { Turn } from "./start";
import type { PlaneMember } from "./store";

export async function askForLook({ plane, tx, rollout }: Turn, looks: Look[]): Promise<void> {
  const [first] = looks;
  if (!first || rollout.look) return;
  const request = { slug: first.slug, kind: "rollout-look" as const, input: looks, actor: rollout.actor };
  rollout.look = (await requestOperation(plane, tx, request)).id;
}

/** Counts the look that was asked for, if it has ended. One that broke off says nothing, and is asked for again. */
export async function collectLook({ plane, tx, rollout }: Turn, members: readonly PlaneMember[]): Promise<void> {
  if (!rollout.look) return;
  const operation = await firstRow<OperationRow>(tx, "SELECT * FROM plane_operations WHERE id = $1", [rollout.look]);
  const outcome = operation && outcomeOf(plane, operation);
  if (operation && !outcome) return;
  await tx.query("DELETE FROM plane_operations WHERE id = $1", [rollout.look]);
  rollout.look = null;
  if (outcome?.thrown) plane.log(`The rollout ${rollout.id} could not fetch its sites. ${outcome.thrown.message}`);
  for (const { slug, isBefore, problem } of (outcome?.value ?? []) as Sight[]) {
    const member = members.find((each) => each.slug === slug);
    if (member && isBefore) member.seen = { at: Date.now(), isDown: problem !== null };
    else if (member) looked(rollout.course, member, problem);
  }
}
