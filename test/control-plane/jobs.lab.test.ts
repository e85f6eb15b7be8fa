import { afterAll, beforeAll, describe, expect, it } from "vitest";
import type { Answer, Task } from "../../control-plane/jobs/tasks";
import { movedRequest } from "../../control-plane/moves/destination";
import type { Destination } from "../../control-plane/moves/views";
import { waitFor } from "../../core/retry";
import type { TenantSpec } from "../../spec/types";
import { type TestDatabase, describePostgres } from "../support/postgres";
import { Script, later, resultOf } from "./scripted";
import { type Client, SHARED_KEYS, checkout, dryRunService, secondsAgo, specOf, stripeEvent } from "./support";

const DAY = 86_400;
const FAR = { expiresAt: "2099-01-01T00:00:00Z" };
const leftovers = [{ cloud: "linode", kind: "instance", id: "7", label: "hf-left" }];

describePostgres("jobs and billing, on PostgreSQL", (newDatabase) => {
  const script = new Script();
  let api: Client;
  let database: TestDatabase;
  const stops: (() => Promise<void>)[] = [];
  beforeAll(async () => {
    database = await newDatabase();
    const env = { DATABASE_URL: database.tcpUrl, HIVEFORGE_BACKUP_REPOSITORY: "/backups", ...SHARED_KEYS };
    // All at once, so that they race to make the tables.
    const [service, ...workers] = await Promise.all([
      dryRunService({ jobs: 0, env }),
      script.worker(env),
      script.worker(env),
    ]);
    ({ api } = service);
    stops.push(service.stop, ...workers.map(({ stop }) => stop));
  });
  afterAll(() => Promise.all(stops.map((stop) => stop())));

  const post = (name: string, more?: object) => api.send("POST", "/tenants", specOf(name, more));
  const reached = (slug: string, kind: string) =>
    waitFor(`${kind} of ${slug}`, 120, async () => script.kindsOf(slug).some((each) => each === kind) || undefined);
  /** As if its time had come. */
  const age = (slug: string, db = database) =>
    db.query(`UPDATE hiveforge_dry.plane_tenants SET spec_expires_at = '2020-01-01' WHERE slug = '${slug}'`);
  const orderOf = async (key: string) =>
    (await api.get("/orders")).orders.find(({ id }: { id: string }) => id === `cs_${key}`);
  const ended = (key: string, ago = 0) =>
    stripeEvent("customer.subscription.deleted", { id: `sub_${key}` }, secondsAgo(ago));
  const invoice = (key: string, outcome: string, ago = 0, periodEnd = secondsAgo(-30 * DAY)) => {
    const parent = { subscription_details: { subscription: `sub_${key}` } };
    return stripeEvent(
      `invoice.${outcome}`,
      { parent, lines: { data: [{ period: { end: periodEnd } }] } },
      secondsAgo(ago),
    );
  };

  describe.concurrent("a move", () => {
    const HETZNER = { cloud: "hetzner", region: "nbg1" };
    const moved = (outcome: string, spec: TenantSpec, message?: string): Answer => ({
      ...resultOf(message ? "FAILED" : "ACTIVE", { error: message ? { message } : null }),
      stack: { spec, defaulted: {}, healthySpec: spec, isShared: false, digest: outcome },
      value: { outcome },
    });
    async function built(name: string) {
      const slug = name.toLowerCase();
      await post(name);
      await api.settled(slug);
      const [{ spec, defaulted = {} }] = script.tasksOf(slug) as [Task];
      return { there: movedRequest({ spec, defaulted }, HETZNER as Destination, {}).spec };
    }

    it("keeps edits out while it runs, and leaves the new place in the spec", async () => {
      const [{ there }, running] = [await built("Mover"), later()];
      const refused = [{ servers: ["db"] }, { cloud: "aws" }].map((body) =>
        api.send("POST", "/tenants/mover/move", body),
      );
      expect((await Promise.all(refused)).map(({ status }) => status)).toEqual([422, 400]);
      script.on("mover", "move", running.line);
      expect((await api.send("POST", "/tenants/mover/move", HETZNER)).status).toBe(202);
      await reached("mover", "move");
      const others = [api.send("PATCH", "/tenants/mover", { tier: "pro" }), api.send("DELETE", "/tenants/mover/move")];
      expect((await Promise.all(others)).map(({ status }) => status)).toEqual([409, 409]);
      running.give(moved("moved", there));
      expect(await api.settled("mover")).toMatchObject({ status: "ACTIVE", error: null });
      expect((await api.get("/tenants/mover")).servers).toMatchObject([
        { ...HETZNER, plan: "cx23", image: "debian-13" },
      ]);
      expect((await api.send("PATCH", "/tenants/mover", { tier: "pro" })).status).toBe(202);
    });

    it("is carried on until it ends, also when it is too late to abandon it", async () => {
      const { there } = await built("Halfway");
      const isPaused = (action: string) =>
        api.until("halfway", ({ job }) => job?.state === "retrying" && job.action === action);
      script.on(
        "halfway",
        "move",
        moved("unfinished", there, "Run `hiveforge move halfway --finish`."),
        moved("moved", there),
      );
      const tooLate = {
        code: "input" as const,
        message: "Too late.",
        problems: [{ path: "--abandon", message: "Too late." }],
      };
      script.on("halfway", "abandon-move", { thrown: tooLate });
      await api.send("POST", "/tenants/halfway/move", HETZNER);
      expect((await isPaused("move")).error?.message).toBe("Send POST /tenants/halfway/move with {}.");
      await api.send("DELETE", "/tenants/halfway/move");
      await reached("halfway", "abandon-move");
      await isPaused("move");
      await api.send("POST", "/tenants/halfway/move", {});
      expect(await api.settled("halfway")).toMatchObject({ status: "ACTIVE", error: null });
      expect(script.tasksOf("halfway").map(({ kind, options }) => [kind, options.destination])).toEqual([
        ["up", undefined],
        ["move", HETZNER],
        ["abandon-move", undefined],
        ["move", undefined],
      ]);
    });
  });

  describe.concurrent("a job", () => {
    it("is followed by one more, with the last of the specs that came meanwhile", async () => {
      const first = later();
      script.on("edited", "up", first.line);
      await post("Edited");
      await reached("edited", "up");
      for (const tier of ["solo", "pro"]) await api.send("PUT", "/tenants/edited", specOf("Edited", { tier }));
      first.give(resultOf("ACTIVE"));
      await api.settled("edited");
      expect(script.tasksOf("edited").map(({ spec }) => spec.tier)).toEqual(["standard", "pro"]);
    });

    it("is stopped by a DELETE, which nothing overtakes", async () => {
      const teardown = later();
      script.on("dropped", "up", (aborted) =>
        aborted.then(() => resultOf("ROLLED_BACK", { error: { message: "No." } })),
      );
      script.on("dropped", "destroy", teardown.line);
      await post("Dropped");
      await reached("dropped", "up");
      expect((await api.send("DELETE", "/tenants/dropped")).status).toBe(202);
      expect((await api.send("PUT", "/tenants/dropped", specOf("Dropped", { tier: "pro" }))).status).toBe(409);
      expect((await post("Dropped")).status).toBe(409);
      teardown.give({});
      expect((await api.settled("dropped")).status).toBe("DESTROYED");
      expect(script.kindsOf("dropped")).toEqual(["up", "backup", "destroy"]);
    });

    it("waits out a rate limit", async () => {
      const retryAt = new Date(Date.now() + 5000).toISOString();
      let secondRun = 0;
      const limited = resultOf("FAILED", { error: { message: "Too many certificates.", retryAt } });
      script.on("limited", "up", limited, async () => ((secondRun = Date.now()), resultOf("ACTIVE")));
      expect(await api.create("Limited")).toMatchObject({ status: "ACTIVE", error: null });
      expect(secondRun).toBeGreaterThanOrEqual(Date.parse(retryAt));
      const waiting = { status: "PENDING", message: expect.stringMatching(/^Waiting until .* Too many certificates/) };
      expect(await api.events("limited")).toContainEqual(expect.objectContaining(waiting));
    });

    it("outlasts a cloud's outage, and waits ever longer for a busy tenant, in plain view", async () => {
      for (const code of ["cloud-api", "busy"] as const) {
        const first = later();
        script.on(code, "up", first.line);
        await post(code);
        await reached(code, "up");
        await database.query(`UPDATE hiveforge_dry.plane_tenants SET failures = 20 WHERE slug = '${code}'`);
        first.give({ thrown: { code, message: "Not now." } });
        const { job } = await api.until(code, ({ error }) => error);
        expect(job?.failures).toBe(21);
        expect(Date.parse(`${job?.retryAt}`) - Date.now()).toBeGreaterThan(30 * 60_000);
      }
      expect((await api.send("GET", "/metrics")).text).toMatch(/"run_delayed"} [2-9]/);
      for (const slug of ["cloud-api", "busy"]) {
        await api.send("POST", `/tenants/${slug}/retry`);
        expect((await api.settled(slug)).status).toBe("ACTIVE");
      }
    });

    it("that is refused says why, and leaves a tenant that can be deleted", async () => {
      const problems = [{ path: "LINODE_TOKEN", message: "is not set." }];
      script.on("refused", "up", ...Array(2).fill({ thrown: { code: "input", message: "No token.", problems } }));
      expect(await api.create("Refused", { protect: true })).toMatchObject({ status: "FAILED", error: { problems } });
      await api.send("PUT", "/tenants/refused", specOf("Refused"));
      await api.settled("refused");
      expect((await api.send("DELETE", "/tenants/refused")).status).toBe(202);
    });

    it("goes on with a failed teardown by itself, in plain view", async () => {
      const second = later();
      script.on("stuck", "destroy", resultOf("FAILED", { leftovers }), second.line);
      await api.create("Stuck");
      await api.send("DELETE", "/tenants/stuck");
      const failed = await api.until("stuck", ({ job }) => job?.failures === 1);
      expect(failed).toMatchObject({
        leftovers,
        error: { message: expect.stringContaining("billed: linode instance") },
      });
      expect((await api.send("GET", "/metrics")).text).toMatch(/"teardown_failed"} [1-9]/);
      second.give({});
      expect(await api.settled("stuck")).toMatchObject({ status: "DESTROYED", leftovers: [], error: null });
      const backups = script.tasksOf("stuck").filter(({ kind }) => kind === "backup");
      expect(backups.map(({ isResumed }) => isResumed)).toEqual([false, true]);
    });

    it("keeps a deleted tenant while its backup fails, until a DELETE does without", async () => {
      const full = { thrown: { code: "backup", message: "The disk is full." } } as const;
      script.on("unsaved", "backup", full, (aborted) => aborted.then(() => full));
      await api.create("Unsaved");
      expect((await api.send("DELETE", "/tenants/unsaved?force=true")).body.job.backup).toBe(true);
      expect(await api.until("unsaved", ({ error }) => error)).toMatchObject({
        job: { action: "destroy", backup: true },
        error: { message: expect.stringMatching(/kept until .* The disk is full\. .*\?backup=false/) },
      });
      await api.send("POST", "/tenants/unsaved/retry");
      await waitFor("the second backup", 120, async () => script.kindsOf("unsaved").length === 3 || undefined);
      expect((await api.send("DELETE", "/tenants/unsaved?backup=false")).body.job.backup).toBe(false);
      expect((await api.settled("unsaved")).status).toBe("DESTROYED");
      expect(script.kindsOf("unsaved")).toEqual(["up", "backup", "backup", "destroy"]);

      await api.create("Unsaved");
      await api.send("DELETE", "/tenants/unsaved");
      await api.settled("unsaved");
      expect(script.kindsOf("unsaved").slice(4)).toEqual(["up", "backup", "destroy"]);
    });

    it("destroys no tenant whose takeover was refused", async () => {
      script.on("foreign", "look", resultOf("ACTIVE", { stack: "foreign" }));
      script.on("foreign", "up", { thrown: { code: "input", message: "Held by another. If so, pass --rename." } });
      await api.create("Foreign");
      await api.send("PUT", "/tenants/foreign", specOf("Foreign"));
      expect((await api.settled("foreign")).error?.message).toMatch(/take it over under its own name/);
      await api.send("DELETE", "/tenants/foreign");
      await api.settled("foreign");
      expect(script.kindsOf("foreign")).toEqual(["up"]);
    });

    it("shows what a server has for the keys that its spec leaves out, and keeps that", async () => {
      const server = { label: "all-in-one", cloud: "linode", image: "linode/debian12", plan: "g6-standard-4" };
      script.on("settled", "up", { ...resultOf("ACTIVE"), stack: { healthySpec: { servers: [server] } } } as Answer);
      await api.create("Settled");
      expect((await api.get("/tenants/settled")).servers).toMatchObject([server]);
      expect((await post("Settled")).status).toBe(200);
      expect((await api.send("PUT", "/tenants/settled", specOf("Settled", { tier: "pro" }))).status).toBe(202);
      await api.settled("settled");
      expect(script.tasksOf("settled")[1]).toMatchObject({
        spec: { servers: [server] },
        defaulted: { "all-in-one": ["region", "plan", "image"] },
      });
    });

    it("deletes what a rollback left", async () => {
      script.on("littered", "up", resultOf("ROLLED_BACK", { leftovers, error: { message: "No.", step: "apt" } }));
      expect(await api.create("Littered")).toMatchObject({
        status: "ROLLED_BACK",
        leftovers: [],
        error: { step: "apt" },
      });
      expect(script.kindsOf("littered")).toEqual(["up", "destroy"]);
      expect(script.tasksOf("littered")[1]?.isRollback).toBe(true);
    });

    it("keeps an expired tenant until its backup has worked", async () => {
      script.on("expired", "backup", { thrown: { code: "backup", message: "The disk is full." } });
      await api.create("Expired", FAR);
      await age("expired");
      await api.until("expired", ({ status }) => status === "DESTROYED");
      expect(script.kindsOf("expired")).toEqual(["up", "backup", "backup", "destroy"]);
    });

    it("spares a tenant that is protected during its last backup", async () => {
      const backup = later();
      script.on("spared", "backup", backup.line);
      await api.create("Spared", FAR);
      await age("spared");
      await reached("spared", "backup");
      await api.send("PUT", "/tenants/spared", specOf("Spared", { ...FAR, protect: true }));
      backup.give({});
      expect((await api.settled("spared")).status).toBe("ACTIVE");
      expect(script.kindsOf("spared")).toEqual(["up", "backup", "up"]);
    });

    it("takes over nothing by a PUT that follows some other failure", async () => {
      script.on(
        "unseen",
        "look",
        { thrown: { code: "input", message: "No engine." } },
        resultOf("ACTIVE", { stack: "s" }),
      );
      await api.create("Unseen");
      await api.send("PUT", "/tenants/unseen", specOf("Unseen"));
      expect((await api.settled("unseen")).status).toBe("FAILED");
      expect(script.kindsOf("unseen")).toEqual([]);
    });

    it("touches no tenant that was made some other way, until a PUT says so", async () => {
      for (const slug of ["theirs", "adopted"]) script.on(slug, "look", resultOf("ACTIVE", { stack: slug }));
      expect((await api.create("Theirs")).error?.message).toMatch(/made outside the control plane/);
      await api.send("DELETE", "/tenants/theirs");
      await api.settled("theirs");
      expect(script.kindsOf("theirs")).toEqual([]);
      await api.create("Adopted");
      await api.send("PUT", "/tenants/adopted", specOf("Adopted"));
      expect((await api.settled("adopted")).status).toBe("ACTIVE");
    });
  });

  describe.concurrent("a suspension", () => {
    const ask = (slug: string, what: string) => api.send("POST", `/tenants/${slug}/${what}`);

    it("lasts through an edit and a reboot, and is asked for once", async () => {
      await api.create("Asleep");
      expect((await ask("asleep", "suspend")).status).toBe(202);
      await api.settled("asleep");
      expect((await ask("asleep", "suspend")).status).toBe(200);
      await api.send("PATCH", "/tenants/asleep", { name: "Fast asleep" });
      await api.settled("asleep");
      await ask("asleep", "reboot");
      expect((await api.settled("asleep")).status).toBe("SUSPENDED");
      expect((await api.get("/tenants?status=SUSPENDED&search=asleep")).tenants).toHaveLength(1);
      await ask("asleep", "resume");
      expect((await api.settled("asleep")).status).toBe("ACTIVE");
      expect(script.kindsOf("asleep")).toEqual(["up", "suspend", "up", "reboot", "resume"]);
    });

    it("follows the run in hand, and is undone by a resume that comes during it", async () => {
      const [edit, suspend] = [later(), later()];
      await api.create("Queued");
      script.on("queued", "up", edit.line);
      script.on("queued", "suspend", suspend.line);
      await api.send("PATCH", "/tenants/queued", { name: "Still queued" });
      await ask("queued", "suspend");
      edit.give(resultOf("ACTIVE"));
      await reached("queued", "suspend");
      await ask("queued", "resume");
      suspend.give({});
      expect((await api.settled("queued")).status).toBe("ACTIVE");
      expect(script.kindsOf("queued")).toEqual(["up", "up", "suspend", "resume"]);
    });

    it("that fails is tried again, and one that is refused is not", async () => {
      script.on("flaky", "suspend", { thrown: { message: "No route to host." } });
      script.on("shared", "suspend", { thrown: { code: "input", message: "Not this stack." } });
      for (const name of ["Flaky", "Shared"]) await ask((await api.create(name)).slug, "suspend");
      expect((await api.until("flaky", ({ error }) => error)).job).toMatchObject({ state: "retrying" });
      await ask("flaky", "retry");
      expect(await api.settled("flaky")).toMatchObject({ status: "SUSPENDED", error: null });
      expect(await api.settled("shared")).toMatchObject({
        status: "ACTIVE",
        error: { message: expect.stringContaining("Not this stack") },
      });
      expect(script.kindsOf("shared")).toEqual(["up", "suspend"]);
    });

    it("is over when a resume starts the app, although the edit that waited for it fails", async () => {
      script.on("woken", "resume", resultOf("FAILED", { error: { message: "The release was undone." } }));
      await ask((await api.create("Woken")).slug, "suspend");
      await api.settled("woken");
      await ask("woken", "resume");
      const error = { message: expect.stringContaining("The release was undone") };
      expect(await api.settled("woken")).toMatchObject({ status: "FAILED", suspended: null, error });
    });

    it("is refused for a tenant that was never healthy", async () => {
      script.on("unborn", "up", resultOf("ROLLED_BACK", { error: { message: "No." } }));
      await api.create("Unborn");
      expect((await ask("unborn", "suspend")).body).toMatchObject({
        status: 409,
        detail: expect.stringContaining("never been healthy"),
      });
    });
  });

  describe.concurrent("an edit", () => {
    it("changes only the keys of its patch, and keeps the secrets", async () => {
      const app = { image: "busybox:1", port: 80, env: { A: "1", B: "2" }, secretEnv: { KEY: "a secret value" } };
      await api.create("Patched", { app, ...FAR });
      const patch = { app: { env: { A: null, C: "3" }, health_path: "/up" }, expires_at: null };
      const type = { "content-type": "application/merge-patch+json" };
      expect((await api.send("PATCH", "/tenants/patched", patch, type)).status).toBe(202);
      expect((await api.settled("patched")).expiresAt).toBeNull();
      const { spec, defaulted } = script.tasksOf("patched")[1]!;
      expect(spec.app).toMatchObject({ image: "busybox:1", healthPath: "/up", secretEnv: app.secretEnv });
      expect(spec.app.env).toEqual({ B: "2", C: "3" });
      expect(defaulted).toEqual(script.tasksOf("patched")[0]!.defaulted);
      expect((await api.send("PATCH", "/tenants/patched", patch)).status).toBe(200);
    });

    it.each([
      [{ slug: "other" }, 422],
      [{ servers: [{ label: "new" }] }, 422],
      [{ servers: [{ ssh: { host: "192.0.2.1" } }] }, 422],
      [{ colour: "red" }, 422],
      [{ expiresat: null }, 422],
      [{ app: { imgae: null } }, 422],
      [[], 400],
    ])("is refused with the patch %j", async (patch, status) => {
      await post("Guarded");
      await api.settled("guarded");
      expect((await api.send("PATCH", "/tenants/guarded", patch)).status).toBe(status);
      expect(script.kindsOf("guarded")).toEqual(["up"]);
    });

    it("overwrites no other editor's", async () => {
      await api.create("Contested");
      const { headers, body: spec } = await api.send("GET", "/tenants/contested");
      const read = { "if-match": headers.get("etag")! };
      const put = (name: string, more = {}) => api.send("PUT", "/tenants/contested", { ...spec, name }, more);
      const both = await Promise.all([put("First", read), put("Second", read)]);
      expect(both.map(({ status }) => status).toSorted()).toEqual([202, 412]);
      expect((await api.send("PATCH", "/tenants/contested", { name: "Third" }, read)).status).toBe(412);

      await database.query("UPDATE hiveforge_dry.plane_tenants SET edited_by = 'shop' WHERE slug = 'contested'");
      expect((await put("Blind")).body).toMatchObject({ status: 428, detail: expect.stringContaining("by shop") });
      const patched = await api.send("PATCH", "/tenants/contested", { protect: false, tier: "pro" });
      expect((await put("Still blind")).status).toBe(428);
      expect((await put("Informed", { "if-match": patched.headers.get("etag") })).status).toBe(202);
    });

    it("keeps the price that was known when a look-up fails", async () => {
      const totals = [{ amount: 24, currency: "USD" }];
      const priced = (cost: object) => ({ ...resultOf("ACTIVE"), cost }) as Answer;
      script.on("priced", "up", priced({ totals, complete: true }), priced({ totals: [], complete: false }));
      await api.create("Priced");
      await api.send("PATCH", "/tenants/priced", { name: "Still priced" });
      expect((await api.settled("priced")).monthlyCost?.totals).toEqual(totals);
    });
  });

  describe.concurrent("Stripe's webhook", () => {
    it("takes nothing that is not freshly signed", async () => {
      const event = checkout("forged", "Forged");
      expect((await api.deliver(event, { secret: "whsec_other" })).status).toBe(400);
      expect((await api.deliver(event, { timestamp: secondsAgo(600) })).status).toBe(400);
      expect((await api.send("POST", "/billing/webhook", event)).status).toBe(400);
      expect((await api.send("POST", "/billing/webhook")).status).toBe(400);
      expect((await api.deliver(stripeEvent("charge.succeeded", {}))).status).toBe(200);
      expect(await orderOf("forged")).toBeUndefined();
    });

    it("makes one tenant of a checkout, from its tier's template and the name alone", async () => {
      const metadata = { tier: "pro", baseDomain: "other.test", slug: "other" };
      const events = [1, 2, 3].map(() => checkout("once", "Once\nsshPort: 1", { metadata }));
      const answers = await Promise.all([...events, ...events].map((event) => api.deliver(event)));
      expect(answers.map(({ status }) => status)).toEqual(Array(6).fill(200));
      await api.settled("once-sshport-1");
      expect((await api.get("/tenants?search=once")).tenants).toHaveLength(1);
      expect(script.tasksOf("once-sshport-1").map(({ spec }) => spec)).toMatchObject([
        { name: "Once sshPort: 1", tier: "pro", baseDomain: "ctfhive.test", sshPort: 22, servers: [{}, {}] },
      ]);
    });

    it("waits for a delayed payment, whichever event comes first", async () => {
      const unpaid = (key: string) => checkout(key, key, { payment_status: "unpaid" });
      const paid = (key: string) => checkout(key, key, {}, "checkout.session.async_payment_succeeded");
      await api.deliver(unpaid("slow"));
      expect(await orderOf("slow")).toMatchObject({ state: "unpaid", slug: null });
      for (const event of [paid("slow"), paid("crossed"), unpaid("crossed")]) await api.deliver(event);
      for (const slug of ["slow", "crossed"]) expect(await orderOf(slug)).toMatchObject({ state: "fulfilled", slug });
    });

    it("finds a slug for a name that gives none, a reserved one or a taken one", async () => {
      script.on("by-hand", "look", resultOf("ACTIVE", { stack: "by-hand" }));
      const names = { rocket: "🚀", admin: "Admin", twin1: "Twin", twin2: "Twin", hand: "By hand" };
      for (const [key, name] of Object.entries(names)) await api.deliver(checkout(key, name));
      await waitFor("another slug", 120, async () => (await orderOf("hand")).slug !== "by-hand" || undefined);
      const slugs = await Promise.all(Object.keys(names).map(async (key) => (await orderOf(key)).slug));
      expect(slugs.join(" ")).toMatch(/^tenant-\w{6} admin-\w{6} twin twin-\w{6} by-hand-\w{6}$/);
      for (const slug of slugs) expect((await api.settled(slug)).status).toBe("ACTIVE");
      expect(script.kindsOf("by-hand")).toEqual([]);
    });

    it("holds a paid order of an unknown tier for the operator", async () => {
      await api.deliver(checkout("gold", "Gold", { metadata: { tier: "gold" } }));
      expect((await api.get("/orders?state=held")).orders).toContainEqual(
        expect.objectContaining({ id: "cs_gold", problem: expect.stringContaining("gold") }),
      );
      expect((await api.send("POST", "/orders/cs_gold/retry")).status).toBe(409);
      expect((await api.send("POST", "/orders/cs_gold/retry", { tier: "solo" })).body.slug).toBe("gold");
      expect(await api.settled("gold")).toMatchObject({ status: "ACTIVE", tier: "solo" });
    });

    it("shows what a held order paid, and lets it be dismissed and fulfilled after all", async () => {
      const paid = { metadata: {}, amount_total: 4900, customer_details: { email: "buyer@customer.test" } };
      await api.deliver(checkout("euros", "Euros", { ...paid, currency: "eur" }));
      await api.deliver(checkout("yen", "Yen", { ...paid, currency: "jpy" }));
      expect(await orderOf("euros")).toMatchObject({
        amount: { amount: 49, currency: "EUR" },
        email: "buyer@customer.test",
      });
      expect((await orderOf("yen")).amount).toEqual({ amount: 4900, currency: "JPY" });
      expect((await api.get("/orders")).tiers.toSorted()).toEqual(["pro", "solo", "standard"]);
      expect((await api.send("POST", "/orders/cs_euros/dismiss")).body.state).toBe("dismissed");
      expect((await api.send("POST", "/orders/cs_euros/retry", { tier: "solo" })).body.slug).toBe("euros");
      expect((await api.send("POST", "/orders/cs_euros/dismiss")).status).toBe(409);
    });

    it("says so when a held order has lapsed", async () => {
      for (const event of [checkout("stale", "Stale", { metadata: {} }), ended("stale", 8 * DAY)])
        await api.deliver(event);
      const { status, body } = await api.send("POST", "/orders/cs_stale/retry", { tier: "solo" });
      expect([status, body.detail]).toEqual([409, expect.stringContaining("no tenant was made")]);
      expect(await orderOf("stale")).toMatchObject({ state: "lapsed", slug: null });
    });

    it("fulfils no repeat checkout with a tier that there is not", async () => {
      await api.deliver(checkout("fruit", "Fruit"));
      await api.deliver(checkout("fruit2", "Fruit", { customer: "cus_fruit", metadata: { tier: "banana" } }));
      expect(await orderOf("fruit2")).toMatchObject({ state: "held", problem: expect.stringContaining("banana") });
      expect((await api.send("POST", "/orders/cs_fruit2/retry", { tier: "banana" })).status).toBe(422);
      expect((await api.send("POST", "/orders/cs_fruit2/retry", { tier: "standard" })).body.slug).toBe("fruit");
    });

    it("suspends when a subscription ends, and resumes on a payment", async () => {
      await api.deliver(checkout("paused", "Paused"));
      await api.settled("paused");
      await api.deliver(ended("paused", 60));
      const suspended = await api.until("paused", ({ status }) => status === "SUSPENDED");
      expect(suspended).toMatchObject({ suspended: { by: "billing" }, suspendsAt: null });
      await api.deliver(invoice("paused", "paid"));
      expect(await api.settled("paused")).toMatchObject({ status: "ACTIVE", suspended: null });
      expect(script.kindsOf("paused")).toEqual(["up", "suspend", "resume"]);
    });

    it("resumes on a payment that comes during the last backup", async () => {
      const backup = later();
      script.on("saved", "backup", backup.line);
      await api.deliver(checkout("saved", "Saved"));
      await api.settled("saved");
      await api.deliver(ended("saved", 60));
      await api.until("saved", ({ status }) => status === "SUSPENDED");
      await database.query("UPDATE hiveforge_dry.plane_tenants SET billing_expires_at = now() WHERE slug = 'saved'");
      await reached("saved", "backup");
      await api.deliver(invoice("saved", "paid"));
      backup.give({});
      expect((await api.settled("saved")).status).toBe("ACTIVE");
      expect(script.kindsOf("saved")).toEqual(["up", "suspend", "backup", "resume"]);
    });

    it("lets no payment end an operator's suspension, and no end undo an operator's resume", async () => {
      for (const slug of ["barred", "indulged"]) {
        await api.deliver(checkout(slug, slug));
        await api.settled(slug);
        await api.deliver(ended(slug, 60));
        await api.until(slug, ({ status }) => status === "SUSPENDED");
      }
      await api.send("POST", "/tenants/barred/suspend");
      await api.deliver(invoice("barred", "paid"));
      await api.send("POST", "/tenants/indulged/resume");
      await api.settled("indulged");
      await api.deliver(invoice("indulged", "payment_failed"));
      expect(await api.status("barred")).toMatchObject({ status: "SUSPENDED", suspended: { by: "operator" } });
      expect(await api.status("indulged")).toMatchObject({ status: "ACTIVE", suspendsAt: null });
    });

    it("flags a failed payment, expires an ended subscription and forgives both", async () => {
      const after = async (event: object) => (await api.deliver(event), api.status("payer"));
      await api.deliver(checkout("payer", "Payer"));
      expect((await after(invoice("payer", "payment_failed", 500))).paymentFailed).toBe(true);
      expect((await after(invoice("payer", "paid", 600))).paymentFailed).toBe(true);
      const end = ended("payer", 400);
      const expiresAt = new Date((end.created + 7 * DAY) * 1000).toISOString();
      expect(await after(end)).toMatchObject({ paymentFailed: true, expiresAt });
      expect(await after(invoice("payer", "paid", 300, end.created))).toMatchObject({
        paymentFailed: false,
        expiresAt,
      });
      const periodEnd = secondsAgo(-30 * DAY);
      const [suspendsAt, later] = [periodEnd, periodEnd + 7 * DAY].map((at) => new Date(at * 1000).toISOString());
      const paidFor = { suspendsAt, expiresAt: later };
      expect(await after(invoice("payer", "paid", 200, periodEnd))).toMatchObject(paidFor);
      expect(await after(end)).toMatchObject(paidFor);
      expect((await api.get("/tenants?search=payer")).tenants).toMatchObject([paidFor]);
    });

    it("expires a cancelled subscription again once the time that was paid for is over", async () => {
      const periodEnd = secondsAgo(DAY);
      await api.deliver(checkout("spent", "Spent"));
      for (const event of [ended("spent", 3 * DAY), invoice("spent", "paid", 2 * DAY, periodEnd)])
        await api.deliver(event);
      expect((await api.status("spent")).expiresAt).toBe(new Date((periodEnd + 7 * DAY) * 1000).toISOString());
    });

    it("takes neither a saved card nor another purchase for a tenant's payment", async () => {
      for (const event of [checkout("gone", "Gone"), ended("gone", 8 * DAY)]) await api.deliver(event);
      await api.until("gone", ({ status }) => status === "DESTROYED");
      const same = { customer: "cus_gone", subscription: null };
      await api.deliver(checkout("card", "Gone", { ...same, mode: "setup", payment_status: "no_payment_required" }));
      await api.deliver(checkout("mug", "Gone", { ...same, mode: "payment", metadata: {} }));
      expect([await orderOf("card"), (await orderOf("mug")).state]).toEqual([undefined, "held"]);
      expect((await api.status("gone")).status).toBe("DESTROYED");
    });

    it.each(["input", "busy"] as const)(
      "spares a tenant that is paid for after a refused teardown: %s",
      async (code) => {
        const [slug, teardown] = [`whole-${code}`, later()];
        script.on(slug, "destroy", teardown.line);
        for (const event of [checkout(slug, slug), ended(slug, 8 * DAY)]) await api.deliver(event);
        await reached(slug, "destroy");
        await api.deliver(invoice(slug, "paid"));
        teardown.give({ thrown: { code, message: "Refused." } });
        expect(await api.settled(slug)).toMatchObject({ status: "ACTIVE", error: null });
        expect(script.kindsOf(slug)).toEqual(["up", "backup", "destroy"]);
      },
    );

    it("builds nothing unpaid when the grace period is made longer", async () => {
      await api.deliver(checkout("owing", "Owing"));
      for (const event of [ended("owing", 8 * DAY), ended("tardy", 8 * DAY), checkout("tardy", "Tardy")])
        await api.deliver(event);
      await api.until("owing", ({ status }) => status === "DESTROYED");
      const env = { DATABASE_URL: database.url, ...SHARED_KEYS };
      const kinder = await dryRunService({ jobs: 0, graceDays: 30, env });
      stops.push(kinder.stop);
      for (const key of ["owing", "tardy"]) await kinder.api.deliver(invoice(key, "payment_failed", 9 * DAY));
      expect(await api.status("owing")).toMatchObject({ status: "DESTROYED", paymentFailed: true });
      expect((await orderOf("tardy")).state).toBe("lapsed");
    });

    it("says which checkout no longer pays for a slug that is ordered anew", async () => {
      await api.deliver(checkout("reused", "Reused"));
      await api.send("DELETE", "/tenants/reused");
      await api.settled("reused");
      await api.create("Reused");
      await api.deliver(ended("reused"));
      expect((await api.status("reused")).expiresAt).toBeNull();
      expect(JSON.stringify(await api.events("reused"))).toContain("cs_reused no longer pays for it");
    });

    it("remembers an end that comes before its checkout", async () => {
      for (const event of [ended("early"), checkout("early", "Early")]) await api.deliver(event);
      expect((await api.status("early")).expiresAt).not.toBeNull();
      for (const event of [ended("late", 8 * DAY), checkout("late", "Late")]) await api.deliver(event);
      expect(await orderOf("late")).toMatchObject({ state: "lapsed", slug: null });
    });

    it("keeps the tenant of a customer who subscribes anew, even before the old end is heard of", async () => {
      const anew = checkout("loyal2", "LOYAL", { customer: "cus_loyal" });
      for (const event of [checkout("loyal", "Loyal"), anew, ended("loyal", 8 * DAY)]) await api.deliver(event);
      expect((await api.get("/tenants?search=loyal")).tenants).toMatchObject([{ slug: "loyal", expiresAt: null }]);
    });

    it.each([
      ["backup", ["up", "backup"]],
      ["destroy", ["up", "backup", "destroy", "up"]],
    ] as const)("honours a payment that comes during the %s", async (kind, kinds) => {
      const [slug, task] = [`in-${kind}`, later()];
      script.on(slug, kind, task.line);
      for (const event of [checkout(slug, slug), ended(slug, 8 * DAY)]) await api.deliver(event);
      await reached(slug, kind);
      const periodEnd = secondsAgo(-30 * DAY);
      await api.deliver(invoice(slug, "paid", 0, periodEnd));
      task.give({});
      const expiresAt = new Date((periodEnd + 7 * DAY) * 1000).toISOString();
      expect(await api.settled(slug)).toMatchObject({ status: "ACTIVE", expiresAt });
      expect(script.kindsOf(slug)).toEqual(kinds);
    });

    it("holds a payment for a tenant that would expire as soon as it was built", async () => {
      await api.create("Dated", FAR);
      await age("dated");
      await api.until("dated", ({ status }) => status === "DESTROYED");
      await api.deliver(checkout("dated", "Dated", { metadata: { tenant: "dated" } }));
      expect(await orderOf("dated")).toMatchObject({ state: "held", problem: expect.stringContaining("has passed") });
    });

    it("builds anew what expired and is then paid for, but not what the operator destroyed", async () => {
      for (const slug of ["lapsed", "banned"]) await api.deliver(checkout(slug, slug));
      await api.send("DELETE", "/tenants/banned");
      for (const slug of ["lapsed", "banned"]) {
        await api.deliver(ended(slug, 8 * DAY));
        await api.until(slug, ({ status }) => status === "DESTROYED");
        await api.deliver(invoice(slug, "paid"));
      }
      expect((await api.settled("lapsed")).status).toBe("ACTIVE");
      expect((await api.settled("banned")).status).toBe("DESTROYED");
    });
  });

  it("acknowledges no order whose job could not be stored", async () => {
    await database.query("ALTER TABLE hiveforge_dry_jobs.job ADD CONSTRAINT refuse CHECK (data->>'slug' <> 'unlucky')");
    expect((await post("Unlucky")).body).toMatchObject({
      status: 500,
      detail: expect.stringMatching(/refused a query/),
    });
    expect((await api.deliver(checkout("unlucky", "Unlucky"))).status).toBe(500);
    expect([(await api.send("GET", "/tenants/unlucky")).status, await orderOf("unlucky")]).toEqual([404, undefined]);
  });

  it("asks for a request again when the database's trouble will pass", async () => {
    await database.query("CREATE FUNCTION no_room() RETURNS boolean AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql");
    await database.query("ALTER TABLE hiveforge_dry.plane_tenants ADD CHECK (slug <> 'full' OR no_room())");
    expect((await post("Full")).status).toBe(503);
  });

  it("shares no row with a live service, and opens for no other passphrase", async () => {
    const env = { DATABASE_URL: database.url, ...SHARED_KEYS };
    const live = await dryRunService({ jobs: 0, target: { mode: "live" }, env: { ...env, STRIPE_WEBHOOK_SECRET: "" } });
    expect(await live.api.get("/tenants").finally(live.stop)).toMatchObject({ mode: "live", tenants: [] });
    await expect(dryRunService({ env: { ...env, PULUMI_CONFIG_PASSPHRASE: "other" } })).rejects.toThrow(/PASSPHRASE/);
  });

  it("is not torn down unsaved by a worker that lacks the service's repository, until that is forgotten", async () => {
    const own = await newDatabase();
    const env = { DATABASE_URL: own.url, ...SHARED_KEYS };
    const service = await dryRunService({ jobs: 0, env: { ...env, HIVEFORGE_BACKUP_REPOSITORY: "/backups" } });
    stops.push(service.stop, (await script.worker(env)).stop, (await dryRunService({ jobs: 0, env })).stop);
    await service.api.create("Astray");
    await age("astray", own);
    expect((await service.api.until("astray", ({ error }) => error)).error?.message).toMatch(/this worker has none/);
    expect(script.kindsOf("astray")).toEqual(["up"]);
    stops.push((await dryRunService({ jobs: 0, env, forgetBackups: true })).stop);
    await service.api.send("POST", "/tenants/astray/retry");
    expect((await service.api.settled("astray")).status).toBe("DESTROYED");
    expect(script.kindsOf("astray")).toEqual(["up", "backup", "destroy"]);
  });

  it.each([
    [{ jobs: 0 }, /--jobs: is 0/],
    [{ forgetBackups: true, env: { RESTIC_REPOSITORY: "/backups" } }, /--forget-backups: does not go with/],
  ])("does not start with %j", async (options, message) => {
    await expect(dryRunService(options)).rejects.toThrow(message);
  });

  it("lets a stopping worker finish its job, or hand it to another", async () => {
    const env = { DATABASE_URL: (await newDatabase()).url, ...SHARED_KEYS };
    const service = await dryRunService({ jobs: 0, env });
    stops.push(service.stop);
    const [first, second] = [later(), later()];
    script.on("handed", "up", first.line, second.line);
    await service.api.send("POST", "/tenants", specOf("Handed"));
    const hasty = await script.worker(env);
    await reached("handed", "up");
    await hasty.stop();
    expect((await service.api.status("handed")).job).toMatchObject({ state: "queued", failures: 0 });
    const patient = await script.worker(env);
    await waitFor("the second run", 120, async () => script.kindsOf("handed").length === 2 || undefined);
    const stopping = patient.stop(new AbortController().signal);
    second.give(resultOf("ACTIVE"));
    await stopping;
    expect((await service.api.status("handed")).status).toBe("ACTIVE");
  });
});
