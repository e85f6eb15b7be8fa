/** Reads what matters from a verified event. An endpoint's API version is its owner's choice, so little is required. */
import { z } from "zod";
import type { Fact } from "./subscription-state";

export interface Checkout {
  id: string;
  isPaid: boolean;
  name: string;
  tier: string | null;
  /** The slug of the tenant that it pays for, if the operator's own code said so. */
  renews: string | null;
  customer: string | null;
  subscription: string | null;
  amount: { amount: number; currency: string } | null;
  email: string | null;
}

export type BillingEvent = { checkout: Checkout } | { fact: Fact & { eventId: string; subscription: string } };

const MAX_NAME_LENGTH = 200;

const id = z.string().regex(/^[\w-]{1,255}$/);
const orNull = <T>(schema: z.ZodType<T>): z.ZodType<T | null> => schema.nullable().catch(null);
const reference = orNull(z.union([id, z.object({ id }).transform((object) => object.id)]));
const words = orNull(z.string());
const seconds = z.int().min(0).max(1e11);
const cents = orNull(z.number());

const envelope = z.object({
  id,
  type: z.string(),
  created: seconds,
  data: z.object({ object: z.unknown() }),
});

const session = z.object({
  id,
  mode: words,
  payment_status: z.string(),
  amount_total: cents,
  currency: orNull(z.string().regex(/^[a-z]{3}$/i)),
  customer_email: words,
  customer: reference,
  subscription: reference,
  metadata: orNull(z.object({ name: words, tier: words, tenant: orNull(id) })),
  custom_fields: orNull(z.array(z.object({ key: z.string(), text: orNull(z.object({ value: words })) }))),
  customer_details: orNull(z.object({ business_name: words, name: words, email: words })),
});

const invoice = z.object({
  // API versions before 2025 have it at the top.
  subscription: reference,
  parent: orNull(z.object({ subscription_details: z.object({ subscription: reference }) })),
  total: cents,
  lines: orNull(z.object({ data: z.array(z.object({ amount: cents, period: z.object({ end: seconds }) })).min(1) })),
});

const subscription = z.object({ id, status: words });

/** Stripe can be set to leave a subscription unpaid or paused for good, instead of cancelling it. */
const KIND_OF_STATUS = new Map<string | null, Fact["kind"]>([
  ["active", "resumed"],
  ["trialing", "resumed"],
  ["unpaid", "suspended"],
  ["paused", "suspended"],
  ["canceled", "ended"],
  ["incomplete_expired", "ended"],
]);

function oneLine(text: string | null | undefined): string {
  const plain = (text ?? "").replace(/[\s\p{Cc}\p{Cs}]+/gu, " ").trim();
  return [...plain].slice(0, MAX_NAME_LENGTH).join("").trim();
}

/** Stripe counts in a currency's smallest unit, which is a hundredth but for these. */
const [WHOLE_UNITS, THOUSANDTHS] = [
  /BIF|CLP|DJF|GNF|JPY|KMF|KRW|MGA|PYG|RWF|VND|VUV|XAF|XOF|XPF/,
  /BHD|JOD|KWD|OMR|TND/,
];

function amountOf(units: number | null, code: string | null): Checkout["amount"] {
  if (units === null || code === null) return null;
  const currency = code.toUpperCase();
  return { amount: units / (WHOLE_UNITS.test(currency) ? 1 : THOUSANDTHS.test(currency) ? 1000 : 100), currency };
}

function checkoutOf(checkout: z.infer<typeof session>): Checkout {
  const { metadata, custom_fields: fields, customer_details: details, ...rest } = checkout;
  const typed = fields?.find(({ key }) => key === "name")?.text?.value;
  const names = [metadata?.name, typed, details?.business_name, details?.name].map(oneLine);
  return {
    id: rest.id,
    isPaid: rest.payment_status === "paid" || rest.payment_status === "no_payment_required",
    name: names.find((name) => /[^\p{C}\s]/u.test(name)) ?? "Tenant",
    tier: oneLine(metadata?.tier).toLowerCase() || null,
    renews: metadata?.tenant ?? null,
    customer: rest.customer,
    subscription: rest.subscription,
    amount: amountOf(rest.amount_total, rest.currency),
    email: oneLine(details?.email ?? rest.customer_email) || null,
  };
}

/** A credit for unused time has a period that is still to come, and buys none of it. */
function paymentOf({ total, lines }: z.infer<typeof invoice>, created: number): Pick<Fact, "kind" | "until"> {
  const ends = lines?.data.flatMap(({ amount, period }) => (amount !== null && amount < 0 ? [] : period.end));
  if ((total !== null && total <= 0) || ends?.every((end) => end <= created)) return { kind: "settled", until: null };
  return { kind: "paid", until: ends ? new Date(Math.max(...ends) * 1000) : null };
}

/** Undefined for an event that is no business of ours. @throws ZodError if it is not shaped as Stripe's are. */
export function billingEventOf(event: unknown): BillingEvent | undefined {
  const { id: eventId, type, created, data } = envelope.parse(event);
  const fact = (
    kind: Fact["kind"] | undefined,
    of: string | null,
    until: Date | null = null,
  ): BillingEvent | undefined =>
    kind && of ? { fact: { eventId, kind, subscription: of, at: new Date(created * 1000), until } } : undefined;
  switch (type) {
    case "checkout.session.completed":
    case "checkout.session.async_payment_succeeded":
    case "checkout.session.async_payment_failed": {
      const checkout = session.parse(data.object);
      // One that only saves a card says `no_payment_required`, as a trial does.
      return checkout.mode === "setup" ? undefined : { checkout: checkoutOf(checkout) };
    }
    case "invoice.paid":
    case "invoice.payment_succeeded":
    case "invoice.payment_failed": {
      const bill = invoice.parse(data.object);
      const of = bill.parent?.subscription_details.subscription ?? bill.subscription;
      if (type === "invoice.payment_failed") return fact("failed", of);
      const { kind, until } = paymentOf(bill, created);
      return fact(kind, of, until);
    }
    case "customer.subscription.deleted":
      return fact("ended", subscription.parse(data.object).id);
    case "customer.subscription.updated":
    case "customer.subscription.paused":
    case "customer.subscription.resumed": {
      const { id: of, status } = subscription.parse(data.object);
      return fact(KIND_OF_STATUS.get(status), of);
    }
    default:
      return undefined;
  }
}
