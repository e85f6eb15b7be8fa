import { z } from "zod";
import type { Billing } from "../billing/billing";
import { type Order, orderView } from "../billing/orders";
import { type BillingEvent, billingEventOf } from "../billing/stripe-events";
import { HttpError } from "../http-error";
import type { Plane } from "../plane";
import { order, orderPage } from "../views";
import { type App, pageSize, plainText } from "./schemas";

export interface Webhook {
  billing: Billing;
  secret: string;
}

const OFF = "Billing is off. Start the service with STRIPE_WEBHOOK_SECRET set to the endpoint's signing secret.";

export async function billingRoutes(app: App, plane: Plane, webhook: Webhook | undefined): Promise<void> {
  const stripe = webhook && (await import("stripe")).default;

  function verified(body: unknown, signature: string | string[] | undefined, secret: string): BillingEvent | undefined {
    let event: unknown;
    try {
      event = stripe?.webhooks.constructEvent(body as Buffer, signature ?? "", secret);
    } catch {
      throw new HttpError(
        400,
        "The Stripe-Signature header does not fit this body and signing secret, or is over 5 minutes old.",
      );
    }
    try {
      return billingEventOf(event);
    } catch {
      throw new HttpError(400, "The event is signed, but is not shaped like one of Stripe's snapshot events.");
    }
  }

  await app.register(async (raw) => {
    // The signature is of the bytes.
    raw.removeAllContentTypeParsers();
    raw.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
    const schema = { summary: "Stripe's events", response: { 200: z.object({ received: z.boolean() }) } };
    raw.post("/billing/webhook", { schema, config: { open: true } }, async ({ body, headers }) => {
      if (!webhook) throw new HttpError(503, OFF);
      const billingEvent = verified(body, headers["stripe-signature"], webhook.secret);
      if (billingEvent) await webhook.billing.receive(billingEvent);
      return { received: true };
    });
  });

  const querystring = z.strictObject({
    state: order.shape.state.optional(),
    after: plainText.optional(),
    limit: pageSize(200, 50),
  });
  const list = { summary: "List checkouts, by id", querystring, response: { 200: orderPage } };
  app.get("/orders", { schema: list }, async ({ query: { state = null, after = "", limit } }) => {
    const { rows } = await plane.db.query<Order>(
      "SELECT * FROM plane_orders WHERE ($1::text IS NULL OR state = $1) AND id > $2 ORDER BY id LIMIT $3",
      [state, after, limit + 1],
    );
    const next = rows.length > limit ? `${rows[limit - 1]?.id}` : null;
    return { orders: rows.slice(0, limit).map(orderView), next, tiers: webhook?.billing.tiers ?? [] };
  });

  const retry = {
    summary: "Give a held order its tenant",
    params: z.object({ id: plainText }),
    body: z.strictObject({ tier: plainText.optional() }).nullish(),
    response: { 202: order },
  };
  app.post("/orders/:id/retry", { schema: retry }, async ({ params, body }, reply) => {
    if (!webhook) throw new HttpError(503, OFF);
    const after = await webhook.billing.retry(params.id, body?.tier);
    if (after.problem) throw new HttpError(409, after.problem);
    if (after.state === "lapsed") {
      throw new HttpError(409, "Its subscription has lapsed, so no tenant was made. A payment would still make one.");
    }
    return reply.code(202).send(orderView(after));
  });

  const dismiss = { summary: "Set a held order aside", params: retry.params, response: { 200: order } };
  app.post("/orders/:id/dismiss", { schema: dismiss }, async ({ params }) => {
    if (!webhook) throw new HttpError(503, OFF);
    return orderView(await webhook.billing.dismiss(params.id));
  });
}
