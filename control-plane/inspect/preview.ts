/** What an edit would do. It stores nothing. */
import { InputError, type Problem } from "../../core/errors";
import { type SpecRequest, keepDefaults } from "../../spec/defaults";
import { lostDisks, placementOf } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import { problemsInApiTerms } from "../fleet/api-terms";
import { checkedSpec, etagOf, patchedRequest, replacedRequest } from "../fleet/edits";
import { refuseIfDestroyed, refuseIfUnmanaged } from "../fleet/requests";
import { type TenantRow, storedSpec } from "../fleet/rows";
import { HttpError } from "../http-error";
import { askOperation } from "../operations/requests";
import type { Plane } from "../plane";
import { specChanges } from "./spec-changes";
import type { Preview, PreviewRequest } from "./views";

function requestOf(plane: Plane, row: TenantRow, { spec, patch }: PreviewRequest): SpecRequest {
  if (spec && !patch) return replacedRequest(plane, row, spec);
  if (patch && !spec) return patchedRequest(plane, row, patch);
  throw new HttpError(400, "Send one of `spec`, as for PUT, and `patch`, as for PATCH.");
}

/** The spec that the edit would store, and why it would not. */
function judged(
  plane: Plane,
  row: TenantRow,
  request: SpecRequest,
  allowReplace: string[],
): { spec: TenantSpec; refusals: Problem[] } {
  try {
    return { spec: checkedSpec(plane, row, request, allowReplace), refusals: [] };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const spec = keepDefaults(request.spec, request.defaulted, storedSpec(plane, row)?.servers ?? []);
    return { spec, refusals: [...error.problems] };
  }
}

export async function previewEdit(plane: Plane, row: TenantRow, body: PreviewRequest, actor: string): Promise<Preview> {
  refuseIfDestroyed(row);
  if (row.manager === "program") refuseIfUnmanaged(row);
  const { allowReplace = [] } = body;
  const request = requestOf(plane, row, body);
  const { spec, refusals } = judged(plane, row, request, allowReplace);
  const stored = storedSpec(plane, row);
  const changes = stored ? specChanges(stored, spec) : [];
  const lost = row.outline ? lostDisks(row.outline, placementOf(spec)) : [];
  const ofSpec: Preview = {
    status: refusals.length > 0 ? "refused" : changes.length > 0 || !stored ? "update" : "unchanged",
    ...{ changes, refusals, error: null, resources: [], phases: [], cost: null, warnings: [], etag: etagOf(row) },
    needsAllowReplace: lost.map(({ label }) => label),
    dangers: lost.map(({ label, how }) => ({
      kind: spec.servers.some((server) => server.label === label) ? "replaced" : "removed",
      server: label,
      message: `${how} would destroy the disk of ${label}.`,
    })),
  };
  if (plane.target.mode === "dry-run") return ofSpec;

  const input = { request: { spec, defaulted: request.defaulted }, allowReplace, rename: row.owned };
  const ofStack = await askOperation(plane, { slug: row.slug, kind: "preview", input, actor });
  const more = problemsInApiTerms(ofStack.refusals).filter(({ path }) => !refusals.some((each) => each.path === path));
  // A key such as `expiresAt` changes the spec, and nothing on a server.
  const bySpec = ofSpec.status === "refused" || ofStack.status === "unchanged" || ofStack.status === "destroy";
  return {
    ...ofSpec,
    ...ofStack,
    status: bySpec ? ofSpec.status : (ofStack.status as Preview["status"]),
    refusals: [...refusals, ...more],
    dangers: ofStack.dangers.length > 0 ? ofStack.dangers : ofSpec.dangers,
  };
}
