/** Stripe's events repeat and cross, so none is acted on. Each is kept as a fact, and the facts together decide. */

export interface Fact {
  /**
   * `paid` buys time to come; `settled` buys none, as with a cancelled subscription's last invoice or its credit.
   * A subscription that is `suspended` can be `resumed`, and one that has `ended` cannot.
   */
  kind: "paid" | "settled" | "failed" | "suspended" | "resumed" | "ended";
  /** When it happened, by Stripe's clock. */
  at: Date;
  /** The end of the time that was paid for, if the invoice says. */
  until: Date | null;
}

export interface SubscriptionState {
  paymentFailed: boolean;
  /** When the grace period starts. */
  endsAt: Date | null;
  /** The end of the time that was bought after a cancellation, which no event will announce. */
  paidUntil: Date | null;
}

function latest(times: (Date | null)[]): Date | null {
  return times.reduce((last, time) => (time && (!last || time > last) ? time : last), null);
}

/** @param facts Of one subscription, in order of arrival, which decides between those of the same second. */
export function subscriptionStateOf(facts: readonly Fact[]): SubscriptionState {
  let paymentFailed = false;
  let isCancelled = false;
  let endsAt: Date | null = null;
  let paidUntil: Date | null = null;
  for (const { kind, at, until } of facts.toSorted((a, b) => a.at.getTime() - b.at.getTime())) {
    if (kind === "paid" || kind === "settled" || kind === "failed") paymentFailed = kind === "failed";
    if (kind === "paid") endsAt = paidUntil = isCancelled && until ? latest([paidUntil, until]) : null;
    if (kind === "resumed" && !isCancelled) endsAt = null;
    if (kind === "ended" || (kind === "suspended" && !isCancelled)) {
      if (!endsAt || at < endsAt) endsAt = at;
      paidUntil = null;
    }
    if (kind === "ended") isCancelled = true;
  }
  return { paymentFailed, endsAt, paidUntil };
}

/** A tenant lasts as long as any of its subscriptions, and the debts of those that have ended then stop counting. */
export function combine(states: readonly SubscriptionState[]): SubscriptionState {
  const live = states.filter(({ endsAt }) => endsAt === null);
  const deciding = live.length > 0 ? live : states;
  return {
    paymentFailed: deciding.some(({ paymentFailed }) => paymentFailed),
    endsAt: latest(deciding.map(({ endsAt }) => endsAt)),
    paidUntil: latest(deciding.map(({ paidUntil }) => paidUntil)),
  };
}
