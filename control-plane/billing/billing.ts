import { InputError } from "../../core/errors";
import type { Sql } from "../../database/sql";
import { firstRow } from "../db/queries";
import { type Changes, NO_JOB, changeTenant, isDue, lockTenant } from "../fleet/rows";
import { setSuspension } from "../fleet/suspension";
import { HttpError } from "../http-error";
import type { Plane } from "../plane";
import { type Order, assignTenant, lockBilling, rebuild } from "./orders";
import type { BillingEvent, Checkout } from "./stripe-events";
import { type Fact, type SubscriptionState, combine, subscriptionStateOf } from "./subscription-state";
import type { Templates } from "./templates";

const DAY_MS = 86_400_000;

function expiryOf({ endsAt }: SubscriptionState, graceDays: number): Date | null {
  return endsAt && new Date(endsAt.getTime() + graceDays * DAY_MS);
}

function describeExpiry({ paidUntil }: SubscriptionState, expiry: Date | null): string {
  if (!expiry) return "It no longer expires.";
  return paidUntil && paidUntil.getTime() > Date.now()
    ? `It is paid for until ${paidUntil.toISOString()}. Its subscription has ended, so it is suspended then.`
    : `Its subscription has ended, so it expires at ${expiry.toISOString()}.`;
}

/** Keeps tenants in line with what has been paid. An event and all that follows from it are one transaction. */
export class Billing {
  constructor(
    private readonly plane: Plane,
    private readonly templates: Templates,
    private readonly graceDays: number,
  ) {}

  get tiers(): string[] {
    return [...this.templates.keys()];
  }

