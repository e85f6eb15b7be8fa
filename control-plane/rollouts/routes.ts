import { z } from "zod";
import { newHold } from "../../tenants/rollout/holds";
import { inOrderOfWaves } from "../../tenants/rollout/waves";
import { readPatch } from "../fleet/intake";
import { summaryOf } from "../fleet/summary";
import { type App, pageSize, plainText } from "../http/schemas";
import { params as tenantParams } from "../http/tenants";
import type { Plane } from "../plane";
import { tenantSummary } from "../views";
import { setHold } from "./holds";
import { planRollout } from "./plan";
import { type Verb, createRollout, rolloutView, rolloutsAfter, steerRollout } from "./requests";
import { type RolloutRequest, holdRequest, rollout, rolloutPage, rolloutPreview, rolloutRequest } from "./views";

const params = z.object({ id: plainText });

const SUMMARIES: Record<Verb, string> = {
  resume: "Go on with a stopped rollout, trying what failed again",
  cancel: "Start no more of a rollout's tenants",
  revert: "Give a rollout's tenants their earlier specs back",
};

const withPatchRead = (body: RolloutRequest): RolloutRequest => ({ ...body, patch: readPatch(body.patch ?? {}) });

function holdRoutes(app: App, plane: Plane): void {
  const about = { params: tenantParams, response: { 200: tenantSummary } };
  const hold = { ...about, summary: "Hold a tenant out of rollouts", body: holdRequest };
  app.put("/tenants/:slug/hold", { schema: hold }, async ({ params: { slug }, body, actor }) =>
    summaryOf(await setHold(plane, slug, newHold(body.reason, body.until, actor), actor)),
  );
  const release = { ...about, summary: "Let rollouts change a tenant again" };
  app.delete("/tenants/:slug/hold", { schema: release }, async ({ params: { slug }, actor }) =>
    summaryOf(await setHold(plane, slug, null, actor)),
  );
}

export function rolloutRoutes(app: App, plane: Plane): void {
  const { db } = plane;
  holdRoutes(app, plane);

  const create = { summary: "Change many tenants: a canary, then waves", body: rolloutRequest };
  app.post("/rollouts", { schema: { ...create, response: { 202: rollout } } }, async ({ body, actor }, reply) => {
    const id = await createRollout(plane, withPatchRead(body), actor);
    return reply
      .code(202)
      .header("location", `/rollouts/${id}`)
      .send(await rolloutView(db, id));
  });

  const preview = { summary: "Show what a rollout would change", body: rolloutRequest };
  app.post("/rollouts/preview", { schema: { ...preview, response: { 200: rolloutPreview } } }, async ({ body }) => ({
    tenants: inOrderOfWaves((await planRollout(plane, withPatchRead(body))).members),
  }));

  const querystring = z.strictObject({ after: plainText.optional(), limit: pageSize(100, 20) });
  const list = { summary: "List the rollouts, the latest first", querystring, response: { 200: rolloutPage } };
  app.get("/rollouts", { schema: list }, ({ query }) => rolloutsAfter(db, query.after, query.limit));

  const show = { summary: "Show a rollout, and each tenant's outcome", params, response: { 200: rollout } };
  app.get("/rollouts/:id", { schema: show }, ({ params: { id } }) => rolloutView(db, id));

  for (const [verb, summary] of Object.entries(SUMMARIES) as [Verb, string][]) {
    const schema = { summary, params, response: { 200: rollout, 202: rollout } };
    app.post(`/rollouts/:id/${verb}`, { schema }, async ({ params: { id }, actor }, reply) => {
      await steerRollout(plane, id, verb, actor);
      return reply.code(verb === "cancel" ? 200 : 202).send(await rolloutView(db, id));
    });
  }
}
