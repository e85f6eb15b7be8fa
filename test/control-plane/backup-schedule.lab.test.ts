// The schedule and the routes on PostgreSQL, with a worker whose backups are scripted. Time passes by edits of the rows.
import { afterAll, beforeAll, expect, it } from "vitest";
import { BACKUP_PERFORMERS } from "../../control-plane/backups/perform";
import { scheduleBackups } from "../../control-plane/backups/schedule";
import { readRemoteRequest } from "../../control-plane/fleet/intake";
import { columnsOf } from "../../control-plane/fleet/requests";
import { type Changes, insertTenants } from "../../control-plane/fleet/rows";
import type { Answer, Task } from "../../control-plane/jobs/tasks";
import { OperationWorker } from "../../control-plane/operations/worker";
import { type Plane, openPlane } from "../../control-plane/plane";
import { waitFor } from "../../core/retry";
import { placementOf } from "../../spec/placement";
import { describePostgres } from "../support/postgres";
import { scratch } from "../support/tenants";
import { type Client, SHARED_KEYS, dryRunService, specOf } from "./support";

describePostgres("scheduled backups", (newDatabase) => {
  let plane: Plane;
  let api: Client;
  const stops: (() => Promise<void>)[] = [];
  const tasks: Task[] = [];
  const failing = new Set<string>();
  const run = async (task: Task): Promise<Answer> => {
    tasks.push(task);
    if (failing.has(task.spec.slug)) return { thrown: { message: "The disk is full." } };
    const value = { id: "0a1b2c3d", at: new Date().toISOString(), warnings: [], backups: [], backupsBefore: [] };
    return { value };
  };

  beforeAll(async () => {
    const env = {
      DATABASE_URL: (await newDatabase()).tcpUrl,
      HIVEFORGE_BACKUP_REPOSITORY: "/backups",
      STRIPE_WEBHOOK_SECRET: "",
      ...SHARED_KEYS,
    };
    const quiet = { jobs: 0, backupHours: 0, watchSeconds: 0, checkHours: 0 };
    // The service's own jobs, such as its reading of the backend, end at once.
    const service = await dryRunService({ ...quiet, env, target: { mode: "live", command: () => ["true"] } });
    api = service.api;
    plane = await openPlane({ env: { HIVEFORGE_HOME: scratch(), ...env } });
    const worker = new OperationWorker(plane, "worker", 4, () => ({ run, abort() {}, kill() {} }));
    stops.push(service.stop, () => worker.stop().then(() => plane.close()));
  });
  afterAll(() => Promise.all(stops.map((stop) => stop())));

  const query = async (text: string, ...values: unknown[]) => (await plane.db.query(text, values)).rows;
  function add(slugs: string[], changes: Changes = {}) {
    const request = readRemoteRequest(specOf("Any"), {}, true);
    const rows = slugs.map((slug) => {
      const spec = { ...request.spec, slug };
      const built = {
        outcome: "ACTIVE",
        owned: true,
        outline: placementOf(spec),
        cost: { totals: [], complete: true },
      };
      return { slug, row: { ...columnsOf(plane, { ...request, spec }), ...built, ...changes } as Changes };
    });
    return insertTenants(plane.db, rows, "Added.");
  }
  /** The first turn of two services that start at once. */
  const start = (on = plane) => Promise.all([1, 2].flatMap(() => scheduleBackups(on, {})).map((chore) => chore.stop()));
  const idle = () =>
    waitFor(
      "the operations",
      60,
      async () => !(await query("SELECT FROM plane_operations WHERE finished_at IS NULL"))[0],
    );
  const secondsUntilDue = async (pattern: string): Promise<number[]> =>
    (
      await query(
        "SELECT extract(epoch FROM due_at - now())::float8 AS wait FROM plane_backup_schedule WHERE slug LIKE $1",
        pattern,
      )
    ).map(({ wait }) => wait);
  const backupsOf = (slug: string) =>
    tasks.filter(({ spec, operation }) => spec.slug === slug && operation?.kind === "backup");
  const announced = async (slug: string) =>
    (await query("SELECT body FROM plane_notifications WHERE body ->> 'slug' = $1 ORDER BY created_at", slug)).map(
      ({ body }) => body.type,
    );

  it("spreads the built and managed tenants over the day, and those that it missed over an hour", async () => {
    await add(Array.from({ length: 240 }, (_, index) => `many-${index}`));
    await add(["not-managed"], { manager: "command" });
    await add(["not-built"], { outline: null, outcome: "FAILED" });
    await add(["not-there"], { outcome: "DESTROYED", teardown: "destroy" });
    await start({ ...plane, target: { mode: "dry-run" } });
    expect(await secondsUntilDue("%")).toEqual([]);

    const expectSpread = async (seconds: number) => {
      const parts = (await secondsUntilDue("many-%")).map((wait) => Math.floor((Math.max(wait, 0) / seconds) * 6));
      const counts = [0, 1, 2, 3, 4, 5].map((part) => parts.filter((each) => each === part).length);
      expect(Math.min(...counts), `${counts}`).toBeGreaterThan(15);
      expect(parts.filter((part) => part > 5).length).toBeLessThan(3);
    };
    await start();
    await expectSpread(86_400);
    expect(await secondsUntilDue("not-%")).toEqual([]);
    await query("UPDATE plane_backup_schedule SET due_at = now() - interval '2 hours'");
    await start();
    await expectSpread(3600);
    await idle();
    await query("DELETE FROM plane_tenants WHERE slug LIKE 'many-%'");
  });

  it("tries a failed backup again, and tells once that it failed and once that it is overdue", async () => {
    await add(["flaky"]);
    failing.add("flaky");
    const failed = async () => {
      expect((await api.send("POST", "/tenants/flaky/backups")).status).toBe(202);
      await idle();
      return (await secondsUntilDue("flaky"))[0]!;
    };
    await start();
    await query("UPDATE plane_backup_schedule SET due_at = now() + interval '1 day'");
    expect(Math.ceil((await failed()) / 60)).toBe(5);
    await query("UPDATE plane_backup_schedule SET due_at = now() + interval '1 day'");
    expect(Math.ceil((await failed()) / 60)).toBe(10);
    expect((await api.status("flaky")).backup).toEqual({
      id: null,
      at: null,
      error: "The disk is full.",
      overdue: false,
    });

    await query("UPDATE plane_backup_schedule SET since = now() - interval '37 hours'");
    await start();
    await start();
    expect((await api.status("flaky")).backup).toMatchObject({ overdue: true });

    failing.clear();
    await query("UPDATE plane_backup_schedule SET due_at = now() + interval '1 second'");
    const services = [1, 2].flatMap(() => scheduleBackups(plane, { backupHours: 0.001 }));
    await waitFor("a backup", 60, async () => (await api.status("flaky")).backup?.id ?? undefined);
    await Promise.all(services.map((chore) => chore.stop()));
    await idle();
    await start();
    expect((await api.status("flaky")).backup).toMatchObject({ id: "0a1b2c3d", error: null, overdue: false });
    expect(backupsOf("flaky").at(-1)).toMatchObject({
      actor: "schedule",
      operation: { input: { needsRepository: true } },
    });
    expect(await announced("flaky")).toEqual(["backup.failed", "backup.overdue"]);
  });

  it("does not call a tenant overdue that is destroyed, or was rebuilt long after its last backup", async () => {
    await add(["late"], { backup: { id: "0a1b2c3d", at: "2020-01-01T00:00:00.000Z", error: null, overdue: false } });
    await start();
    await query("UPDATE plane_backup_schedule SET since = '2020-01-01' WHERE slug = 'late'");
    for (const teardown of ["expire", null]) {
      await query("UPDATE plane_tenants SET teardown = $1 WHERE slug = 'late'", teardown);
      await start();
    }
    expect([await announced("late"), await secondsUntilDue("late")]).toEqual([[], [expect.any(Number)]]);
  });

  it("lists and verifies a destroyed tenant's backups, and restores only into a built one", async () => {
    const post = async (path: string, body?: object) => (await api.send("POST", `/tenants/${path}`, body ?? {})).status;
    const backup = "0a1b2c3d";
    expect(await api.get("/tenants/not-there/backups")).toEqual({ backups: [] });
    expect(await post(`not-there/backups/${backup}/verify`)).toBe(202);
    for (const slug of ["not-there", "not-built", "not-managed"]) {
      expect([await post(`${slug}/backups`), await post(`${slug}/restore`, { backup })]).toEqual([409, 409]);
    }
    expect([await post("late/restore"), await post("late/restore", { backup: "--help" })]).toEqual([400, 400]);
    expect([await post("nobody/restore", { backup }), await post("late/restore", { backup })]).toEqual([404, 202]);
    await idle();
    expect(tasks.at(-1)?.operation).toMatchObject({ kind: "restore", input: { backup, backupFirst: true } });
    expect((await api.events("late")).at(-1)).toMatchObject({ message: expect.stringContaining("restored backup") });
  });

  it("does not back up to the disk of a worker that lacks the fleet's repository", async () => {
    const context = {
      slug: "late",
      spec: tasks[0]!.spec,
      common: { env: { HIVEFORGE_HOME: scratch() } },
      isDryRun: false,
    };
    await expect(BACKUP_PERFORMERS.backup({ needsRepository: true }, context)).rejects.toThrow(
      /this worker has none[^-]*$/,
    );
  });
});
