import type { AddressInfo } from "node:net";
import type { Page } from "playwright-core";
import { afterAll, beforeAll, expect, it } from "vitest";
import { FleetSync } from "../../control-plane/fleet/sync";
import { createServer } from "../../control-plane/http/server";
import type { Answer, Runner, Task } from "../../control-plane/jobs/tasks";
import { OperationWorker } from "../../control-plane/operations/worker";
import { openPlane } from "../../control-plane/plane";
import { Callers } from "../../control-plane/tokens/callers";
import { describeBrowser } from "../support/browser";
import { type TestDatabase, describePostgres } from "../support/postgres";
import { BASE, scratch } from "../support/tenants";
import { button, eventually, heading, inspect, link, loseAnswer, sees, signIn, visit } from "./page-support";
import { Script, later, resultOf } from "./scripted";
import { SETTINGS, SHARED_KEYS, dryRunService } from "./support";

const PLANE = "hiveforge_dry";
const HOSTILE = "<img src=x onerror=alert(1)>";
const PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl";
const AT = "2026-03-01T03:00:00.000Z";
const FAILED = resultOf("FAILED", { error: { message: "The app did not start." } as never });
const NO_WORK = { refusals: [], error: null, dangers: [], resources: [], phases: [], cost: null, warnings: [] };

