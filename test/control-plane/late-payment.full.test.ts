import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import type { BackupList } from "../../control-plane/backups/views";
import { poll, waitFor } from "../../core/retry";
import { describeLab, hostEnv, lab } from "../support/lab";
import { type TestDatabase, describePostgres } from "../support/postgres";
import { BASE, NOTHING, fromPeer, hiveforge, inClouds, onGuest, scratch } from "../support/tenants";
import { pageOf } from "../tenants/backup-support";
import { type Client, SETTINGS, checkout, launch, secondsAgo, stripeEvent } from "./support";

const SLUG = "late-payer";
const DAY = 86_400;
const SCORE = "/var/lib/docker/volumes/forge-app_data/_data/score";

function lateCustomer(newDatabase: () => Promise<TestDatabase>) {
  let api: Client;
  let database: TestDatabase;
  let stop: (() => Promise<unknown>) | undefined;
  beforeAll(async () => {
    database = await newDatabase();
    const repository = { HIVEFORGE_BACKUP_REPOSITORY: join(scratch(), "backups"), RESTIC_PASSWORD: "the password" };
    const env = { ...hostEnv(), ...SETTINGS, ...repository, HIVEFORGE_LAB_DATABASE_URL: database.url };
    const service = await launch(["serve", "--lab", "--port", "0", "--check-hours", "0"], env);
    api = service.api;
    stop = async () => {
      await service.signal("SIGTERM");
      await hiveforge(["destroy", SLUG, "--yes"], { env });
    };
    expect(service.url, service.output()).not.toBe("");
  });
  afterAll(() => stop?.());

  const onServer = async (script: string) => onGuest((await api.status(SLUG)).servers[0]!.address!, script);
  const httpStatus = async () =>
    (await fromPeer("-o", "/dev/null", "-w", "%{http_code}", `https://${SLUG}.${BASE}/`)).stdout;
  const list = async (): Promise<BackupList["backups"]> => (await api.get(`/tenants/${SLUG}/backups`)).backups;
  async function operate(path: string, body: object = {}) {
    const { status, body: queued, text } = await api.send("POST", `/tenants/${SLUG}/${path}`, body);
    expect(status, text).toBe(202);
    const look = async () => {
      const operation = await api.get(`/tenants/${SLUG}/operations/${queued.id}`);
      return operation.finishedAt !== null && operation;
    };
    const ended = await poll(look, { delayMs: 500, timeoutMs: 600_000 });
    expect(ended).toMatchObject({ state: "done", error: null });
    return ended.result;
  }
  /** As if its time of day had come. */
  async function nextBackup() {
    const before = (await api.status(SLUG)).backup?.id;
    const bringForward = "UPDATE hiveforge_lab.plane_backup_schedule SET due_at = now() RETURNING slug";
    await waitFor("its place in the schedule", 120, async () => (await database.query(bringForward)).length > 0);
    const { backup } = await api.until(SLUG, ({ backup }) => backup && (backup.error || backup.id !== before), 300);
    expect(backup).toMatchObject({ error: null, overdue: false });
    return backup!.id!;
  }

  let scheduled: string;
  let replaced: string;
  let last: string;

  it("is backed up on schedule", async () => {
    await api.deliver(checkout("late", "Late Payer"));
    expect(await api.settled(SLUG, 600)).toMatchObject({ status: "ACTIVE", error: null });
    await onServer(`echo scheduled >${SCORE}`);
    scheduled = await nextBackup();
  });

  it("is suspended when the subscription ends, and stays so through a backup and a restore", async () => {
    await onServer(`echo suspended >${SCORE}`);

    await api.deliver(stripeEvent("customer.subscription.deleted", { id: "sub_late" }));
    await api.until(SLUG, ({ status }) => status === "SUSPENDED", 300);
    expect(await httpStatus()).toBe("503");

    replaced = (await operate("restore", { backup: scheduled })).backupsBefore[0].id;
    expect(await onServer(`cat ${SCORE}; docker ps -q --filter label=com.docker.compose.project=forge-app`)).toBe(
      "scheduled",
    );
    expect([(await api.settled(SLUG)).status, await httpStatus()]).toEqual(["SUSPENDED", "503"]);
  });

  it("is backed up and torn down after the grace period", async () => {
    await onServer(`echo last >${SCORE}`);

    // The grace period counts from the earliest news of the end, so this has it over.
    await api.deliver(
      stripeEvent("customer.subscription.updated", { id: "sub_late", status: "unpaid" }, secondsAgo(8 * DAY)),
    );
    expect(await api.until(SLUG, ({ status }) => status === "DESTROYED", 600)).toMatchObject({ error: null });
    expect(await inClouds(SLUG)).toEqual(NOTHING);
    const [newest, ...older] = await list();
    expect(newest).toMatchObject({ before: "teardown", earlierTenant: true, servers: ["all-in-one"] });
    expect(older).toContainEqual(expect.objectContaining({ id: replaced, before: "restore" }));
    last = newest!.id;
  });

  it("is built anew after a late payment, and a restore gives the data back", async () => {
    await lab().flushResolver();
    const lines = { data: [{ period: { end: secondsAgo(-30 * DAY) } }] };
    await api.deliver(stripeEvent("invoice.paid", { subscription: "sub_late", lines }, secondsAgo(-1)));
    expect(await api.settled(SLUG, 600)).toMatchObject({ status: "ACTIVE", error: null });
    const empty = await nextBackup();
    expect(await onServer(`cat ${SCORE} 2>/dev/null || echo nothing`)).toBe("nothing");

    expect(await operate(`backups/${last}/verify`)).toMatchObject({ id: last });
    await operate("restore", { backup: last });
    expect(await onServer(`cat ${SCORE}`)).toBe("last");
    expect(await pageOf(SLUG)).toContain("Welcome");
    expect((await api.settled(SLUG)).status).toBe("ACTIVE");
    expect((await list()).map(({ id }) => id)).toEqual(expect.arrayContaining([scheduled, last, empty]));
    expect((await api.get(`/tenants/${SLUG}/audit`)).verdict.ok).toBe(true);
  });
}

describeLab("a customer who pays after the teardown", () => describePostgres("on PostgreSQL", lateCustomer));
