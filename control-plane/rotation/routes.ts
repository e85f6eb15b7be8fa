import { z } from "zod";
import { SECRET_CHOICES } from "../../tenants/rotation/names";
import { readSecrets, requireRotatable } from "../../tenants/rotation/plan";
import { requireSpec } from "../fleet/edits";
import { requireBuilt } from "../fleet/requests";
import { withTenant } from "../fleet/rows";
import type { App } from "../http/schemas";
import { params } from "../http/tenants";
import { operationView, requestOperation } from "../operations/requests";
import type { Plane } from "../plane";
import { operation } from "../views";

export function rotationRoutes(app: App, plane: Plane): void {
  const body = z.strictObject({
    secrets: z.array(z.enum(SECRET_CHOICES)).min(1).describe("A new server-secret changes every team's flags"),
  });
  const schema = {
    summary: "Replace a tenant's generated secrets and keys",
    params,
    body,
    response: { 202: operation },
  };
  app.post("/tenants/:slug/rotate", { schema }, async ({ params: { slug }, body: given, actor }, reply) => {
    const secrets = readSecrets(given.secrets, "secrets");
    const queued = await withTenant(plane, slug, (tx, row) => {
      requireBuilt(row);
      requireRotatable(requireSpec(plane, row), secrets);
      return requestOperation(plane, tx, { slug, kind: "rotate", input: { secrets }, actor });
    });
    return reply.code(202).send(operationView(plane, queued));
  });
}
