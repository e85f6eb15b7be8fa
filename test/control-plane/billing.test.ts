import fc from "fast-check";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { billingEventOf } from "../../control-plane/billing/stripe-events";
import { type Fact, subscriptionStateOf } from "../../control-plane/billing/subscription-state";
import { exampleTemplates, readTemplates } from "../../control-plane/billing/templates";
import { parseSpec } from "../../spec/parse";
import { scratch } from "../support/tenants";

const seeded = { seed: 5, numRuns: 200 };

const DAY = 86_400;

/** The state after events that are a day apart, with its times in days. */
function stateAfter(...events: [type: string, object: object][]) {
  const facts = events.flatMap(([type, object], day) => {
    const news = billingEventOf({ id: `evt_${day}`, type, created: day * DAY, data: { object } });
    return news && "fact" in news ? news.fact : [];
  });
  const { endsAt, paidUntil } = subscriptionStateOf(facts);
  return [endsAt, paidUntil].map((time) => time && time.getTime() / 1000 / DAY);
}

describe("a subscription's state", () => {
  type Event = [string, object];
  const to = (status: string): Event => ["customer.subscription.updated", { id: "sub_1", status }];
  const deleted: Event = ["customer.subscription.deleted", { id: "sub_1" }];
  const line = (day: number, amount = 900) => ({ amount, period: { end: day * DAY } });
  const paid = (total: number, ...data: object[]): Event => [
    "invoice.paid",
    { subscription: "sub_1", total, lines: { data } },
  ];

  it.each<[string, Event[], number | null, number | null]>([
    ["ends when it is unpaid", [to("past_due"), to("unpaid"), paid(900, line(1))], 1, null],
    ["ends when it is paused", [to("trialing"), to("paused")], 1, null],
    ["goes on once an overdue invoice makes it active", [to("unpaid"), paid(900, line(0)), to("active")], null, null],
    ["goes on in a new trial", [to("paused"), to("trialing")], null, null],
    ["goes on when a suspended one is paid ahead", [to("unpaid"), paid(900, line(30))], null, null],
    ["ends with the suspension that a cancellation follows", [to("unpaid"), deleted], 0, null],
    ["is not brought back from a cancellation by a status", [deleted, to("unpaid"), to("active")], 0, null],
    ["is not brought back by a credit", [deleted, paid(-450, line(15, -450))], 0, null],
    ["is not brought back by an invoice of nothing", [deleted, paid(0, line(15))], 0, null],
    ["is not brought back by past use less a credit", [deleted, paid(450, line(0), line(15, -450))], 0, null],
    ["lasts as long as is paid for after a cancellation", [deleted, paid(900, line(60)), paid(900, line(30))], 60, 60],
    ["goes on when such a payment names no period", [deleted, paid(900)], null, null],
    ["ends when it is cancelled again", [deleted, paid(900, line(30)), deleted], 2, null],
  ])("%s", (_, events, endsAt, paidUntil) => {
    expect(stateAfter(...events)).toEqual([endsAt, paidUntil]);
  });

  it("is the same however its events repeat or cross", () => {
    const kind = fc.constantFrom<Fact["kind"]>("paid", "settled", "failed", "suspended", "resumed", "ended");
    const until = fc.option(fc.integer({ min: 10, max: 20 }).map((second) => new Date(second * 1000)));
    const histories = fc.array(fc.record({ kind, until }), { maxLength: 8 }).chain((list) => {
      const facts = list.map((fact, second) => ({ ...fact, at: new Date(second * 1000) }));
      return fc.tuple(fc.constant(facts), fc.shuffledSubarray([...facts, ...facts], { minLength: facts.length * 2 }));
    });
    fc.assert(
      fc.property(histories, ([facts, delivered]) => {
        expect(subscriptionStateOf(delivered)).toEqual(subscriptionStateOf(facts));
        const last = facts.findLast(({ kind }) => ["paid", "settled", "failed"].includes(kind));
        expect(subscriptionStateOf(delivered).paymentFailed).toBe(last?.kind === "failed");
      }),
      seeded,
    );
  });
});

describe("a checkout's name", () => {
  it("is one that a spec takes, whatever the customer typed", () => {
    const odd = fc.constantFrom("\0", "\ud800", "\u200b", "\ufeff", "\n", " ", "\u0085", "a", "\u00a0");
    fc.assert(
      fc.property(fc.oneof(fc.string({ unit: odd }), fc.string({ unit: "binary", maxLength: 400 })), (name) => {
        const object = { id: "cs_1", payment_status: "paid", customer_details: { name } };
        const news = billingEventOf({ id: "evt_1", type: "checkout.session.completed", created: 1, data: { object } });
        const given = news && "checkout" in news ? news.checkout.name : undefined;
        parseSpec({ name: given, slug: "a", baseDomain: "a.test" }, { env: {}, keyOptional: true });
      }),
      seeded,
    );
  });
});

describe("the tiers' templates", () => {
  const read = (files: Record<string, string>) => {
    const folder = scratch();
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    return readTemplates(folder, {}, true);
  };

  it("ship for every tier", () => {
    const templates = readTemplates(exampleTemplates(), {}, true);
    expect([...templates].map(([name, { tier }]) => `${name} ${tier}`)).toEqual([
      "pro pro",
      "solo solo",
      "standard standard",
    ]);
  });

  it("may name the operator's files, and be saved on Windows", () => {
    const compose = 'services: { web: { image: nginx, ports: ["8000:80"] } }';
    const templates = read({
      "Pro.YML": "\uFEFFbase_domain: a.test\r\napp:\r\n  compose: c.yml\r\n",
      "c.yml": compose,
    });
    expect(templates.get("pro")?.app.compose).toHaveProperty("services.web");
  });

  it.each([
    ["slug: acme", /solo.yaml: slug: follows/],
    ["tier: pro", /solo.yaml: tier: is not the file's name/],
    ["server_secret: one-secret-for-them-all", /serverSecret: is a secret that every customer would share/],
    ["registryPassword: one-for-them-all", /registryPassword: is a secret that every customer would share/],
    ["servers: [{ cloudInit: { overlay: { package: [jq] } } }]", /solo.yaml: servers.*Did you mean packages/],
    ["sshPort: 0", /solo.yaml: sshPort: must be/],
    ["servers: [{ ssh: { host: 192.0.2.1, password: x } }]", /every customer would share/],
  ])("are refused with %s", (line, message) => {
    expect(() => read({ "solo.yaml": `baseDomain: a.test\n${line}` })).toThrow(message);
  });
});
