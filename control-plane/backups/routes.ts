import { randomUUID } from "node:crypto";
import { z } from "zod";
import { requireBuilt } from "../fleet/requests";
import { type TenantRow, requireTenant, withTenant } from "../fleet/rows";
import { HttpError } from "../http-error";
import { type App, flag } from "../http/schemas";
import { params } from "../http/tenants";
import { fleetHasRepository } from "../jobs/repository";
import { type OperationRequest, askOperation, operationView, requestOperation } from "../operations/requests";
import type { Plane } from "../plane";
import { type OperationView, operation } from "../views";
import { backupId, backupList, restoreRequest } from "./views";

function refuseIfGoing(row: TenantRow): void {
  requireBuilt(row);
  if (row.action === "expire") throw new HttpError(409, `${row.slug} has expired, and is about to be torn down.`);
}

export function backupRoutes(app: App, plane: Plane): void {
  const isDryRun = plane.target.mode === "dry-run";
  const response = { 202: operation };
  const repository = async (): Promise<{ needsRepository: boolean }> => ({
    needsRepository: await fleetHasRepository(plane.db),
  });
  const queue = <K extends "backup" | "verify" | "restore">(
    request: OperationRequest<K>,
    check?: (row: TenantRow) => void,
  ): Promise<OperationView> =>
    withTenant(plane, request.slug, async (tx, row) => {
      if (isDryRun) throw new HttpError(409, "This service is a dry run, whose tenants have no data and no backups.");
      check?.(row);
      return operationView(plane, await requestOperation(plane, tx, request));
    });

  const list = { summary: "A tenant's backups, also once it is destroyed", params, response: { 200: backupList } };
  app.get("/tenants/:slug/backups", { schema: list }, async ({ params: { slug }, actor }) => {
    if (isDryRun) return requireTenant(plane.db, slug).then(() => ({ backups: [] }));
    return askOperation(plane, { slug, kind: "backups", actor, input: await repository() });
  });

  const querystring = z.strictObject({ partial: flag.describe("Back up the rest if some data cannot be found") });
  const backUp = { summary: "Back a tenant up now", params, querystring, response };
  app.post("/tenants/:slug/backups", { schema: backUp }, async ({ params: { slug }, query, actor }, reply) => {
    const input = { ...query, ...(await repository()) };
    return reply.code(202).send(await queue({ slug, kind: "backup", actor, input }, requireBuilt));
  });

  const verify = {
    summary: "Read a backup back, and check its digests",
    params: params.extend({ id: backupId }),
    response,
  };
  app.post("/tenants/:slug/backups/:id/verify", { schema: verify }, async ({ params: { slug, id }, actor }, reply) => {
    const input = { backup: id, ...(await repository()) };
    return reply.code(202).send(await queue({ slug, kind: "verify", actor, input }));
  });

  const restore = {
    summary: "Back a tenant up, and replace its data with a backup's",
    params,
    body: restoreRequest,
    response,
  };
  app.post("/tenants/:slug/restore", { schema: restore }, async ({ params: { slug }, body, actor }, reply) => {
    const input = { ...body, requestId: randomUUID(), ...(await repository()) };
    return reply.code(202).send(await queue({ slug, kind: "restore", actor, input }, refuseIfGoing));
  });
}
