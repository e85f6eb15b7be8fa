/** Turns a request into a rollout's tenants and their waves. It changes nothing. */
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Mapping } from "../../core/data";
import { InputError, type Problem, refuseAny } from "../../core/errors";
import { DEFAULT_WATCH_SECONDS, DEFAULT_WAVE_SIZE, MAX_TENANTS } from "../../tenants/rollout/limits";
import { skip, someOf } from "../../tenants/rollout/outcomes";
import { expectRotation, secretsFor } from "../../tenants/rollout/rotation";
import { appliesSpecs } from "../../tenants/rollout/types";
import type { RotatableSecret } from "../../tenants/rotation/names";
import { type Course, planWaves } from "../../tenants/rollout/waves";
import { type TenantRow, storedSpec } from "../fleet/rows";
import type { Plane } from "../plane";
import { ALREADY_PATCHED, applyPatch, conditionIn, keysOf, overwrittenDigest, reasonToSkip } from "./patch";
import type { PlaneMember } from "./store";
import type { RolloutRequest } from "./views";

const ROWS_AT_ONCE = 100;
const MAX_PROBLEMS = 20;

async function selectedSlugs({ db }: Plane, { tier, slugs, all }: RolloutRequest["select"]): Promise<string[]> {
  if ([tier, slugs, all].filter(Boolean).length !== 1) {
    throw InputError.at("select", 'must have one of tier, slugs and all, as in {"all": true}.');
  }
  const { rows } = await db.query<{ slug: string }>(
    `SELECT slug FROM plane_tenants WHERE ($1::text IS NULL OR tier = $1) AND ($2::text[] IS NULL OR slug = ANY($2))
     ORDER BY outcome = 'DESTROYED', slug LIMIT $3`,
    [tier ?? null, slugs ?? null, MAX_TENANTS + 1],
  );
  const found = new Set(rows.map(({ slug }) => slug));
  const unknown = (slugs ?? []).filter((slug) => !found.has(slug)).slice(0, MAX_PROBLEMS);
  refuseAny(unknown.map((slug) => ({ path: "select.slugs", message: `There is no tenant ${slug}. Remove it.` })));
  if (found.size === 0) throw InputError.at("select", "matches no tenant. GET /tenants lists them, with their tiers.");
  if (found.size <= MAX_TENANTS) return [...new Set(slugs ?? found)];
  throw InputError.at("select", `matches more than ${MAX_TENANTS} tenants. Select by tier or by slugs.`);
}

function memberOf(
  plane: Plane,
  row: TenantRow,
  { patch = {}, action }: RolloutRequest,
  secrets?: RotatableSecret[],
): PlaneMember {
  const spec = storedSpec(plane, row);
  const member: PlaneMember = {
    ...{ slug: row.slug, wave: null, outcome: "pending", message: null, changes: [] },
    condition: spec ? conditionIn(row, spec, row.health?.state === "down") : "broken",
    planned: { version: row.spec_version, digest: spec ? overwrittenDigest(plane, spec, patch) : "" },
  };
  const hasSecrets = secrets && row.outcome !== "DESTROYED" && row.outcome !== "ROLLED_BACK";
  if (hasSecrets) member.oldSecrets = secrets;
  const nothingToRotate = hasSecrets && spec ? expectRotation(member, spec, secrets) : undefined;
  const reason = reasonToSkip(row, action) ?? (spec ? nothingToRotate : "Its stored spec does not open.");
  if (!reason && !secrets) member.changes = applyPatch(plane, row, patch).changes;
  if (reason) skip(member, reason);
  else if (hasNothingToDo(row, patch, member.changes, action === "repair")) skip(member, ALREADY_PATCHED);
  return member;
}

/** A tenant whose last run failed may not have what its spec says. */
export function hasNothingToDo(row: TenantRow, patch: Mapping, changes: string[], isRepair: boolean): boolean {
  return !isRepair && keysOf(patch).length > 0 && changes.length === 0 && row.error === null;
}

/** @throws InputError if the request is bad, or if any tenant would refuse the patch. */
export async function planRollout(
  plane: Plane,
  request: RolloutRequest,
): Promise<{ course: Course; members: PlaneMember[] }> {
  const { select, patch = {}, action = "up", waveSize = DEFAULT_WAVE_SIZE } = request;
  const { watchSeconds = plane.target.mode === "dry-run" ? 0 : DEFAULT_WATCH_SECONDS } = request;
  const secrets = secretsFor(action, request.secrets);
  if (!appliesSpecs(action) && keysOf(patch).length > 0) {
    const what = secrets ? "a rotation" : "a reboot";
    throw InputError.at("patch", `does not go with ${what}. Roll out the one and then the other.`);
  }
  const slugs = await selectedSlugs(plane, select);
  const members: PlaneMember[] = [];
  const refused = new Map<string, Problem & { slugs: string[] }>();
  for (let from = 0; from < slugs.length && refused.size < MAX_PROBLEMS; from += ROWS_AT_ONCE) {
    const { rows } = await plane.db.query<TenantRow>(
      "SELECT * FROM plane_tenants WHERE slug = ANY($1::text[]) ORDER BY array_position($1::text[], slug::text)",
      [slugs.slice(from, from + ROWS_AT_ONCE)],
    );
    for (const row of rows) {
      try {
        members.push(memberOf(plane, row, request, secrets));
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        for (const problem of error.problems) {
          const key = JSON.stringify(problem);
          refused.set(key, { ...problem, slugs: [...(refused.get(key)?.slugs ?? []), row.slug] });
        }
      }
      // Parsing a thousand specs must not hold up other requests.
      await nextTurn();
    }
  }
  refuseAny([...refused.values()].slice(0, MAX_PROBLEMS).map(refusal));
  const course: Course = {
    state: "running",
    error: null,
    secrets,
    reverting: false,
    isProven: false,
    waveSize,
    watchSeconds,
  };
  planWaves(course, members);
  return { course, members };
}

function refusal({ path, message, slugs }: Problem & { slugs: string[] }): Problem {
  const alone = message.includes("allowReplace") ? " No rollout replaces a server: edit that tenant by itself." : "";
  return { path, message: `${message}${alone} (For ${someOf(slugs)}.)` };
}
