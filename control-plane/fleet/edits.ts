/** A new spec for a tenant that the control plane has. */
import { type Mapping, isMapping } from "../../core/data";
import { InputError, refuseAny } from "../../core/errors";
import type { Sql } from "../../database/sql";
import { type Placed, type SpecRequest, keepDefaults, withoutDefaults } from "../../spec/defaults";
import { expiryProblems } from "../../spec/expiry";
import { maskSpec } from "../../spec/mask";
import { mergePatch } from "../../spec/merge-patch";
import { objectionsTo, placementOf } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import { HttpError } from "../http-error";
import type { Plane } from "../plane";
import { problemsInApiTerms } from "./api-terms";
import { refuseTakenDomains } from "./domains";
import { readPatch, readRemoteRequest } from "./intake";
import { TAKEN, columnsOf, refuseIfDestroyed, refuseIfUnmanaged, scheduleJob } from "./requests";
import { type Changes, type TenantRow, editBy, isManaged, isMoving, storedSpec } from "./rows";

export interface EditOptions {
  actor: string;
  allowReplace?: string[];
  /** Runs even if the spec is the same, as a new hiveforge needs. */
  always?: boolean;
  repair?: boolean;
  /** For the tenant's events. */
  message?: string;
}

export function requireSpec(plane: Plane, row: TenantRow): TenantSpec {
  const stored = storedSpec(plane, row);
  if (stored) return stored;
  throw new HttpError(409, `The stored spec of ${row.slug} does not open. Restore the database, or PUT a spec.`);
}

/** The tenant's spec as it stands. */
export function currentRequest(plane: Plane, row: TenantRow): SpecRequest {
  return { spec: requireSpec(plane, row), defaulted: row.defaulted ?? {} };
}

/** Reads the body of a `PUT`. A mask in it keeps the stored secret. */
export function replacedRequest(plane: Plane, row: TenantRow, body: unknown): SpecRequest {
  const { slug } = row;
  const sent = isMapping(body) ? { ...body, slug: body.slug ?? slug } : body;
  const request = readRemoteRequest(sent, plane.env, plane.target.mode === "dry-run", storedSpec(plane, row));
  if (request.spec.slug !== slug) throw InputError.at("slug", `cannot change. Remove it, or make it ${slug}.`);
  return request;
}

/** The tenant's spec after a JSON merge patch, held to the same rules as a `PUT`. */
export function patchedRequest(plane: Plane, row: TenantRow, patch: Mapping): SpecRequest {
  const { spec, defaulted } = currentRequest(plane, row);
  return replacedRequest(
    plane,
    row,
    mergePatch(withoutDefaults({ spec: maskSpec(spec), defaulted }, []), readPatch(patch)),
  );
}

/** The servers as they last were when healthy, and then those that were only asked for. */
function knownServers({ outline }: TenantRow, stored: TenantSpec | undefined): Placed[] {
  const asked: Placed[] = stored?.servers ?? [];
  const built = (outline?.servers ?? []).map((server) => ({
    // The first release stored no plan in `outline`.
    plan: asked.find(({ label, cloud }) => label === server.label && cloud === server.cloud)?.plan,
    ...server,
  }));
  return [...built, ...asked];
}

function refuseObjections(
  row: TenantRow,
  stored: TenantSpec | undefined,
  spec: TenantSpec,
  allowReplace: string[],
): void {
  const objections = row.outline ? objectionsTo(row.outline, placementOf(spec), allowReplace) : [];
  refuseAny(problemsInApiTerms([...expiryProblems(stored?.expiresAt, spec.expiresAt), ...objections]));
}

/** The spec that an edit would store. @throws InputError if it would lose a disk that `allowReplace` does not name. */
export function checkedSpec(
  plane: Plane,
  row: TenantRow,
  request: SpecRequest,
  allowReplace: string[] = [],
): TenantSpec {
  const stored = storedSpec(plane, row);
  const spec = keepDefaults(request.spec, request.defaulted, knownServers(row, stored));
  refuseObjections(row, stored, spec, allowReplace);
  return spec;
}

/** Stores a spec for a locked tenant, and asks for its run. With nothing to do, it returns the row that it was given. */
export async function editTenant(
  plane: Plane,
  tx: Sql,
  row: TenantRow,
  request: SpecRequest,
  { actor, allowReplace = [], repair, always = repair, message = "A new spec was accepted." }: EditOptions,
): Promise<TenantRow> {
  refuseIfDestroyed(row);
  if (row.manager === "program") refuseIfUnmanaged(row);
  if (row.action === "rollback-release") {
    throw new HttpError(409, `${row.slug} is returning to an earlier release. Send this again after that.`);
  }
  if (isMoving(row)) throw new HttpError(409, `${row.slug} is moving. Send this again after that.`);
  const stored = storedSpec(plane, row);
  const spec = keepDefaults(request.spec, request.defaulted, knownServers(row, stored));
  const isSame = stored !== undefined && row.spec_digest === plane.vault.digest(spec);
  if (isSame && !always && isManaged(row) && row.error === null && allowReplace.length === 0) return row;
  refuseObjections(row, stored, spec, allowReplace);
  await refuseTakenDomains(tx, spec, stored);
  // Only someone who has been told that the slug's stack was made elsewhere takes it over.
  const adopt = !row.owned && (!isManaged(row) || row.error === TAKEN || row.options?.adopt === true);
  const wanted: Changes = {
    ...columnsOf(plane, { spec, defaulted: request.defaulted }),
    ...(!isSame && editBy(row, actor)),
    protect: spec.protect || (row.protect && (row.outline !== null || row.job_state === "running")),
    options: { allowReplace, rename: !adopt, adopt, repair: repair || (row.action === "up" && row.options?.repair) },
  };
  return scheduleJob(plane, tx, row, { ...wanted, action: "up", actor }, message);
}

export const etagOf = ({ spec_version }: TenantRow): string => `"${spec_version}"`;

function lastEdit({ slug, edited_by }: TenantRow): string {
  return `The spec of ${slug} was last changed by ${edited_by ?? "someone else"}.`;
}

/** @throws HttpError 412 if `If-Match` names another version than the row's. */
export function refuseIfStale(row: TenantRow, ifMatch: string | undefined): void {
  // A proxy that compresses marks a tag as weak, and a person leaves out the quotes.
  const tags = ifMatch?.split(",").map((tag) => tag.trim().replace(/^W\/|"/g, ""));
  if (!tags || tags.includes("*") || tags.includes(`${row.spec_version}`)) return;
  throw new HttpError(412, `${lastEdit(row)} That was after you read it. Read it again, and repeat your edit.`);
}

/** A whole spec with no `If-Match` would undo whatever another editor has changed. */
export function refuseIfBlind(row: TenantRow, ifMatch: string | undefined, actor: string): void {
  if (ifMatch !== undefined || !editBy(row, actor).has_two_editors) return;
  const fix = "Send the ETag of its GET as If-Match, or PATCH only the keys that you change.";
  throw new HttpError(428, `${lastEdit(row)} It has other editors than you, whose edits a PUT could undo. ${fix}`);
}
