import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import type { BackupList } from "../../control-plane/backups/views";
import { poll } from "../../core/retry";
import { describeLab, hostEnv, lab } from "../support/lab";
import { BASE, NOTHING, destroy, fromPeer, inClouds, onGuest, scratch } from "../support/tenants";
import { pageOf } from "../tenants/backup-support";
import { type Client, SETTINGS, checkout, launch, secondsAgo, stripeEvent } from "./support";

const SLUG = "late-payer";
const DAY = 86_400;
const SCORE = "/var/lib/docker/volumes/forge-app_data/_data/score";

describeLab("a customer who pays after the teardown", () => {
  let api: Client;
  let stop: (() => Promise<unknown>) | undefined;
  afterAll(async () => {
    await stop?.();
    await destroy(SLUG);
  });

  const env = { HIVEFORGE_BACKUP_REPOSITORY: join(scratch(), "backups"), RESTIC_PASSWORD: "the password" };
  async function serve(backupHours: string) {
    await stop?.();
    const flags = ["--port", "0", "--grace-days", "7", "--check-hours", "0", "--backup-hours", backupHours];
    const service = await launch(["serve", "--lab", ...flags], {
      ...hostEnv(),
      ...SETTINGS,
      ...env,
      DATABASE_URL: undefined,
    });
    expect(service.url, service.output()).not.toBe("");
    [api, stop] = [service.api, () => service.signal("SIGTERM")];
  }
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
  async function nextBackup() {
    const before = (await api.status(SLUG)).backup?.id;
    const { backup } = await api.until(SLUG, ({ backup }) => backup && (backup.error || backup.id !== before), 300);
    expect(backup).toMatchObject({ error: null });
    return backup!.id!;
  }

  it("gets their data back", async () => {
    await serve("0");
    await api.deliver(checkout("late", "Late Payer"));
    expect(await api.settled(SLUG, 600)).toMatchObject({ status: "ACTIVE", error: null, backup: null });
    await onServer(`echo scheduled >${SCORE}`);
    await serve("0.01");
    const scheduled = await nextBackup();
    await serve("0");
    await onServer(`echo suspended >${SCORE}`);

    await api.deliver(stripeEvent("customer.subscription.deleted", { id: "sub_late" }));
    await api.until(SLUG, ({ status }) => status === "SUSPENDED", 300);
    expect(await httpStatus()).toBe("503");

    // A backup and a restore leave a suspended tenant's app stopped.
    const { backupsBefore } = await operate("restore", { backup: scheduled });
    expect(await onServer(`cat ${SCORE}; docker ps -q --filter label=com.docker.compose.project=forge-app`)).toBe(
      "scheduled",
    );
    expect([(await api.settled(SLUG)).status, await httpStatus()]).toEqual(["SUSPENDED", "503"]);
    await onServer(`echo last >${SCORE}`);

    // The grace period counts from the earliest news of the end, so this has it over.
    await api.deliver(
      stripeEvent("customer.subscription.updated", { id: "sub_late", status: "unpaid" }, secondsAgo(8 * DAY)),
    );
    expect(await api.until(SLUG, ({ status }) => status === "DESTROYED", 600)).toMatchObject({ error: null });
    expect(await inClouds(SLUG)).toEqual(NOTHING);
    const [last, ...older] = await list();
    expect(last).toMatchObject({ before: "teardown", earlierTenant: true, servers: ["all-in-one"] });
    expect(older).toContainEqual(expect.objectContaining({ id: backupsBefore[0].id, before: "restore" }));

    await lab().flushResolver();
    await serve("0.01");
    const lines = { data: [{ period: { end: secondsAgo(-30 * DAY) } }] };
    await api.deliver(stripeEvent("invoice.paid", { subscription: "sub_late", lines }, secondsAgo(-1)));
    expect(await api.settled(SLUG, 600)).toMatchObject({ status: "ACTIVE", error: null });
    const empty = await nextBackup();
    await serve("0");
    expect(await onServer(`cat ${SCORE} 2>/dev/null || echo nothing`)).toBe("nothing");

    expect(await operate(`backups/${last!.id}/verify`)).toMatchObject({ id: last!.id });
    await operate("restore", { backup: last!.id });
    expect(await onServer(`cat ${SCORE}`)).toBe("last");
    expect(await pageOf(SLUG)).toContain("Welcome");
    expect((await api.settled(SLUG)).status).toBe("ACTIVE");
    expect((await list()).map(({ id }) => id)).toEqual(expect.arrayContaining([scheduled, last!.id, empty]));
    expect((await api.get(`/tenants/${SLUG}/audit`)).verdict.ok).toBe(true);
  });
});