// The routes, the database and the workers are real, and scripts stand in for the library. A dry-run service answers
// some routes by itself, so a second server on its database has the routes of a live one, and none of its chores.
describePostgres("running a fleet from the page", (newDatabase) =>
  describeBrowser("in Chromium", (browser) => {
    let db: TestDatabase;
    let service: Awaited<ReturnType<typeof dryRunService>>;
    let liveUrl: string;
    const stops: (() => Promise<unknown>)[] = [];
    const script = new Script();
    const answers: Record<string, (input: Record<string, unknown>) => Answer | Promise<Answer>> = {};
    const asked: Task[] = [];
    const inputsOf = (kind: string) =>
      asked.flatMap(({ operation }) => (operation?.kind === kind ? [operation.input] : []));

    const status = (page: Page) => page.locator(".title [role=status]").textContent();
    const row = (page: Page, name: string | RegExp) => page.getByRole("row", { name });
    const press = async (page: Page, ...names: string[]) => {
      for (const name of names) await button(page, name).click();
    };

    async function open(fragment: string, { url = service.api.url, token = SETTINGS.HIVEFORGE_API_TOKEN } = {}) {
      const page = await visit(browser(), url, fragment);
      await signIn(page, token);
      await button(page, "Sign out").waitFor();
      return page;
    }
    const openLive = (fragment: string) => open(fragment, { url: liveUrl });

    beforeAll(async () => {
      db = await newDatabase();
      const env = { ...SHARED_KEYS, DATABASE_URL: db.url };
      service = await dryRunService({ env, jobs: 0 });
      const plane = await openPlane({ env: { ...env, HIVEFORGE_HOME: scratch() }, target: { mode: "dry-run" } });
      const live = await createServer(
        { ...plane, target: { mode: "live" } },
        new Callers(SETTINGS),
        new FleetSync(plane),
        undefined,
      );
      await live.listen({ host: "127.0.0.1", port: 0 });
      liveUrl = `http://127.0.0.1:${(live.server.address() as AddressInfo).port}`;
      const runner = (): Runner => ({
        abort: () => undefined,
        kill: () => undefined,
        run: async (task) => {
          asked.push(task);
          const { kind, input } = task.operation!;
          return answers[kind]?.(input as Record<string, unknown>) ?? { thrown: { message: `No script for ${kind}.` } };
        },
      });
      const operations = new OperationWorker(plane, "scripted", 4, runner);
      const worker = await script.worker(env);
      stops.push(
        service.stop,
        worker.stop,
        () => live.close(),
        () => operations.stop(),
        plane.close,
      );
    });
    afterAll(async () => {
      for (const stop of stops) await stop();
    });

    it("previews an edit before it applies, and changes only what was typed", async () => {
      const app = { image: "shop:1", port: 80, env: { THEME: "dark" } };
      const kept = { expiresAt: "2099-01-31T12:30:00Z", serverSecret: "hush".repeat(5), authorizedKey: PUBLIC_KEY };
      await service.api.create("Acme", { app, ...kept });
      const before = await service.api.get("/tenants/acme");
      const cost = (amount: number) => ({ totals: [{ amount, currency: "USD" }], complete: true });
      const steps = [{ step: "app_compose", change: "changed", files: [], diff: `-shop:1\n+${HOSTILE}` }];
      answers.preview = () => ({
        value: {
          ...{ ...NO_WORK, status: "update", needsAllowReplace: [] },
          phases: [{ server: "all-in-one", phase: "app", steps }],
          cost: { before: cost(24), after: cost(48), change: [], complete: true },
        },
      });
      const page = await openLive("#/tenants/acme");
      await link(page, "Edit").click();
      await page.getByLabel("Container image").fill("Not An Image");
      await press(page, "Preview changes");
      await page.locator(".notes").getByText("app.image").waitFor();
      await page.getByLabel("Container image").fill("shop:2");
      await inspect(page, "edit");
      await page.goBack();
      await link(page, "Edit").click();
      await press(page, "Preview changes");
      await row(page, /app.image.*shop:1.*shop:2/).waitFor();
      await sees(page, "Its monthly cost goes from $24.00 to $48.00.");
      await page.getByText("run all-in-one › app").click();
      await sees(page, HOSTILE);
      await inspect(page, "preview");
      expect(await service.api.get("/tenants/acme")).toEqual(before);

      await loseAnswer(page, "PATCH", /\/tenants\/acme\?/);
      await press(page, "Back to editing", "Preview changes", "Apply");
      await heading(page, "Acme").waitFor();
      expect(await service.api.get("/tenants/acme")).toEqual({ ...before, app: { ...before.app, image: "shop:2" } });
      await service.api.settled("acme");
      expect(script.tasksOf("acme").at(-1)!.spec.serverSecret).toBe("hush".repeat(5));
    });

    it("shows a conflict with another editor, and loses neither's changes", async () => {
      await service.api.create("Shared");
      const page = await open("#/tenants/shared/edit");
      await page.getByLabel("Name").fill("Shared by two");
      await service.api.send("PATCH", "/tenants/shared", { tier: "pro", name: "Theirs" });
      await press(page, "Preview changes");
      await sees(page, "The spec was changed while you were editing");
      await sees(page, "Yours would replace the other's change to name.");
      expect(await page.getByLabel("Name").inputValue()).toBe("Shared by two");
      await inspect(page, "conflict");

      await press(page, "Edit as JSON");
      const spec = JSON.parse(await page.getByLabel("Spec").inputValue());
      await page.getByLabel("Spec").fill(JSON.stringify({ ...spec, expiresAt: "2099-01-01" }));
      await press(page, "Preview changes");
      await heading(page, "Changes to the spec").waitFor();
      await service.api.send("PATCH", "/tenants/shared", { protect: true });
      await press(page, "Apply");
      await sees(page, "That changed protect.");
      await press(page, "Back to the form", "Preview changes", "Apply");
      await heading(page, "Shared by two").waitFor();
      expect(await service.api.get("/tenants/shared")).toMatchObject({
        ...{ name: "Shared by two", tier: "pro", protect: true, expiresAt: "2099-01-01T00:00:00.000Z" },
      });
    });

    it("lets a server lose its disk only once it has been named", async () => {
      await service.api.create("Mover");
      const page = await open("#/tenants/mover/edit");
      await page.getByLabel("Region").fill("fr-par");
      await press(page, "Preview changes");
      await sees(page, "would destroy the disk of all-in-one");
      expect(await page.locator("main").textContent()).not.toMatch(/--|allowReplace/);
      await page.getByLabel("Type all-in-one").fill("all");
      expect(await button(page, "Preview with that loss").isDisabled()).toBe(true);
      await inspect(page, "disk");
      await page.getByLabel("Type all-in-one").fill("all-in-one");
      await press(page, "Preview with that loss", "Apply, and lose the disk of all-in-one");
      await heading(page, "Mover").waitFor();
      await service.api.settled("mover");
      expect(script.tasksOf("mover").at(-1)).toMatchObject({ options: { allowReplace: ["all-in-one"] } });

      await link(page, "Edit").click();
      await page.getByLabel("Name").fill("Dropped");
      await link(page, "Cancel").click();
      await link(page, "Edit").click();
      expect(await page.getByLabel("Name").inputValue()).toBe("Mover");
    });

    it("fetches the logins on request alone, and hides them again", async () => {
      await service.api.create("Locked");
      const login = { user: "admin", password: "open-sesame" };
      answers.credentials = () => ({ value: { app: { url: `https://locked.${BASE}`, ...login } } });
      const page = await openLive("#/tenants/locked/logins");
      await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
      await sees(page, "Each look is recorded");
      expect(inputsOf("credentials")).toEqual([]);
      await press(page, "Show logins", "Copy the password of the app");
      await sees(page, "Copied");
      expect(await page.evaluate("navigator.clipboard.readText()")).toBe(login.password);
      await inspect(page, "logins");
      await press(page, "Hide logins");
      await sees(page, "Each look is recorded");
      expect(await page.content()).not.toContain(login.password);

      await page.clock.install();
      await press(page, "Show logins");
      await sees(page, login.password);
      await eventually(() => page.clock.fastForward("02:01").then(() => page.content())).not.toContain(login.password);
      expect(inputsOf("credentials")).toHaveLength(2);
    });

    it("shows health apart from status, with its history, and checks on request", async () => {
      await service.api.create("Ailing");
      const problems = [{ kind: "disk", message: "The disk of all-in-one is 96% full." }];
      const health = { state: "down", since: AT, detail: "It answered 502.", problems };
      await db.query(`UPDATE ${PLANE}.plane_tenants SET health = $1 WHERE slug = 'ailing'`, [health]);
      await db.query(`INSERT INTO ${PLANE}.plane_watches (slug) VALUES ('ailing') ON CONFLICT DO NOTHING`);
      await db.query(
        `INSERT INTO ${PLANE}.plane_health_history (slug, at, state, detail)
         VALUES ('ailing', '2026-02-01', 'up', NULL), ('ailing', $1, 'down', 'It answered 502.')`,
        [AT],
      );
      const page = await open("");
      await link(page, "Down 1").click();
      await sees(page, "1 matching tenant");
      await row(page, /Ailing.*Active.*Down.*1 problem/)
        .getByRole("link", { name: "Ailing", exact: true })
        .click();
      await sees(page, "Its site is down");
      await link(page, "Health").click();
      await sees(page, "96% full");
      expect(await page.locator("tbody .badge").allTextContents()).toEqual(["Down", "Up"]);
      await inspect(page, "health");

      const { line, give } = later();
      answers.check = line;
      await press(page, "Check now");
      await sees(page, "The check is under way");
      give({ value: { slug: "ailing", ok: true, servers: [], findings: [] } });
      await sees(page, "Passed just now");
    });

    it("shows logs as text, by service and age, and says why it cannot", async () => {
      await service.api.create("Chatty");
      answers.logs = ({ service = "web" }) => {
        const lines = [{ time: AT, service, text: `${service} said ${HOSTILE}` }];
        return { value: { lines, truncated: false, services: ["web", "db"], warnings: [] } };
      };
      const page = await openLive("#/tenants/chatty/logs");
      await sees(page, `web said ${HOSTILE}`);
      await page.getByLabel("Service").selectOption("db");
      await sees(page, "db said");
      await page.getByLabel("Within").selectOption("1 hour");
      await eventually(() => inputsOf("logs").at(-1)).toMatchObject({ service: "db", since: expect.any(String) });
      await inspect(page, "logs");
      const working = answers.logs;
      answers.logs = () => ({ thrown: { message: "The server does not answer." } });
      await press(page, "Refresh");
      await sees(page, "The server does not answer.");
      answers.logs = working;
      await press(page, "Try again");
      await sees(page, "db said");
    });

    it("backs up, verifies, and restores once the slug is typed", async () => {
      await service.api.create("Saver");
      const made = { id: "ab".repeat(16), at: AT, bytes: 12_300_000, leftOut: [], warnings: [] };
      const listed = { ...made, servers: ["all-in-one"], domain: `saver.${BASE}`, before: null, partial: false };
      const backups: object[] = [];
      answers.backups = () => ({ value: { backups } });
      answers.backup = () => (backups.push({ ...listed, earlierTenant: true }), { value: { ...made, dropped: [] } });
      answers.verify = () => ({ value: { id: made.id, archives: 2, bytes: made.bytes } });
      answers.restore = () => ({ thrown: { message: "The disk is full." } });
      const page = await openLive("#/tenants/saver/backups");
      await sees(page, "It has no backup yet.");
      await press(page, "Back up now");
      await row(page, /abababab.*12\.3 MB/).waitFor();
      await press(page, "Verify");
      await sees(page, "Backup abababab is whole");
      await inspect(page, "backups");

      await press(page, "Restore…");
      await sees(page, "It is of an earlier tenant with this slug.");
      await page.locator("#confirmation").pressSequentially("save\n");
      await inspect(page, "restore");
      expect(inputsOf("restore")).toEqual([]);
      await page.locator("#confirmation").pressSequentially("r\n");
      await sees(page, "The restore failed");
      await sees(page, "The disk is full.");
      answers.restore = () => ({ value: { ...made, withheld: [], backupsBefore: [] } });
      await press(page, "Restore…");
      await page.locator("#confirmation").fill("saver");
      await page.getByLabel("Back it up first").uncheck();
      await loseAnswer(page, "POST", /\/restore$/);
      await press(page, "Restore backup");
      await page.getByRole("dialog").waitFor({ state: "detached" });
      await sees(page, "The restore is done");
      expect(inputsOf("restore")).toMatchObject([true, false].map((backupFirst) => ({ backup: made.id, backupFirst })));
      await link(page, "hiveforge").click();
      expect(await row(page, /Saver/).locator("[data-label='Last backup'] time").getAttribute("datetime")).toBe(AT);
    });

    it("lists releases, and rolls back to one that is kept", async () => {
      await service.api.create("Shipper");
      const releases = ["current", "kept", "gone"].map((state, age) => ({
        ...{ number: 3 - age, state, at: AT, actor: "ann", images: { web: `shop:${3 - age}` } },
      }));
      answers.releases = () => ({ value: releases });
      answers["rollback-target"] = ({ to }) => ({ value: to });
      script.on("shipper", "rollback-release", resultOf("ACTIVE"));
      const page = await openLive("#/tenants/shipper/releases");
      await row(page, /Release 1 No longer kept/).waitFor();
      await inspect(page, "releases");
      await press(page, "Roll back…");
      await page.getByLabel("Return to its secrets too").check();
      await press(page, "Roll back");
      await sees(page, "asked for a return to release 2");
      await service.api.settled("shipper");
      expect(script.tasksOf("shipper").at(-1)).toMatchObject({ options: { release: 2, oldSecrets: true } });
    });

    it("suspends, resumes, reboots, repairs, holds and releases a tenant", async () => {
      await service.api.create("Busy");
      script.on("busy", "suspend", resultOf("SUSPENDED", { suspendedAt: AT }));
      for (const kind of ["resume", "reboot"] as const) script.on("busy", kind, resultOf("ACTIVE"));
      const page = await open("#/tenants/busy");
      await press(page, "Suspend…", "Cancel", "Suspend…", "Suspend tenant");
      await sees(page, "Suspended by an operator");
      await press(page, "Hold…");
      await page.getByLabel("Reason").fill("The finals are on");
      await page.getByLabel("Last day").pressSequentially("0230");
      await press(page, "Hold tenant");
      await sees(page, "is not a whole date");
      await page.getByLabel("Last day").fill("2099-02-28");
      await press(page, "Hold tenant");
      await sees(page, "Until Feb 28, 2099.");
      await inspect(page, "suspended");
      await link(page, "hiveforge").click();
      await row(page, /Busy.*Suspended.*Held/).waitFor();
      await page.goBack();

      await loseAnswer(page, "POST", /\/resume$/);
      await press(page, "Resume", "Release hold");
      await eventually(() => status(page)).toBe("Active");
      await press(page, "Reboot…", "Reboot tenant");
      await eventually(() => script.kindsOf("busy")).toContain("reboot");
      await service.api.settled("busy");
      await press(page, "Repair…", "Repair tenant");
      await eventually(() => script.kindsOf("busy")).toEqual(["up", "suspend", "resume", "reboot", "up"]);
      expect(script.tasksOf("busy").at(-1)!.options.repair).toBe(true);
      expect(await page.getByRole("alert").count()).toBe(0);

      await service.api.settled("busy");
      await db.query(`UPDATE ${PLANE}.plane_tenants SET action = 'reboot', job_id = gen_random_uuid(),
        job_state = 'retrying', error = 'It did not come back.' WHERE slug = 'busy'`);
      await press(page, "Retry now");
      await eventually(() => script.kindsOf("busy").at(-1)).toBe("reboot");
    });

    it("keeps a known price when a look-up fails, and shows the one that is found later", async () => {
      const cost = (amount?: number) => ({ totals: amount ? [{ amount, currency: "USD" }] : [], complete: !!amount });
      script.on("pricey", "up", ...[cost(24), cost()].map((each) => ({ ...resultOf("ACTIVE"), cost: each as never })));
      // A look-up that failed here would be repeated only after minutes, so it is held back instead.
      const { line, give } = later();
      answers.prices = (lists) => line().then(() => ({ value: Object.values(lists).map(() => cost(30)) }));
      await service.api.create("Pricey");
      await service.api.send("POST", "/tenants/pricey/repair");
      const page = await open("#/?search=pricey");
      await sees(page, "$24.00 a month at listed prices. The price of 1 tenant is missing or out of date");
      give({});
      await sees(page, /\$30\.00 a month at listed prices$/);
    });

    it("takes over a tenant that was made elsewhere", async () => {
      await service.api.create("Stray");
      await db.query(`UPDATE ${PLANE}.plane_tenants SET manager = 'command', owned = false WHERE slug = 'stray'`);
      const page = await open("");
      await row(page, /Stray.*Unmanaged/).waitFor();
      await inspect(page, "mixed-fleet");
      await link(page, "Stray").click();
      await button(page, "Take over…").waitFor();
      expect(await page.locator(".title button").count()).toBe(1);
      await press(page, "Take over…", "Take over tenant");
      await button(page, "Destroy…").waitFor();
      expect((await service.api.status("stray")).managed).toBe(true);
    });

    it("previews a rollout, shows where it stopped, and resumes and reverts it", async () => {
      const slugs = ["one", "two", "three"];
      for (const slug of slugs) await service.api.create(slug, { app: { image: "shop:1", port: 80 } });
      const images = () =>
        Promise.all(slugs.map(async (slug) => (await service.api.get(`/tenants/${slug}`)).app.image));
      script.on("one", "up", FAILED);
      const page = await open("#/rollouts");
      await heading(page, "No rollouts yet").waitFor();
      await link(page, "New rollout").click();
      await page.getByLabel("Tenants", { exact: true }).selectOption("Those that I name");
      await page.getByLabel("Slugs").fill("one, two three");
      await page.getByLabel("Container image").fill("shop:2");
      await page.getByLabel("Other changes").fill("{");
      await press(page, "Preview rollout");
      await sees(page, "The patch is not JSON.");
      await page.getByLabel("Other changes").fill('{"app": {"env": {"THEME": "dark"}}}');
      await page.getByLabel("Tenants in a wave").fill("2");
      await inspect(page, "new-rollout");
      await press(page, "Preview rollout", "Back to editing", "Preview rollout");
      await row(page, /one.*Canary.*shop:2/).waitFor();
      await inspect(page, "rollout-preview");
      expect(await images()).toEqual(["shop:1", "shop:1", "shop:1"]);

      await press(page, "Start rollout");
      await sees(page, "The canary one failed.");
      await row(page, /two.*Pending/).waitFor();
      await inspect(page, "rollout");
      await press(page, "Resume…", "Resume rollout");
      await eventually(() => status(page)).toBe("Done");
      expect(await images()).toEqual(["shop:2", "shop:2", "shop:2"]);
      await press(page, "Revert…", "Revert rollout");
      await eventually(() => status(page)).toBe("Reverted");
      await row(page, /one.*Reverted.*"shop:2" -> "shop:1"/).waitFor();
      expect(await images()).toEqual(["shop:1", "shop:1", "shop:1"]);
    });

    it("starts a rotation, and shows who keeps old secrets", async () => {
      for (const slug of ["key-a", "key-b"]) await service.api.create(slug);
      await service.api.send("PUT", "/tenants/key-b/hold", { reason: "Finals" });
      const page = await open("#/rollouts/new");
      await page.getByLabel("Action").selectOption("Rotation");
      await press(page, "Preview rollout");
      await sees(page, "Tick at least one secret");
      for (const name of ["SSH key", "VPN key"]) await page.getByLabel(name).check();
      await inspect(page, "new-rotation");
      await press(page, "Preview rollout", "Start rollout");
      await row(page, /key-a.*Running.*replaces ssh-key, vpn-key/).waitFor();
      await row(page, /key-b.*Skipped.*still has its old ssh-key, vpn-key/).waitFor();
      await inspect(page, "rotation");
    });

    it("cancels a rollout of reboots by tier, and lists the rollouts", async () => {
      for (const slug of ["solo-a", "solo-b"]) await service.api.create(slug, { tier: "solo" });
      const { line, give } = later();
      script.on("solo-a", "reboot", line);
      const page = await open("#/rollouts/new");
      await page.getByLabel("Tenants", { exact: true }).selectOption("All of one tier");
      await page.getByLabel("Tier", { exact: true }).selectOption("solo");
      await page.getByLabel("Action").selectOption("Reboot");
      await press(page, "Preview rollout", "Start rollout");
      await row(page, /solo-a.*Running/).waitFor();
      await press(page, "Cancel…", "Leave it", "Cancel…", "Cancel rollout");
      await row(page, /solo-b.*Skipped/).waitFor();
      give(resultOf("ACTIVE"));
      await link(page, "Rollouts").first().click();
      await row(page, /Reboot of.*Cancelled/).waitFor();
      await inspect(page, "rollouts");
      expect(script.kindsOf("solo-b")).toEqual(["up"]);
    });

    it("shows a large rollout in part and then whole, and pages the rollouts", async () => {
      await Promise.all(Array.from({ length: 101 }, (_, n) => service.api.create(`Many ${n}`, { tier: "pro" })));
      const page = await open("#/rollouts/new");
      await press(page, "Preview rollout");
      await sees(page, /The first 100 of \d+ tenants/);
      await press(page, "Show all");
      const { total } = await service.api.get("/tenants");
      await eventually(() => page.getByRole("rowheader").count()).toBe(total);
      await press(page, "Back to editing");

      for (let n = 0; n < 21; n++) await service.api.send("POST", "/rollouts", { select: { slugs: [`many-${n}`] } });
      await link(page, "Cancel").click();
      await link(page, "Older").click();
      await eventually(() => page.getByRole("rowheader").count()).toBeLessThan(20);
      await link(page, "Newest").click();
      await eventually(() => page.getByRole("rowheader").count()).toBe(20);
    });

    it("makes a read-only token, which sees nothing that it would be refused, and revokes it", async () => {
      await service.api.create("Viewed");
      const page = await open("");
      await link(page, "Tokens").click();
      await page.getByLabel("Name").fill("Not A Name");
      await press(page, "Make token");
      await sees(page, "must be 1 to 64 lower-case letters");
      await page.getByLabel("Name").fill("support");
      await press(page, "Make token");
      const token = `${await page.locator(".secret").textContent()}`;
      await row(page, /support.*Read-only/).waitFor();
      await inspect(page, "tokens");

      const reader = await open("", { token });
      const refused: string[] = [];
      reader.on("response", (response) => response.status() === 403 && refused.push(response.url()));
      for (const [view, text] of [
        ["", /tenants, |tenants$|tenants\./],
        ["tenants/viewed", "Activity"],
        ["tenants/viewed/health", "History"],
        ["tenants/viewed/backups", "no backup yet"],
        ["tenants/viewed/releases", "No releases"],
        ["tenants/viewed/logins", "needs a full token"],
        ["rollouts", "The first failure stops it"],
        ["tokens", "needs a full token"],
      ] as const) {
        await reader.goto(`${service.api.url}/#/${view}`);
        await sees(reader, text);
        expect(await reader.locator("main button, main .button:not(.pager *)").count(), view).toBe(0);
        expect(await link(reader, /^(Logs|Logins|Tokens)$/).count(), view).toBe(0);
      }
      expect(refused).toEqual([]);

      await press(page, "Revoke…", "Revoke token");
      await row(page, /support Revoked/).waitFor();
      await sees(reader, "no longer accepts your token");
    });
  }),
);
