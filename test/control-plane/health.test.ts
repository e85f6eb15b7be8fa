import { describe, expect, it } from "vitest";
import { findingInApiTerms } from "../../control-plane/health/api-terms";
import * as decide from "../../control-plane/health/decide";
import { retrySeconds } from "../../control-plane/health/deliver";
import { bodyOf, signatureOf, webhookOf } from "../../control-plane/health/webhook";
import type { Finding } from "../../tenants/check/findings";

const DAY = 86_400_000;
const known = (more: Partial<decide.Known> = {}): decide.Known => ({
  ...{ slug: "acme", name: "Acme", site: { origin: "https://acme.test" }, health: null },
  ...{ failing_since: null, is_down: false, certificate_problem: null, problems: [], ...more },
});
const finding = (kind: Finding["kind"], server: string, detail = "It is so."): Finding => ({
  kind,
  server,
  detail,
  fix: "",
});
const alerts = (before: decide.Known, after: decide.Known) =>
  decide.alertsFor(before, after, decide.healthAfter(after, undefined, new Date())).map(({ type }) => type);

it("suspects a site at its second failure in a row, and dates an outage from the first", () => {
  const [failed, first] = [{ answered: true, problem: "502" }, new Date("2030-01-01T00:00:00Z")];
  expect(decide.judgeFetch(known(), failed)).toBeUndefined();
  expect(decide.judgeFetch(known({ failing_since: first }), failed)).toBe("suspect");
  const health = decide.healthAfter(
    known({ failing_since: first }),
    { state: "down", detail: "502" },
    new Date(Number(first) + DAY),
  );
  expect(health.since).toBe(first.toISOString());
  expect(decide.judgeFetch(known({ failing_since: first, is_down: true, health }), failed)).toBeUndefined();
});

it.each([
  [90, 16, false],
  [90, 14, true],
  [365, 20, false],
  [6, 2, false],
  [6, 0.5, true],
])("a certificate of %d days with %d left is near its end: %s", (life, left, isNear) => {
  const problem = decide.certificateProblem("https://acme.test", { from: (left - life) * DAY, until: left * DAY }, 0);
  expect(problem !== null).toBe(isNear);
});

it("tells of each full disk once, also over a check that could not reach its server", () => {
  const checks = [
    [finding("disk", "app")],
    [finding("disk", "app", "Fuller."), finding("drift", "app")],
    [finding("unreachable", "app")],
    [finding("disk", "app"), finding("disk", "db")],
    [],
    [finding("disk", "app")],
  ];
  let before = known();
  const told = checks.map((findings) => {
    const [old, now] = [before, known({ problems: decide.problemsAfterCheck(before.problems, { findings }) })];
    return alerts(old, (before = now)).length;
  });
  expect(told).toEqual([1, 0, 0, 1, 0, 1]);
});

it("tells once of a certificate that both the fetch and the check find", () => {
  const fetched = known({ certificate_problem: "It expires." });
  const problems = decide.problemsAfterCheck([], { findings: [finding("certificate", "app")] });
  expect(alerts(known(), fetched)).toEqual(["certificate.expiring"]);
  expect(alerts(fetched, { ...fetched, problems })).toEqual([]);
});

it("names the full disk and not the others, and routes in place of commands", () => {
  const detail = "/: 10% used, 9G free.\nDisk space is low on /var: 95% used, 1G free.";
  expect(decide.messageFor(finding("disk", "app", detail))).toBe("app: Disk space is low on /var: 95% used, 1G free.");
  const fix = "Run `hiveforge up FILE --repair`. Or `hiveforge up FILE --allow-replace db` builds one.";
  expect(findingInApiTerms("acme", { ...finding("drift", "db"), fix }).fix).toBe(
    "Send `POST /tenants/acme/repair`. Or `PUT /tenants/acme?allowReplace=db` builds one.",
  );
});

describe("the webhook", () => {
  const secret = "a secret that is long enough";

  it.each([
    ["https://chat.test/hidden", undefined, /SECRET.*every message is signed/s],
    [undefined, secret, /URL.*not set/s],
    ["http://chat.test/hidden", secret, /https:/],
    ["chat.test/hidden", secret, /https:/],
    ["https://chat.test/hidden", "short", /shorter than 16/],
    ["https://chat.test/hidden", "whsec_this is not base64, though it is long", /base64/],
  ])("refuses %s with %s, and repeats neither", (url, key, message) => {
    const open = () => webhookOf({ HIVEFORGE_WEBHOOK_URL: url, HIVEFORGE_WEBHOOK_SECRET: key });
    expect(open).toThrow(message);
    expect(open).not.toThrow(/hidden|long/);
  });

  it("gives the signature of Standard Webhooks' own example", () => {
    const key = Buffer.from("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "base64");
    expect(signatureOf(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, '{"test": 2432232314}')).toBe(
      "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    );
  });

  it("lets no text ping anyone, and marks a dry run", () => {
    const name = "<!channel> & @here <@U1> a@b.test";
    const body = JSON.parse(bodyOf("id", new Date(0), "dry-run", { type: "x", text: name, details: { name } }));
    expect(body.text).toBe("[dry-run] &lt;!channel&gt; &amp; @\u200bhere &lt;@\u200bU1&gt; a@b.test");
    expect(body).toMatchObject({ mode: "dry-run", details: { name } });
  });

  it("waits longer after each failure, and drops only what is refused for itself or a day old", () => {
    const after = (tries: number, status?: number, retryAfterSeconds?: number) =>
      retrySeconds({ tries, is_old: false }, { status, retryAfterSeconds });
    expect([after(1), after(3, 500), after(2000, 404), after(1, 429, 30)]).toEqual([1, 4, 60, 30]);
    expect([after(2, 400), after(3, 400)]).toEqual([2, undefined]);
    expect(retrySeconds({ tries: 9, is_old: true }, { status: 500 })).toBeUndefined();
  });
});
