import { afterAll, beforeAll, expect, it } from "vitest";
import { OperationWorker } from "../../control-plane/operations/worker";
import { openPlane } from "../../control-plane/plane";
import type { Rollout } from "../../control-plane/rollouts/views";
import { keyPairFromSeed } from "../../core/key-pair";
import { waitFor } from "../../core/retry";
import { listHolds, newHold, releaseHold, storeHold } from "../../tenants/rollout/holds";
import { type TestDatabase, describePostgres } from "../support/postgres";
import { scratch } from "../support/tenants";
import { Script, later, resultOf } from "./scripted";
import { type Client, SHARED_KEYS, dryRunService, launch, specOf } from "./support";

const FAILURE = resultOf("FAILED", { error: { message: "The app did not start." } });
const SECRET = "a-secret-in-the-patch";
const env = (VERSION: string) => ({ app: { env: { VERSION } } });

function callsOf(api: () => Client) {
  const until = (id: string, holds: (rollout: Rollout) => boolean) =>
    waitFor(`the rollout to meet ${holds}`, 120, async () => {
      const rollout: Rollout = await api().get(`/rollouts/${id}`);
      return holds(rollout) && rollout;
    });
  const ended = (id: string) =>
    until(id, ({ state, counts }) => state !== "running" && !counts.running && !counts.watching);
  return {
    until,
    ended,
    async fleet(...slugs: string[]) {
      await Promise.all(slugs.map((slug) => api().create(slug, env("1"))));
      return slugs;
    },
    async start(slugs: string[], patch: object, more: object = {}) {
      const { status, body, text } = await api().send("POST", "/rollouts", { select: { slugs }, patch, ...more });
      expect(status, text).toBe(202);
      return body.id as string;
    },
    async steer(id: string, verb: string) {
      const { status, text } = await api().send("POST", `/rollouts/${id}/${verb}`);
      expect(status, text).toBeLessThan(300);
      return ended(id);
    },
    specs: (slugs: string[]) => Promise.all(slugs.map((slug) => api().get(`/tenants/${slug}`))),
  };
}

const outcomesOf = ({ tenants }: Rollout) => Object.fromEntries(tenants.map(({ slug, outcome }) => [slug, outcome]));
const messageOf = ({ tenants }: Rollout, slug: string) => tenants.find((each) => each.slug === slug)!.message;

