import { spawnSync } from "node:child_process";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { type ServeOptions, type Service, startWorker } from "../../control-plane";
import { describeBrowser } from "../support/browser";
import { type MemoryClouds, startMemoryClouds } from "../support/memory-world";
import { type TestDatabase, describePostgres } from "../support/postgres";
import { BASE, HIVEFORGE, scratch } from "../support/tenants";
import { button, eventually, hasFocus, heading, inspect, link, loseAnswer, sees, signIn, visit } from "./page-support";
import { SHARED_KEYS, TOKEN, checkout, dryRunService, secondsAgo, specOf, stripeEvent } from "./support";

const HOSTILE = "<script>alert(1)</script> | @everyone";
const DAY = 86_400;
const PLANE = "hiveforge_dry";

// On PostgreSQL the worker can be held back, and rows can be put in states that no dry run reaches or stays in.
// The tests build one fleet, in this order.
describePostgres("the operator's page", (newDatabase) =>
  describeBrowser("in Chromium", (browser) => {
    let db: TestDatabase;
    let clouds: MemoryClouds;
    let service: Awaited<ReturnType<typeof dryRunService>>;
    let worker: Service | undefined;
    let options: ServeOptions;
    const failing = new Set(["globex"]);

    const work = async () => void (worker = await startWorker({ ...options, jobs: 1 }));
    const rest = async () => void (await worker?.stop(), (worker = undefined));
    const names = (page: Page) => page.getByRole("rowheader").getByRole("link").allTextContents();
    // The fleet's search box has "name" in its label too, and stays for a moment after a click on a link.
    const nameField = (page: Page) => page.getByLabel(/^Name/);
    const status = (page: Page) => page.locator(".title [role=status]").textContent();

    async function open(fragment = "") {
      const page = await visit(browser(), service.api.url, fragment);
      await signIn(page);
      await button(page, "Sign out").waitFor();
      return page;
    }

    async function restart(env: object = {}) {
      const port = Number(new URL(service.api.url).port);
      service = await dryRunService({ ...options, port, env: { ...options.env, ...env } });
    }

    beforeAll(async () => {
      [db, clouds] = await Promise.all([newDatabase(), startMemoryClouds()]);
      const own = { PATH: process.env.PATH, HIVEFORGE_HOME: scratch(), DATABASE_URL: db.url };
      const failOn = (slug: string) => (failing.has(slug) ? [/app_https/] : []);
      options = { env: { ...clouds.env, ...SHARED_KEYS, ...own }, jobs: 0, target: { mode: "dry-run", failOn } };
      service = await dryRunService(options);
    });
    afterAll(async () => {
      await Promise.all([rest(), service?.stop()]);
      await clouds?.close();
    });

    it("is served to anyone under a strict policy, and opens nothing else", async () => {
      const { status, headers } = await fetch(service.api.url);
      expect(status).toBe(200);
      expect(headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';.*trusted-types/);
      expect(headers.get("content-security-policy")).not.toMatch(/unsafe|\*|https?:|data:/);
      for (const path of ["/page/main.tsx", "/page/", "/tenants"]) {
        expect((await fetch(service.api.url + path)).status).toBe(401);
      }
    });

    it("asks for the token, keeps it for reloads and new tabs, and forgets it on signing out", async () => {
      const page = await visit(browser(), service.api.url, "#/orders");
      for (const wrong of ["tøken ✓", "wrong"]) {
        await signIn(page, wrong);
        await sees(page, "That is not this service's token");
      }
      await inspect(page, "sign-in");
      await signIn(page, ` ${TOKEN} `);
      await heading(page, "No order is held").waitFor();
      await page.reload();
      await link(page, "Fleet").click();
      await heading(page, "No tenants yet").waitFor();
      await inspect(page, "empty");

      const other = await page.context().newPage();
      await other.goto(`${service.api.url}/#/tenants/nobody`);
      await heading(other, "There is no such tenant").waitFor();
      await other.goto(`${service.api.url}/#/%zz`);
      await heading(other, "Not found").waitFor();
      await button(other, "Sign out").click();
      await sees(page, "You are signed out");
      expect(await page.evaluate("sessionStorage.length + localStorage.length + document.cookie.length")).toBe(0);
    });

    it("stays signed out when a tab comes back from another address", async () => {
      const page = await open();
      const away = await page.context().newPage();
      await away.goto(service.api.url);
      await heading(away, "Fleet").waitFor();
      await away.goto(`${service.api.url}/healthz`);
      await button(page, "Sign out").click();
      await away.goBack();
      await sees(away, "You are signed out");
      await page.reload();
      await heading(page, "Sign in").waitFor();
      expect(await away.evaluate("sessionStorage.length")).toBe(0);
      await signIn(page);
      await heading(away, "Fleet").waitFor();
    });

    it("refuses a date that is half typed or does not exist, and names no flag", async () => {
      const page = await open("#/new");
      const problems = () => page.locator(".notes .bad").allTextContents();
      for (const typed of ["02312099", "02"]) {
        await page.getByLabel("Expires on").pressSequentially(typed);
        await button(page, "Create tenant").click();
        await eventually(problems).toEqual([expect.stringMatching(/^expiresAt is not a whole date/)]);
        await button(page, "Clear").click();
        await button(page, "Create tenant").click();
        await sees(page, "The spec has 2 problems");
      }
      expect(await problems()).toEqual([expect.stringMatching(/^name .*Training\.$/), expect.stringMatching(/^baseD/)]);
      expect(await page.locator("main").textContent()).not.toContain("--");
    });

    it("keeps each server's problems with it when another is removed", async () => {
      const page = await open("#/new");
      for (let added = 0; added < 2; added++) await button(page, "Add a server").click();
      await page.getByLabel("Region").nth(0).fill("no where");
      await page.getByLabel("Plan").nth(2).fill("no plan");
      await button(page, "Create tenant").click();
      await sees(page, "servers[0].region");
      await button(page, "Remove server 1").click();
      await sees(page, "servers[1].plan");
      const marked = await page.locator(":is([id$=region], [id$=plan])[aria-invalid=true]").all();
      expect(await Promise.all(marked.map((field) => field.inputValue()))).toEqual(["no plan"]);
    });

    it("keeps a half-filled form over Back, a reload and a new sign-in, and stores no JSON", async () => {
      const page = await open();
      const name = () => nameField(page).inputValue();
      await link(page, "New tenant").click();
      await nameField(page).fill("Half done");
      await page.goBack();
      await link(page, "New tenant").click();
      expect(await name()).toBe("Half done");
      await page.reload();
      await button(page, "Edit as JSON").click();
      await page.getByLabel("Spec").fill('{"serverSecret": "hush"');
      await page.goBack();
      await page.goForward();
      expect(await page.getByLabel("Spec").inputValue()).toContain("hush");
      expect(await page.evaluate("JSON.stringify([sessionStorage, localStorage])")).not.toContain("hush");
      await button(page, "Sign out").click();
      await signIn(page);
      expect(await name()).toBe("Half done");
      await link(page, "Cancel").click();
      await link(page, "New tenant").click();
      expect(await name()).toBe("");
    });

    it("shows each problem of a spec beside its key, creates the tenant and follows its run", async () => {
      const page = await open("#/new");
      await nameField(page).fill("Acme Training");
      await page.getByLabel("Base domain").fill("not a domain");
      await button(page, "Add a server").click();
      await button(page, "Add a server").click();
      await page.getByLabel("Role").nth(0).selectOption("edge");
      await page.getByLabel("Role").nth(2).selectOption("app");
      await page.getByLabel("Region").nth(2).fill("no where");
      await button(page, "Remove server 2").click();
      await button(page, "Create tenant").click();
      await sees(page, "The spec has 2 problems");
      const problems = await page.locator("[aria-invalid=true] + .notes").allTextContents();
      expect(problems).toEqual([
        expect.stringMatching(/^baseDomain \w/),
        expect.stringMatching(/^servers\[1]\.region \w/),
      ]);
      await inspect(page, "create");

      await page.getByLabel("Base domain").fill(BASE);
      await page.getByLabel("Region").nth(1).fill("us-ord");
      await page.getByLabel("Protect it").check();
      await page.getByLabel("Expires on").fill("2020-01-31");
      await button(page, "Create tenant").click();
      await page.locator(".notes").getByText("is in the past").waitFor();
      await page.getByLabel("Expires on").fill("2099-01-31");
      await button(page, "Create tenant").click();
      await sees(page, "Provisioning is queued");
      expect(await service.api.get("/tenants/acme-training")).toMatchObject({
        ...{ protect: true, expiresAt: "2099-01-31T00:00:00.000Z" },
        servers: [{ role: "edge" }, { role: "app", region: "us-ord" }],
      });
      expect(await page.locator(".phase:not(.pending)").count()).toBe(0);

      await work();
      await eventually(() => status(page)).toMatch(/Active/);
      // Only the stream brings this.
      await sees(page, "It is healthy.");
      const app = (await service.api.status("acme-training")).servers[1]!;
      const card = page.getByRole("region", { name: "Server app" });
      expect(await card.locator(".phase.ok b").allTextContents()).toEqual(app.phases.map(({ name }) => name));
      expect(await card.locator(".track span").count()).toBe(app.phases.length);
      await card.getByText(app.probes[0]!.name, { exact: true }).last().waitFor();
      await card.locator("summary").first().press("Enter");
      await card.getByText(app.phases[0]!.steps[0]!.step, { exact: true }).waitFor();
      await inspect(page, "tenant");

      await button(page, "Destroy…").click();
      await sees(page, "This tenant is protected");
      expect(await button(page, "Destroy tenant").isDisabled()).toBe(true);
    });

    it("takes a spec as JSON, and shows a hostile name as text in every view", async () => {
      const page = await open("#/new");
      await button(page, "Edit as JSON").click();
      for (const [json, answer] of [
        ["{", "The spec is not JSON"],
        [JSON.stringify(specOf(HOSTILE, { sshPrt: 22 })), "sshPrt is not a key"],
      ] as const) {
        await page.getByLabel("Spec").fill(json);
        await button(page, "Create tenant").click();
        await page.locator(".notice, .notes").getByText(answer).waitFor();
      }
      await page
        .getByLabel("Spec")
        .fill(JSON.stringify(specOf(HOSTILE, { slug: "hostile", serverSecret: "hush".repeat(5) })));
      await button(page, "Create tenant").click();
      await heading(page, HOSTILE).waitFor();
      await eventually(() => page.title()).toBe(`${HOSTILE} · hiveforge`);
      await link(page, "Spec").click();
      await page.locator("pre").getByText(HOSTILE).waitFor();
      await inspect(page, "spec");
      expect(await page.content()).not.toContain("hush");
      await button(page, "Destroy…").click();
      await heading(page, `Destroy ${HOSTILE}?`).waitFor();
      await page.keyboard.press("Escape");

      await service.api.settled("hostile");
      await db.query(`UPDATE ${PLANE}.plane_tenants SET url = 'javascript:alert(1)' WHERE slug = 'hostile'`);
      await link(page, "hiveforge").click();
      await eventually(() => names(page)).toEqual(["Acme Training", HOSTILE]);
      await sees(page, "javascript:alert(1)");
      expect(await page.locator("body script, a[href^=javascript]").count()).toBe(0);
    });

    it("shows the failing step's command and output, and retries", async () => {
      const { error } = await service.api.create("Globex");
      const page = await open("#/tenants/globex");
      await sees(page, `Failed at ${error!.server} › ${error!.phase} › app_https`);
      expect(await page.locator(".notice pre").allTextContents()).toEqual([
        error!.command!.trimEnd(),
        error!.output!.trimEnd(),
      ]);
      await inspect(page, "failed");
      failing.clear();
      await button(page, "Retry").click();
      await eventually(() => status(page)).toBe("Active");
      expect(await page.getByText("Failed at").count()).toBe(0);
      expect(await service.api.runs("globex")).toBe(2);
    });

    it("shows the audit trail with its verdict, and where it was altered", async () => {
      const page = await open("#/tenants/globex/audit");
      await sees(page, "Verdict: intact");
      await sees(page, "Records 0 to 99");
      const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download the log").click()]);
      const file = join(scratch(), download.suggestedFilename());
      await download.saveAs(file);
      const env = { PATH: process.env.PATH, HIVEFORGE_HOME: scratch(), ...SHARED_KEYS };
      const [node, ...args] = [...HIVEFORGE, "audit", "verify", "--log", file];
      const verified = spawnSync(node!, args, { env, encoding: "utf8" });
      expect(verified.status, verified.stdout + verified.stderr).toBe(0);

      await db.query(
        `UPDATE hiveforge.audit_records SET line = replace(line, '"ts":"', '"ts":"<b>') WHERE tenant = 'globex' AND seq = 101`,
      );
      await page.reload();
      await sees(page, "Verdict: altered");
      await link(page, "Go to record 101").click();
      await sees(page, /Records 99 to/);
      await inspect(page, "audit");
    });

    it("marks the line at which a damaged log breaks, and still goes to its end and downloads it", async () => {
      const lines = `hiveforge.audit_records SET line = `;
      const page = await open();
      async function marked(from: number) {
        await page.goto(`${service.api.url}/#/tenants/globex/audit?from=${from}`);
        await page.reload();
        return page.locator(".record.altered summary").textContent();
      }
      await db.query(`UPDATE ${lines} left(line, 30) WHERE tenant = 'globex' AND seq = 40`);
      expect(await marked(38)).toMatch(/^40.*unreadable/);
      await db.query(`UPDATE hiveforge.audit_records SET seq = seq + 9000 WHERE tenant = 'globex' AND seq >= 35`);
      await db.query(`INSERT INTO hiveforge.audit_records
        SELECT tenant, dry_run, 35, line FROM hiveforge.audit_records WHERE tenant = 'globex' AND seq = 3`);
      expect(await marked(33)).toMatch(/^35/);
      await db.query(`DELETE FROM hiveforge.audit_records WHERE tenant = 'globex' AND seq = 30`);
      expect(await marked(28)).toMatch(/^30/);
      await db.query(`UPDATE ${lines} replace(line, '"seq":20', '"seq":20.5') WHERE tenant = 'globex' AND seq = 20`);
      expect(await marked(0)).toMatch(/^20/);
      await page.locator(".record.altered summary").click();
      await sees(page, '"seq": 20.5');
      const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download the log").click()]);
      expect(await download.failure()).toBeNull();
      const { text } = await service.api.send("GET", "/tenants/globex/audit.jsonl");
      const total = text.trimEnd().split("\n").length;
      await link(page, "Last").click();
      await sees(page, `Records ${total - 100} to ${total - 1}, of ${total} in all`);
    });

    it("lists a held order, and gives it its tenant", async () => {
      const paid = { amount_total: 4900, currency: "eur", customer_email: "peter@initech.example" };
      await service.api.deliver(checkout("initech", "Initech", { metadata: { tier: "gold" }, ...paid }));
      const page = await open();
      await link(page, "Held orders 1").click();
      await sees(page, 'There is no template for the tier "gold"');
      await sees(page, "€49.00 · peter@initech.example");
      await inspect(page, "orders");
      await button(page, "Retry order").click();
      await sees(page, "No tenant was made");
      await page.getByLabel("Tier").selectOption("solo");
      await button(page, "Retry order").click();
      await eventually(() => status(page)).toBe("Active");
      expect((await service.api.status("initech")).tier).toBe("solo");
    });

    it("says that a lapsed order has no tenant, and dismisses another", async () => {
      for (const name of ["Late", "Refunded"])
        await service.api.deliver(checkout(name, name, { metadata: { tier: "x" } }));
      await service.api.deliver(
        stripeEvent("customer.subscription.deleted", { id: "sub_Late" }, secondsAgo(400 * DAY)),
      );
      const page = await open("#/orders");
      const order = (name: string) => page.getByRole("listitem").filter({ has: heading(page, name) });
      await order("Late").getByLabel("Tier").selectOption("solo");
      await order("Late").getByRole("button", { name: "Retry order" }).click();
      await page.getByRole("region", { name: "Lapsed" }).getByText("has lapsed, so no tenant was made").waitFor();
      await order("Refunded").getByRole("button", { name: "Dismiss…" }).click();
      await button(page, "Dismiss order").click();
      await page.getByRole("region", { name: "Dismissed" }).getByText("Refunded", { exact: true }).waitFor();
      await heading(page, "No order is held").waitFor();
      expect(await page.getByText("has its tenant").count()).toBe(0);
    });

    it("keeps the fleet fresh, with each tenant's URL, cost, expiry and payment", async () => {
      const page = await open();
      const row = page.getByRole("row", { name: /Acme Training/ });
      expect(await row.textContent()).toMatch(/Active.*Protected.*\$48\.00Jan 31, 2099in \d+ years/);
      expect(await row.getByRole("link").last().getAttribute("href")).toBe(
        (await service.api.status("acme-training")).url,
      );
      await service.api.deliver(stripeEvent("invoice.payment_failed", { subscription: "sub_initech" }));
      await page.getByRole("row", { name: /Initech.*Payment failed/ }).waitFor();

      await service.api.deliver(stripeEvent("customer.subscription.deleted", { id: "sub_initech" }, secondsAgo(-DAY)));
      const lines = { data: [{ amount: 4900, period: { end: Date.parse("2098-06-01") / 1000 } }] };
      await service.api.deliver(
        stripeEvent("invoice.paid", { subscription: "sub_initech", lines }, secondsAgo(-DAY - 1)),
      );
      await page.getByRole("row", { name: /Initech.*, 2098 Suspends Jun 1, 2098/ }).waitFor();
      await inspect(page, "fleet");
    });

    it("destroys only once the slug is typed, by keyboard alone", async () => {
      await service.api.settled("initech");
      const page = await open("#/tenants/initech");
      // This action appears only once no job is under way.
      await button(page, "Repair…").waitFor();
      await hasFocus(page, "h1");
      for (const key of [...Array<string>(6).fill("Tab"), "Enter"]) await page.keyboard.press(key);
      await hasFocus(page, "#confirmation");
      await page.keyboard.type("initec\n");
      await inspect(page, "destroy");
      await page.getByLabel("Back it up first").uncheck();
      await sees(page, "No backup is made first");
      await page.keyboard.press("Escape");
      await hasFocus(page, "button.danger");
      expect(await service.api.status("initech")).toMatchObject({ status: "ACTIVE", job: null });

      await page.keyboard.press("Enter");
      await hasFocus(page, "#confirmation");
      await page.keyboard.type("initech\n");
      await eventually(() => status(page)).toMatch(/Destroyed/);
      expect((await service.api.status("initech")).status).toBe("DESTROYED");
      expect(JSON.stringify(await service.api.events("initech"))).toContain("Its destruction was asked for.");
    });

    it("warns of a name that a tenant has, or had", async () => {
      const page = await open("#/new");
      await nameField(page).fill("ACMÉ training");
      await sees(page, "A tenant already has this slug");
      await page.getByLabel("Slug").fill("acme-two");
      await sees(page, "A tenant already has this name");
      await page.getByLabel("Slug").fill("");
      await page.getByLabel("Base domain").fill(BASE);
      await nameField(page).fill("Initech");
      await sees(page, "A destroyed tenant had this slug");
      await nameField(page).fill("Globex");
      await page.getByLabel("Tier").selectOption("pro");
      await sees(page, "A tenant already has this slug");
      await button(page, "Create tenant").click();
      await sees(page, "globex is held by a tenant with another spec. Set another slug, or edit that tenant.");
    });

    it("finds out what was done when the answer is lost", async () => {
      const page = await open("#/new");
      await nameField(page).fill("Unheard");
      await page.getByLabel("Base domain").fill(BASE);
      await loseAnswer(page, "POST", /\/tenants$/);
      await button(page, "Create tenant").click();
      await eventually(() => status(page)).toBe("Active");

      await button(page, "Destroy…").click();
      await page.locator("#confirmation").fill("unheard");
      await page.route("**/tenants/unheard", (route) => route.abort(), { times: 1 });
      await button(page, "Destroy tenant").click();
      await sees(page, "No answer came, so this may have been done");
      await loseAnswer(page, "DELETE", /\/unheard$/);
      await button(page, "Destroy tenant").click();
      await eventually(() => status(page)).toBe("Destroyed");
      await page.getByRole("dialog").waitFor({ state: "detached" });
      await db.query(`DELETE FROM ${PLANE}.plane_tenants WHERE slug = 'unheard'`);
    });

    it("finds a host name and a name without its accents, and sums the cost of what it shows", async () => {
      const { url } = await service.api.create("Café Zürich", { slug: "bistro" });
      await db.query(`UPDATE ${PLANE}.plane_tenants SET outcome = 'FAILED', cost = $1 WHERE slug = 'bistro'`, [
        { totals: [{ amount: 7, currency: "USD" }], complete: false },
      ]);
      const page = await open("#/?status=FAILED");
      await sees(page, "1 matching tenant, $7.00 a month at listed prices. The price of 1 tenant is missing");
      for (const search of ["cafe zurich", new URL(url!).host]) {
        await link(page, "hiveforge").click();
        await eventually(() => names(page)).toContain("Globex");
        await page.getByRole("searchbox").fill(search);
        await eventually(() => names(page)).toEqual(["Café Zürich"]);
      }
      await db.query(`DELETE FROM ${PLANE}.plane_tenants WHERE slug = 'bistro'`);
    });

    it("shows a teardown that waits for its backup, and does without when asked", async () => {
      await service.api.create("Unsaved");
      await db.query(`UPDATE ${PLANE}.plane_tenants SET action = 'destroy', job_id = gen_random_uuid(),
        job_state = 'retrying', failures = 3, error = 'The disk is full.' WHERE slug = 'unsaved'`);
      const page = await open("#/tenants/unsaved");
      await sees(page, "Nothing is deleted until it has been backed up");
      await sees(page, "The disk is full.");
      await button(page, "Destroy with no backup…").click();
      await page.locator("#confirmation").fill("unsaved");
      await inspect(page, "no-backup");
      await page.keyboard.press("Enter");
      await eventually(() => status(page)).toMatch(/Destroyed/);
      expect(JSON.stringify(await service.api.events("unsaved"))).toContain("with no backup");
      await db.query(`DELETE FROM ${PLANE}.plane_tenants WHERE slug = 'unsaved'`);
    });

    it("draws a phase while it runs, and names leftovers that are billed", async () => {
      await rest();
      await service.api.send("POST", "/tenants", specOf("Hooli"));
      const phase = (await service.api.status("hooli")).servers[0]!.phases[0]!.name;
      const page = await open("#/tenants/hooli");
      await sees(page, "Provisioning is queued");
      const leftovers = [{ cloud: "linode", kind: "server", id: "4711", label: "hf-hooli" }];
      await db.query(`INSERT INTO ${PLANE}.plane_reports VALUES ('hooli', $1)`, [
        { servers: [], leftovers, warnings: [], error: null },
      ]);
      await db.query(
        `WITH tenant AS (UPDATE ${PLANE}.plane_tenants SET job_state = 'running', last_event = 2 WHERE slug = 'hooli')
         INSERT INTO ${PLANE}.plane_events VALUES ('hooli', 2, now() - interval '1 minute', $1)`,
        [{ type: "phase", state: "started", server: "all-in-one", phase }],
      );
      await sees(page, "1 leftover may still be billed");
      await sees(page, "linode server hf-hooli, id 4711");
      const clock = () => page.locator(".phase.running summary .number").textContent();
      const first = await clock();
      expect(first).toMatch(/^\d+ min \d+ s$/);
      await eventually(clock).not.toBe(first);
      await inspect(page, "running");
    });

    it("pages, searches and filters 10,000 tenants, and goes back through each step", async () => {
      await db.query(
        `INSERT INTO ${PLANE}.plane_tenants (slug, name, tier, sealed_spec, spec_digest, protect, outcome)
         SELECT 'z' || n, 'Zed ' || n, 'solo', '', '', false, CASE WHEN n % 1000 = 0 THEN 'FAILED' ELSE 'ACTIVE' END
         FROM generate_series(10000, 19999) AS n`,
      );
      const page = await open();
      const first = () => eventually(async () => (await names(page))[0]);
      await sees(page, "1 to 50 of 10,005 tenants");
      await page.getByRole("searchbox").pressSequentially("zed 1");
      await sees(page, "1 to 50 of 10,000 tenants");
      expect(await page.getByRole("row").count()).toBe(51);
      for (const [name, then] of [
        ["Next", 10050],
        ["Next", 10100],
        ["Previous", 10050],
      ] as const) {
        await link(page, name).click();
        await first().toBe(`Zed ${then}`);
      }
      await page.reload();
      await first().toBe("Zed 10050");
      await sees(page, "51 to 100 of 10,000 tenants");
      await link(page, "Previous").click();
      await first().toBe("Zed 10000");
      await page.goBack();
      await link(page, "Failed 10").click();
      await sees(page, "1 to 10 of 10 tenants");
      await page.goBack();
      await first().toBe("Zed 10050");
      await page.getByRole("searchbox").fill("100% & #none?");
      await heading(page, "No tenant matches").waitFor();
      await link(page, "Show all tenants").click();
      await first().toBe("Acme Training");
      await page.goBack();
      await eventually(() => page.getByRole("searchbox").inputValue()).toBe("100% & #none?");
    });

    it("says when it is loading, and why it could not load", async () => {
      const page = await open("#/orders");
      let release = () => {};
      const held = new Promise<void>((resolve) => (release = resolve));
      await page.route("**/status", (route) => held.then(() => route.continue()));
      const rename = (from: string, to: string) => db.query(`ALTER TABLE ${PLANE}.${from} RENAME TO ${to}`);
      await rename("plane_reports", "away");
      onTestFinished(async () => void (await rename("away", "plane_reports").catch(() => undefined)));
      await page.goto(`${service.api.url}/#/tenants/globex`);
      await sees(page, "Loading the tenant");
      release();
      await heading(page, "Could not load the tenant").waitFor();
      await inspect(page, "error");
      await rename("away", "plane_reports");
      await heading(page, "Globex").waitFor();
    });

    it("says when the connection is lost, resumes where it was, and asks again when the token changes", async () => {
      const page = await open("#/tenants/hostile");
      await sees(page, "It is healthy.");
      await service.stop();
      await sees(page, "Connection lost");
      await heading(page, HOSTILE).waitFor();
      await inspect(page, "lost");
      await restart();
      await service.api.send("DELETE", "/tenants/hostile");
      await sees(page, "Its destruction was asked for.");
      await page.getByText("Connection lost").waitFor({ state: "detached" });
      expect(await page.getByText("It is healthy.").count()).toBe(1);

      await service.stop();
      await restart({ HIVEFORGE_API_TOKEN: "another" });
      await sees(page, "no longer accepts your token");
      await signIn(page, "another");
      await heading(page, HOSTILE).waitFor();
    });
  }),
);