  async receive(billingEvent: BillingEvent): Promise<void> {
    await this.plane.db.transaction(async (tx) => {
      await lockBilling(tx);
      if ("checkout" in billingEvent) return this.checkOut(tx, billingEvent.checkout);
      const { eventId, subscription, kind, at, until } = billingEvent.fact;
      await tx.query(
        `INSERT INTO plane_subscription_facts (event_id, subscription, kind, at, until)
         VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
        [eventId, subscription, kind, at, until],
      );
      const { rows } = await tx.query<Order>("SELECT * FROM plane_orders WHERE subscription = $1", [subscription]);
      for (const order of rows) {
        if (order.state === "lapsed") await this.fulfil(tx, order);
        else if (order.slug) await this.review(tx, order.slug);
      }
    });
  }

  retry(id: string, tier: string | undefined): Promise<Order> {
    return this.withHeld(id, "retried", (tx, order) => {
      if (tier !== undefined && !this.templates.has(tier)) {
        throw InputError.at("tier", `has no template. Give one of: ${this.tiers.join(", ")}.`);
      }
      return this.fulfil(tx, { ...order, tier: tier ?? order.tier });
    });
  }

  /** For an order that was refunded, or was for something else. A retry can still fulfil it. */
  dismiss(id: string): Promise<Order> {
    return this.withHeld(id, "dismissed", async (tx, order) => {
      await tx.query("UPDATE plane_orders SET state = 'dismissed' WHERE id = $1", [id]);
      return { ...order, state: "dismissed" };
    });
  }

  private withHeld(id: string, done: string, work: (tx: Sql, order: Order) => Promise<Order>): Promise<Order> {
    return this.plane.db.transaction(async (tx) => {
      await lockBilling(tx);
      const order = await firstRow<Order>(tx, "SELECT * FROM plane_orders WHERE id = $1", [id]);
      if (!order) throw new HttpError(404, `There is no order ${id}. GET /orders lists those that there are.`);
      if (order.state === "held" || order.state === "dismissed") return work(tx, order);
      throw new HttpError(409, `The order is ${order.state}. Only a held one is ${done}.`);
    });
  }

  private async checkOut(tx: Sql, checkout: Checkout): Promise<void> {
    const { id, isPaid, name, tier, renews, customer, subscription, amount, email } = checkout;
    await tx.query(
      `INSERT INTO plane_orders (id, state, name, tier, renews, customer, subscription, amount, email)
       VALUES ($1, 'unpaid', $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`,
      [id, name, tier, renews, customer, subscription, amount, email],
    );
    const order = await firstRow<Order>(tx, "SELECT * FROM plane_orders WHERE id = $1", [id]);
    if (isPaid && order?.state === "unpaid") await this.fulfil(tx, order);
  }

  private async fulfil(tx: Sql, order: Order): Promise<Order> {
    // Only a payment brings a lapsed order back, and not a grace period that has since been made longer.
    const graceDays = order.state === "lapsed" ? 0 : this.graceDays;
    const expiry = expiryOf(await this.subscriptionState(tx, [order.subscription]), graceDays);
    const { state, slug, problem } =
      expiry && expiry.getTime() <= Date.now()
        ? { state: "lapsed" as const, slug: null, problem: null }
        : await assignTenant(this.plane, tx, order, this.templates);
    await tx.query("UPDATE plane_orders SET state = $2, slug = $3, problem = $4, tier = $5 WHERE id = $1", [
      ...[order.id, state, slug, problem, order.tier],
    ]);
    if (problem) this.plane.log(`The paid order ${order.id} is held. ${problem}`);
    if (slug) await this.review(tx, slug);
    return { ...order, state, slug, problem };
  }

  /** A payment that is not a subscription has no facts, and so never ends. */
  private async subscriptionState(tx: Sql, subscriptions: (string | null)[]): Promise<SubscriptionState> {
    const { rows } = await tx.query<Fact & { subscription: string }>(
      "SELECT subscription, kind, at, until FROM plane_subscription_facts WHERE subscription = ANY($1::text[]) ORDER BY arrival",
      [subscriptions.filter((each) => each !== null)],
    );
    return combine(
      subscriptions.map((each) => subscriptionStateOf(rows.filter(({ subscription }) => subscription === each))),
    );
  }

  /** Sets a tenant's flag and expiry from all that is known of its subscriptions. */
  private async review(tx: Sql, slug: string): Promise<void> {
    const before = await lockTenant(tx, slug);
    const { rows } = await tx.query<Order>("SELECT subscription FROM plane_orders WHERE slug = $1", [slug]);
    const state = await this.subscriptionState(
      tx,
      rows.map(({ subscription }) => subscription),
    );
    // A tenant keeps the grace period that it was given. Otherwise a late event would apply a changed setting to it.
    const graceDays = before?.grace_days ?? this.graceDays;
    const expiry = expiryOf(state, graceDays);
    const hasNewExpiry = Number(before?.billing_expires_at) !== Number(expiry);
    const said = [
      before?.payment_failed !== state.paymentFailed &&
        (state.paymentFailed ? "A payment has failed." : "The payment has come."),
      hasNewExpiry && describeExpiry(state, expiry),
    ].filter(Boolean);
    if (!before || said.length === 0) return;
    const changes: Changes = {
      payment_failed: state.paymentFailed,
      billing_expires_at: expiry,
      grace_days: expiry && graceDays,
      ...(hasNewExpiry && { suspend_at: state.endsAt }),
    };
    let row = await changeTenant(tx, slug, changes, said.join(" "));
    if (isDue(row)) return;
    if (row.status === "DESTROYED" && row.teardown === "expire") await rebuild(this.plane, tx, row, "It is paid for.");
    // A running job checks the expiry again by itself before it deletes anything.
    if (row.action === "expire" && !row.teardown && row.job_state !== "running") {
      row = await changeTenant(tx, slug, { ...NO_JOB, error: null }, "Its teardown is called off.");
    }
    const isPaidFor = state.endsAt === null || state.endsAt.getTime() > Date.now();
    if (isPaidFor && row.suspension === "billing") {
      await setSuspension(this.plane, tx, row, null, { message: "It is paid for, so it is resumed." });
    }
  }
}
