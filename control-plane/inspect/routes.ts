import { z } from "zod";
import { InputError } from "../../core/errors";
import { refuseIfStale } from "../fleet/edits";
import { TAKEN, requireBuilt, scheduleAlone } from "../fleet/requests";
import { type TenantRow, isManaged, requireTenant, storedSpec, withTenant } from "../fleet/rows";
import { HttpError } from "../http-error";
import { MAX_PUT_BYTES, answer, refuseIfTooLarge } from "../http/changes";
import { type App, pageSize, plainText } from "../http/schemas";
import { params } from "../http/tenants";
import { askOperation } from "../operations/requests";
import type { Plane } from "../plane";
import { tenantSummary } from "../views";
import { previewEdit } from "./preview";
import {
  type RollbackRequest,
  credentials,
  logs,
  preview,
  previewRequest,
  releaseList,
  rollbackRequest,
  sshConfig,
} from "./views";

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3_600, d: 86_400 };
const instant = z.iso.datetime({ offset: true });

function timeOf(since: string): string {
  const [, amount, unit = ""] = /^(\d{1,7})([smhd])$/.exec(since) ?? [];
  const ago = Number(amount) * (UNIT_SECONDS[unit] ?? NaN) * 1000;
  const time = instant.safeParse(since).success ? Date.parse(since) : Date.now() - ago;
  if (!Number.isNaN(time)) return new Date(Math.max(time, 0)).toISOString();
  throw new HttpError(400, "since: give a time such as 2030-01-31T12:00:00Z, or an age such as 10m, 2h or 7d.");
}

/** A stack under the slug of an order that has not claimed it is another customer's. */
function hasStack(row: TenantRow): boolean {
  return (row.owned || !isManaged(row)) && row.outcome !== "DESTROYED" && row.outcome !== "ROLLED_BACK";
}

async function requireStack(plane: Plane, slug: string): Promise<void> {
  const row = await requireTenant(plane.db, slug);
  if (hasStack(row)) return;
  throw new HttpError(409, row.error === TAKEN ? TAKEN : `${slug} is ${row.status}, and has no servers.`);
}

/** The release is chosen now: a job may run twice, and "the one before" would then undo the first run. */
async function requestRollback(
  plane: Plane,
  slug: string,
  { to, oldSecrets }: RollbackRequest,
  { actor, ifMatch }: { actor: string; ifMatch: string | undefined },
): Promise<TenantRow> {
  const seen = await requireTenant(plane.db, slug);
  refuseIfStale(seen, ifMatch);
  requireBuilt(seen);
  if (seen.job_id) throw new HttpError(409, `${slug} has a job in hand (${seen.action}). Send this again after it.`);
  if (plane.target.mode === "dry-run") throw InputError.at("to", "A dry run keeps no releases to return to.");
  const release = await askOperation(plane, { slug, kind: "rollback-target", input: { to, oldSecrets }, actor });
  return withTenant(plane, slug, (tx, row) => {
    refuseIfStale(row, ifMatch);
    if (row.revision !== seen.revision || row.spec_version !== seen.spec_version) {
      throw new HttpError(409, `${slug} changed just now. Look at its releases, and send this again.`);
    }
    const wanted = { action: "rollback-release" as const, options: { release, oldSecrets }, actor };
    return scheduleAlone(plane, tx, row, wanted, `${actor} asked for a return to release ${release}.`);
  });
}

export function inspectRoutes(app: App, plane: Plane): void {
  const logins = { summary: "The logins. Each read is in the audit log", params, response: { 200: credentials } };
  app.get("/tenants/:slug/credentials", { schema: logins }, async ({ params: { slug }, actor }) => {
    await requireStack(plane, slug);
    return askOperation(plane, { slug, kind: "credentials", input: null, actor });
  });

  const settings = {
    summary: "Settings for your own ssh, with the host keys pinned",
    params,
    querystring: z.strictObject({
      server: plainText.optional().describe("A server's label"),
      identityFile: plainText
        .optional()
        .describe("Your key's path on your machine, in place of those of authorizedKey"),
    }),
    response: { 200: sshConfig },
  };
  app.get("/tenants/:slug/ssh-config", { schema: settings }, async ({ params: { slug }, query, actor }) => {
    await requireStack(plane, slug);
    if (plane.target.mode === "dry-run") throw new HttpError(409, "A dry run has no servers to log in to.");
    return askOperation(plane, { slug, kind: "ssh-config", input: query, actor });
  });

  const edit = { summary: "What an edit would change", params, body: previewRequest, response: { 200: preview } };
  app.post("/tenants/:slug/preview", { schema: edit, bodyLimit: MAX_PUT_BYTES }, async (request) => {
    const { body, actor } = request;
    const row = await requireTenant(plane.db, request.params.slug);
    refuseIfTooLarge(body, body.spec && storedSpec(plane, row));
    return previewEdit(plane, row, body, actor);
  });

  const querystring = z.strictObject({
    service: plainText.optional().describe("A service of the app, `registry` or `caddy`"),
    server: plainText.optional().describe("A server's label"),
    since: plainText.optional().describe("A time in ISO 8601, or an age such as 10m, 2h or 7d"),
    limit: pageSize(2000, 200),
  });
  const lines = { summary: "The last lines of its logs", params, querystring, response: { 200: logs } };
  app.get("/tenants/:slug/logs", { schema: lines }, async ({ params: { slug }, query, actor }) => {
    const input = { ...query, since: query.since === undefined ? undefined : timeOf(query.since) };
    await requireStack(plane, slug);
    return askOperation(plane, { slug, kind: "logs", input, actor });
  });

  const list = { summary: "The last healthy releases of its app", params, response: { 200: releaseList } };
  app.get("/tenants/:slug/releases", { schema: list }, async ({ params: { slug }, actor }) => {
    const row = await requireTenant(plane.db, slug);
    if (!hasStack(row) || !row.outline || plane.target.mode === "dry-run") return { releases: [] };
    return { releases: await askOperation(plane, { slug, kind: "releases", input: null, actor }) };
  });

  const back = {
    summary: "Return its app to an earlier release",
    params,
    body: rollbackRequest.nullish(),
    response: { 202: tenantSummary },
  };
  app.post("/tenants/:slug/rollback", { schema: back }, async ({ params: { slug }, body, actor, headers }, reply) =>
    answer(reply, await requestRollback(plane, slug, body ?? {}, { actor, ifMatch: headers["if-match"] })),
  );
}
