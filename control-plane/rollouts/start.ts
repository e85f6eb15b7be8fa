/** A tenant's turn: its edit and its job are stored in the transaction that marks it as started, so it gets them once. */
import type { Mapping } from "../../core/data";
import { InputError } from "../../core/errors";
import type { Sql } from "../../database/sql";
import { type SpecRequest, withoutDefaults } from "../../spec/defaults";
import type { TenantSpec } from "../../spec/types";
import { describeChanges } from "../../tenants/rollout/changes";
import { begin, skip } from "../../tenants/rollout/outcomes";
import { firstRow } from "../db/queries";
import { currentRequest, editTenant, patchedRequest, requireSpec } from "../fleet/edits";
import { scheduleJob } from "../fleet/requests";
import type { TenantRow } from "../fleet/rows";
import { HttpError } from "../http-error";
import type { Plane } from "../plane";
import { ALREADY_PATCHED, applyPatch, inverseOf, overwrittenDigest } from "./patch";
import { hasNothingToDo } from "./plan";
import type { PlaneMember, RolloutRow } from "./store";

export interface Turn {
  plane: Plane;
  tx: Sql;
  rollout: RolloutRow;
}

const editor = ({ edited_by }: TenantRow): string => edited_by ?? "Someone";

/** A later rollout that was reverted leaves another version of the same spec. */
export const isEditedSince = ({ left }: PlaneMember, row: TenantRow): boolean =>
  left !== undefined && row.spec_version !== left.version && row.spec_digest !== left.digest;

const patchOf = ({ plane, rollout }: Turn): Mapping => plane.vault.decrypt(rollout.sealed_patch, rollout.id);

const patchedDigest = (turn: Turn, row: TenantRow): string =>
  overwrittenDigest(turn.plane, requireSpec(turn.plane, row), patchOf(turn));

/** An edit of other keys since the rollout's stays, and only the patch's own keys go back. */
async function restore(turn: Turn, member: PlaneMember, row: TenantRow): Promise<TenantRow | string> {
  const { plane, tx } = turn;
  const { id, actor } = turn.rollout;
  const isEdited = isEditedSince(member, row);
  if (isEdited && patchedDigest(turn, row) !== member.left?.patched) return `${editor(row)} has edited it since.`;
  const stored = await firstRow<{ sealed_previous: string }>(
    tx,
    "SELECT sealed_previous FROM plane_rollout_tenants WHERE rollout = $1 AND slug = $2",
    [id, row.slug],
  );
  const previous = plane.vault.decrypt<SpecRequest>(`${stored?.sealed_previous}`, `${id} ${row.slug}`);
  const request = isEdited
    ? patchedRequest(plane, row, inverseOf(patchOf(turn), { ...withoutDefaults(previous, []) }))
    : previous;
  const changes = describeChanges(requireSpec(plane, row), JSON.parse(JSON.stringify(request.spec)) as TenantSpec);
  // A second try finds the spec taken back already.
  if (changes.length > 0) member.changes = changes;
  // A revert that fails is tried again, and must then keep that edit too.
  if (isEdited) await storePrevious(turn, row.slug, request);
  return editTenant(plane, tx, row, request, { actor, always: true, message: `The rollout ${id} is reverted.` });
}

async function storePrevious({ plane, tx, rollout: { id } }: Turn, slug: string, previous: SpecRequest): Promise<void> {
  const values = [id, slug, plane.vault.encrypt(previous, `${id} ${slug}`)];
  await tx.query("UPDATE plane_rollout_tenants SET sealed_previous = $3 WHERE rollout = $1 AND slug = $2", values);
}

/** Answers with the tenant's new row, or with the reason to leave it alone. */
async function change(turn: Turn, member: PlaneMember, row: TenantRow): Promise<TenantRow | string> {
  const { plane, tx, rollout } = turn;
  const { id, actor, action } = rollout;
  const message = `Its turn has come in the rollout ${id}.`;
  if (action === "reboot") {
    if (row.job_id) return `Its ${row.action} has failed and will be tried again, which a reboot would prevent.`;
    return scheduleJob(plane, tx, row, { action, actor }, message);
  }
  if (rollout.course.reverting) return restore(turn, member, row);
  if (rollout.keys.length > 0 && isEditedSince(member, row)) return `${editor(row)} has edited it since.`;

  const patch = patchOf(turn);
  const { request, changes } = applyPatch(plane, row, patch);
  const repair = action === "repair";
  if (!member.isTouched) {
    if (hasNothingToDo(row, patch, changes, repair)) return ALREADY_PATCHED;
    const { version, digest } = member.planned;
    const isChanged = row.spec_version !== version && patchedDigest(turn, row) !== digest;
    if (isChanged && changes.length > 0) return `${editor(row)} has edited the same keys since the rollout began.`;
    member.changes = changes;
    await storePrevious(turn, row.slug, currentRequest(plane, row));
  }
  return editTenant(plane, tx, row, request, { actor, always: true, repair, message });
}

/** Starts a locked tenant's run, or skips it. */
export async function startTenant(turn: Turn, member: PlaneMember, row: TenantRow): Promise<void> {
  const started = await change(turn, member, row).catch((error: unknown) => {
    if (error instanceof InputError || error instanceof HttpError) return `It refuses the change now. ${error.message}`;
    throw error;
  });
  if (typeof started === "string") return skip(member, started);
  begin(member);
  const { spec_version: version, revision, spec_digest: digest } = started;
  member.left = { version, revision, digest, patched: patchedDigest(turn, started) };
}
