import type { Sql } from "../../database/sql";
import { firstRow } from "../db/store";
import { type Changes, NO_JOB, changeTenant, isDue, lockTenant } from "../fleet/rows";
import type { Plane } from "../plane";
import { Refusal } from "../refusal";
import { type Order, lockBilling, place, rebuild } from "./orders";
import { type Fact, type Standing, combine, standingOf } from "./standing";
import type { Checkout, News } from "./stripe-events";
import type { Templates } from "./templates";

const DAY_MS = 86_400_000;

function expiryOf({ endsAt }: Standing, graceDays: number): Date | null {
  return endsAt && new Date(endsAt.getTime() + graceDays * DAY_MS);
}

function describeExpiry({ paidUntil }: Standing, expiry: Date | null): string {
  if (!expiry) return "It no longer expires.";
  return paidUntil && paidUntil.getTime() > Date.now()
    ? `It is paid for until ${paidUntil.toISOString()}. Its subscription has ended, so its grace period starts then.`
    : `Its subscription has ended, so it expires at ${expiry.toISOString()}.`;
}

/** Keeps tenants in line with what has been paid. An event and all that follows from it are one transaction. */
export class Billing {
  constructor(
    private readonly plane: Plane,
    private readonly templates: Templates,
    private readonly graceDays: number,
  ) {}

  async receive(news: News): Promise<void> {
    await this.plane.db.transaction(async (tx) => {
      await lockBilling(tx);
      if ("checkout" in news) return this.checkOut(tx, news.checkout);
      const { eventId, subscription, kind, at, until } = news.fact;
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
    return this.plane.db.transaction(async (tx) => {
      await lockBilling(tx);
      const order = await firstRow<Order>(tx, "SELECT * FROM plane_orders WHERE id = $1", [id]);
      if (!order) throw new Refusal(404, `There is no order ${id}. GET /orders lists those that there are.`);
      if (order.state !== "held") throw new Refusal(409, `The order is ${order.state}. Only a held one is retried.`);
      return this.fulfil(tx, { ...order, tier: tier ?? order.tier });
    });
  }

  private async checkOut(tx: Sql, { id, isPaid, name, tier, renews, customer, subscription }: Checkout): Promise<void> {
    await tx.query(
      `INSERT INTO plane_orders (id, state, name, tier, renews, customer, subscription)
       VALUES ($1, 'unpaid', $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
      [id, name, tier, renews, customer, subscription],
    );
    const order = await firstRow<Order>(tx, "SELECT * FROM plane_orders WHERE id = $1", [id]);
    if (isPaid && order?.state === "unpaid") await this.fulfil(tx, order);
  }

  private async fulfil(tx: Sql, order: Order): Promise<Order> {
    // Only a payment brings a lapsed order back, and not a grace period that has since been made longer.
    const graceDays = order.state === "lapsed" ? 0 : this.graceDays;
    const expiry = expiryOf(await this.standing(tx, [order.subscription]), graceDays);
    const { state, slug, problem } =
      expiry && expiry.getTime() <= Date.now()
        ? { state: "lapsed" as const, slug: null, problem: null }
        : await place(this.plane, tx, order, this.templates);
    await tx.query("UPDATE plane_orders SET state = $2, slug = $3, problem = $4, tier = $5 WHERE id = $1", [
      ...[order.id, state, slug, problem, order.tier],
    ]);
    if (problem) this.plane.log(`The paid order ${order.id} is held. ${problem}`);
    if (slug) await this.review(tx, slug);
    return { ...order, state, slug, problem };
  }

  /** A payment that is not a subscription has no facts, and so never ends. */
  private async standing(tx: Sql, subscriptions: (string | null)[]): Promise<Standing> {
    const { rows } = await tx.query<Fact & { subscription: string }>(
      "SELECT subscription, kind, at, until FROM plane_subscription_facts WHERE subscription = ANY($1::text[]) ORDER BY arrival",
      [subscriptions.filter((each) => each !== null)],
    );
    return combine(subscriptions.map((each) => standingOf(rows.filter(({ subscription }) => subscription === each))));
  }

  /** Sets a tenant's flag and expiry from all that is known of its subscriptions. */
  private async review(tx: Sql, slug: string): Promise<void> {
    const before = await lockTenant(tx, slug);
    const { rows } = await tx.query<Order>("SELECT subscription FROM plane_orders WHERE slug = $1", [slug]);
    const standing = await this.standing(
      tx,
      rows.map(({ subscription }) => subscription),
    );
    // It keeps the grace that it was given, or a late event and a new setting would rebuild it or cut it short.
    const graceDays = before?.grace_days ?? this.graceDays;
    const expiry = expiryOf(standing, graceDays);
    const said = [
      before?.payment_failed !== standing.paymentFailed &&
        (standing.paymentFailed ? "A payment has failed." : "The payment has come."),
      Number(before?.billing_expires_at) !== Number(expiry) && describeExpiry(standing, expiry),
    ].filter(Boolean);
    if (!before || said.length === 0) return;
    const changes: Changes = {
      payment_failed: standing.paymentFailed,
      billing_expires_at: expiry,
      grace_days: expiry && graceDays,
      paid_until: standing.paidUntil,
    };
    const row = await changeTenant(tx, slug, changes, said.join(" "));
    if (isDue(row)) return;
    if (row.status === "DESTROYED" && row.teardown === "expire") await rebuild(this.plane, tx, row, "It is paid for.");
    // A job that is running looks again before its step of no return.
    if (row.action === "expire" && !row.teardown && row.job_state !== "running") {
      await changeTenant(tx, slug, { ...NO_JOB, error: null }, "Its teardown is called off.");
    }
  }
}