describePostgres("rollouts through the API", (newDatabase) => {
  const script = new Script();
  let database: TestDatabase;
  let service: Awaited<ReturnType<typeof dryRunService>>;
  let worker: Awaited<ReturnType<Script["worker"]>>;
  const serve = ({ url }: TestDatabase) => dryRunService({ jobs: 0, env: { ...SHARED_KEYS, DATABASE_URL: url } });
  const { fleet, start, steer, until, ended, specs } = callsOf(() => service.api);
  const send: Client["send"] = (...request) => service.api.send(...request);
  const versions = async (slugs: string[]) => (await specs(slugs)).map(({ app }) => app.env.VERSION).join("");

  beforeAll(async () => {
    database = await newDatabase();
    service = await serve(database);
    worker = await script.worker({ DATABASE_URL: database.url });
  });
  afterAll(() => Promise.all([service.stop(), worker.stop()]));

  it.concurrent("stop at a bad canary, say so once, and revert its wanted spec too", async () => {
    const slugs = await fleet("bad-a", "bad-b", "bad-c");
    script.on("bad-a", "up", FAILURE, FAILURE);
    const id = await start(slugs, { app: { env: { VERSION: "2" }, secretEnv: { KEY: SECRET } } });
    const stopped = await ended(id);
    expect(stopped).toMatchObject({ state: "stopped", error: "The canary bad-a failed. The app did not start." });
    expect(stopped.tenants[0]!.changes).toEqual(['app.env.VERSION: "1" -> "2"', "app.secretEnv.KEY: added"]);
    const told = await database.query("SELECT body FROM hiveforge_dry.plane_notifications WHERE body::text ~ $1", [id]);
    expect(told).toMatchObject([{ body: { type: "rollout.stopped", slug: "bad-a" } }]);
    const tables = "hiveforge_dry.plane_rollouts, hiveforge_dry.plane_rollout_tenants";
    expect(JSON.stringify([stopped, await database.query(`SELECT * FROM ${tables}`)])).not.toContain(SECRET);

    // The canary is FAILED by now, which must not excuse it.
    expect((await steer(id, "resume")).state).toBe("stopped");
    expect(await versions(slugs)).toBe("211");
    const reverted = await steer(id, "revert");
    expect([reverted.state, ...Object.values(outcomesOf(reverted))]).toEqual([
      "reverted",
      "reverted",
      "skipped",
      "skipped",
    ]);
    expect(reverted.tenants.flatMap(({ changes }) => changes)).toEqual([
      'app.env.VERSION: "2" -> "1"',
      "app.secretEnv.KEY: removed",
    ]);
    expect(await versions(slugs)).toBe("111");
    expect(slugs.map((slug) => script.tasksOf(slug).length)).toEqual([4, 1, 1]);
  });

  it.concurrent("keep edits that are made meanwhile, on the way there and on the way back", async () => {
    const slugs = await fleet("edit-a", "edit-b", "edit-c", "edit-d");
    const canary = later();
    script.on("edit-a", "up", canary.line);
    const id = await start(slugs, env("2"));
    const rival = await send("POST", "/rollouts", { select: { slugs: ["edit-d"] }, patch: env("3") });
    expect([rival.status, rival.body.detail]).toEqual([409, expect.stringContaining(id)]);
    await send("PATCH", "/tenants/edit-b", { tier: "pro" });
    await send("PATCH", "/tenants/edit-c", env("7"));
    canary.give(resultOf("ACTIVE"));
    expect(messageOf(await ended(id), "edit-c")).toMatch(/edited the same keys/);
    expect(await versions(slugs)).toBe("2272");

    await send("PATCH", "/tenants/edit-d", { tier: "solo" });
    await send("PATCH", "/tenants/edit-a", env("8"));
    const reverted = await steer(id, "revert");
    expect(messageOf(reverted, "edit-a")).toMatch(/edited it since/);
    expect(reverted.error).toBe("It was not taken back on edit-a.");
    expect(await versions(slugs)).toBe("8171");
    expect((await specs(slugs)).map(({ tier }) => tier)).toEqual(["standard", "pro", "standard", "solo"]);
  });

  it.concurrent("skip with the reason, and neither lead with a failed tenant nor stop for it", async () => {
    const slugs = await fleet("failed", "held", "suspended", "destroyed", "foreign", "well");
    script.on("failed", "up", FAILURE, FAILURE);
    await send("POST", "/tenants/failed/repair");
    const held = await send("PUT", "/tenants/held/hold", { reason: "Finals" });
    expect(held.body).toMatchObject({ hold: { reason: "Finals", until: null }, job: null });
    await send("POST", "/tenants/suspended/suspend");
    await send("DELETE", "/tenants/destroyed?backup=false");
    await database.query("UPDATE hiveforge_dry.plane_tenants SET manager = 'command' WHERE slug = 'foreign'");
    await Promise.all(slugs.map((slug) => service.api.settled(slug)));

    const rollout = await ended(await start(slugs, {}));
    expect(rollout.state).toBe("done");
    expect(rollout.tenants).toMatchObject([
      { slug: "well", wave: 0, outcome: "ok" },
      { slug: "failed", wave: 1, outcome: "failed", message: expect.stringContaining("before the rollout") },
      ...[/Finals/, /suspended/, /destroyed/, /outside/].map((reason) => ({ message: expect.stringMatching(reason) })),
    ]);
    expect(["well", "held", "suspended"].map(script.kindsOf)).toEqual([["up", "up"], ["up"], ["up", "suspend"]]);
    expect((await send("DELETE", "/tenants/held/hold")).body.hold).toBeNull();
  });

  it.concurrent("repair and reboot, and pass over a tenant that is held before its turn", async () => {
    const slugs = await fleet("boot-a", "boot-b", "boot-c");
    await ended(await start(["boot-a"], {}, { action: "repair" }));
    expect(script.tasksOf("boot-a").at(-1)!.options.repair).toBe(true);
    const canary = later();
    script.on("boot-a", "reboot", canary.line);
    const id = await start(slugs, {}, { action: "reboot" });
    await send("PUT", "/tenants/boot-b/hold", { reason: "Finals" });
    canary.give({});
    expect(outcomesOf(await ended(id))).toEqual({ "boot-a": "ok", "boot-b": "skipped", "boot-c": "ok" });
    expect(script.kindsOf("boot-c")).toEqual(["up", "reboot"]);
    expect((await send("POST", `/rollouts/${id}/revert`)).status).toBe(409);
  });

  it.concurrent("rotate suspended tenants too, name those left with old secrets, and never revert", async () => {
    const slugs = await fleet("key-a", "key-b", "key-held", "key-asleep");
    await send("PUT", "/tenants/key-held/hold", { reason: "Finals" });
    await send("POST", "/tenants/key-asleep/suspend");
    await service.api.settled("key-asleep");
    const vpn = [{ server: "all-in-one", publicKey: "the new key", peers: ["laptop"] }];
    const rotated = { value: { rotated: ["ssh-key", "vpn-key"], kept: [], vpn, warnings: [] } };
    script.on("key-a", "operation", rotated, rotated);
    script.on("key-b", "operation", { thrown: { message: "It does not answer." } }, rotated);
    script.on("key-asleep", "operation", rotated);
    const settings = { HIVEFORGE_HOME: scratch(), ...SHARED_KEYS, DATABASE_URL: database.url };
    const plane = await openPlane({ env: settings, target: { mode: "dry-run" } });
    const operations = new OperationWorker(plane, "rotating", 2, script.runner);
    try {
      const secrets = ["ssh-key", "vpn-key"];
      const id = await start(slugs, {}, { action: "rotate", secrets, waveSize: 1 });
      const left = ({ tenants }: Rollout) => tenants.flatMap((each) => (each.oldSecrets?.length ? each.slug : []));
      expect(left(await ended(id))).toEqual(["key-b", "key-asleep", "key-held"]);
      expect((await send("POST", `/rollouts/${id}/revert`)).body.detail).toContain("cannot be reverted");
      const done = await steer(id, "resume");
      expect(done).toMatchObject({ state: "done", secrets, error: "Old secrets still work on key-held." });
      expect(done.tenants).toMatchObject([...Array(3).fill({ outcome: "ok", vpn }), { oldSecrets: secrets }]);
      expect(script.tasksOf("key-asleep").at(-1)!.operation).toEqual({ kind: "rotate", input: { secrets } });

      const one = await send("POST", "/tenants/key-a/rotate", { secrets });
      expect(one).toMatchObject({ status: 202, body: { kind: "rotate" } });
      const operation = () => service.api.get(`/tenants/key-a/operations/${one.body.id}`);
      await waitFor("the rotation", 60, async () => (await operation()).state === "done");
      expect((await operation()).result.vpn).toEqual(vpn);
      expect((await send("POST", "/tenants/key-a/rotate", { secrets: [] })).status).toBe(400);
    } finally {
      await operations.stop().then(() => plane.close());
    }
  });

  it.concurrent("refuse bad requests with nothing changed, and preview good ones", async () => {
    const slugs = await fleet("strict-a");
    await service.api.create("strict-b", { app: { image: "app:1", port: 80 } });
    const select = { slugs: [...slugs, "strict-b"] };
    const refusals: [object, RegExp][] = [
      [{ select, patch: { app: { image: "app:2" } } }, /app\.port.*For strict-a/],
      [{ select, patch: { slug: "other" } }, /slug: cannot change/],
      [{ select, patch: { colour: "red" } }, /^colour: .*\(For strict-a, strict-b\.\)$/],
      [{ select, patch: { app: { imgae: null } } }, /app\.imgae: is not a key/],
      [{ select, wave_size: 2 }, /takes no wave_size/],
      [{ select, patch: { servers: [{ role: "app", label: "other" }] } }, /No rollout replaces a server/],
      [{ select: {} }, /must have one of/],
      [{ select: { slugs: ["nobody"] } }, /no tenant nobody/],
      [{ select: { tier: "banana" } }, /matches no tenant/],
      [{ select, patch: { tier: "pro" }, action: "reboot" }, /does not go with a reboot/],
      [{ select, action: "rotate" }, /secrets: must be one of/],
      [{ select, secrets: ["all"] }, /goes only with/],
      [{ select, waveSize: 0 }, /waveSize/],
    ];
    for (const [body, detail] of refusals) expect((await send("POST", "/rollouts", body)).body.detail).toMatch(detail);
    expect((await send("POST", "/rollouts/preview", { select, patch: env("1") })).body.tenants).toEqual([
      { slug: "strict-b", wave: 0, outcome: "pending", message: null, changes: ['app.env.VERSION: none -> "1"'] },
      { slug: "strict-a", wave: null, outcome: "skipped", message: "It has this already.", changes: [] },
    ]);
    expect(select.slugs.map(script.kindsOf)).toEqual([["up"], ["up"]]);
    expect((await send("GET", "/rollouts/nonsense")).status).toBe(404);
    const past = { reason: "Finals", until: "2020-01-01T00:00:00Z" };
    expect((await send("PUT", "/tenants/strict-a/hold", past)).status).toBe(422);
  });

  it("outlast a restart, and can be cancelled during a watch", async () => {
    const slugs = await fleet("again-a", "again-b", "again-c");
    const id = await start(slugs, env("2"), { waveSize: 1, watchSeconds: 1 });
    await until(id, ({ counts }) => counts.pending === 2 && !counts.running);
    await service.stop();
    const second = later();
    script.on("again-b", "up", second.line);
    service = await serve(database);
    await until(id, ({ counts }) => counts.ok === 1 && counts.running === 1);
    expect((await send("POST", `/rollouts/${id}/cancel`)).body.state).toBe("cancelled");
    second.give(resultOf("ACTIVE"));
    expect(outcomesOf(await ended(id))).toEqual({ "again-a": "ok", "again-b": "ok", "again-c": "skipped" });
    expect((await send("POST", `/rollouts/${id}/resume`)).status).toBe(409);
    const page = await service.api.get("/rollouts?limit=1");
    expect(page).toMatchObject({ rollouts: [{ id, counts: { ok: 2, skipped: 1 } }], next: id });
    expect((await service.api.get(`/rollouts?after=${id}`)).rollouts).toHaveLength(6);
  });

  it("share their holds with the command", async () => {
    const { url } = await newDatabase();
    const settings = { ...SHARED_KEYS, HIVEFORGE_DATABASE_URL: url, STRIPE_WEBHOOK_SECRET: "" };
    const live = () => dryRunService({ jobs: 0, target: { mode: "lab" }, env: settings });
    const first = await live();
    const authorizedKey = keyPairFromSeed(Buffer.alloc(32, 7)).publicKey;
    for (const name of ["one", "two"]) await first.api.send("POST", "/tenants", specOf(name, { authorizedKey }));
    await first.api.send("PUT", "/tenants/one/hold", { reason: "Finals" });
    await first.stop();
    expect(await listHolds({ env: settings })).toMatchObject([{ slug: "one", reason: "Finals" }]);

    await releaseHold("one", { env: settings });
    await storeHold(settings, "two", newHold("Exams", null, "ann"));
    const { api, stop } = await live();
    await api.until("two", ({ hold }) => hold?.by === "ann");
    expect((await api.status("one")).hold).toBeNull();
    await stop();
  });

  it("change every tenant exactly once though one of two workers is killed", async ({ onTestFinished }) => {
    const own = await newDatabase();
    const { api, stop } = await serve(own);
    onTestFinished(stop);
    const machine = () => ({ ...SHARED_KEYS, HIVEFORGE_HOME: scratch(), DATABASE_URL: own.url });
    const workers = await Promise.all([1, 2].map(() => launch(["worker", "--dry-run", "--jobs", "1"], machine())));
    const slugs = Array.from({ length: 6 }, (_, index) => `once-${index}`);
    for (const slug of slugs) await api.send("POST", "/tenants", specOf(slug, { servers: [{ role: "vpn" }] }));
    await Promise.all(slugs.map((slug) => api.settled(slug)));

    const calls = callsOf(() => api);
    const { body } = await api.send("POST", "/rollouts", { select: { all: true }, patch: { tier: "pro" } });
    await calls.until(body.id, ({ counts }) => counts.ok === 1);
    const rows = (condition = "true") => own.query(`SELECT * FROM hiveforge_dry.plane_tenants WHERE ${condition}`);
    // It is frozen first, so that its job cannot end between our look and the kill.
    const { victim, slug } = (await waitFor("a worker with a job", 60, async () => {
      const [row] = await rows("job_state = 'running'");
      const found = row && workers.find(({ output }) => output().includes(row.worker));
      if (!found) return false;
      process.kill(found.pid, "SIGSTOP");
      if ((await rows(`job_id = '${row.job_id}'`)).length > 0) return { victim: found, slug: row.slug as string };
      return !process.kill(found.pid, "SIGCONT");
    })) as { victim: (typeof workers)[number]; slug: string };
    await victim.signal("SIGKILL");

    expect(await calls.ended(body.id)).toMatchObject({ state: "done", counts: { ok: 6 } });
    expect(JSON.stringify(await api.events(slug))).toContain("has died");
    const once = { tier: "pro", spec_version: 2, revision: 2, status: "ACTIVE" };
    expect(await rows()).toMatchObject(slugs.map(() => once));
    for (const other of slugs.filter((each) => each !== slug)) expect(await api.runs(other)).toBe(2);
  });
});
