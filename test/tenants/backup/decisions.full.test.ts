// What backup and restore decide, with the real restic and audit log, and a server on loopback that runs nothing.
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { openTenantLog } from "../../../audit/locate";
import { healthy } from "../../../components/dynamic/healthy";
import { GENERATED, PASSWORD_TYPE, dynamicType } from "../../../components/resource-names";
import { run, start } from "../../../core/process";
import { poll } from "../../../core/retry";
import { installPackages } from "../../../lab/system/packages";
import { backupTenant, listBackups, restoreTenant, verifyBackup } from "../../../tenants/backup";
import { transferOf } from "../../../tenants/backup/backup-session";
import { backupToRestore } from "../../../tenants/backup/restore";
import { backUpFirst } from "../../../tenants/backup/restore-backups";
import { planRestore } from "../../../tenants/backup/restore-plan";
import { entryOf, openBackup, resticFor, tagOf } from "../../../tenants/backup/snapshots";
import type { BackupOptions, RestoreOptions } from "../../../tenants/backup/types";
import { Operation } from "../../../tenants/shared/audited-operation";
import { withSession } from "../../../tenants/shared/session";
import { TenantState } from "../../../tenants/stack/state";
import { addedPeers, readPeer } from "../../../tenants/stack/vpn-peers";
import { newVpnKeys } from "../../../tenants/vpn/client-config";
import { workspace } from "../../cli/support";
import { startAgreeableServer } from "../../support/agreeable-server";
import { newHome, storedTenant as tenantOnFile, writeStack } from "../operation-support";

const VOLUME = { "volume:1": JSON.stringify({ name: "forge-app_data", path: "/v", isPlain: true }) };
const withMounts = (...sources: string[]) => ({
  ...VOLUME,
  "container:1": JSON.stringify({ name: "app-1", mounts: sources.map((source) => ({ type: "bind", source })) }),
});
const newPeer = (name: string) => readPeer(name, newVpnKeys().publicKey);

let server: Awaited<ReturnType<typeof startAgreeableServer>>;
let emptyRepository: string;
let repository: { RESTIC_REPOSITORY: string; RESTIC_PASSWORD: string; PATH?: string };

function serversHave(facts: Record<string, string>) {
  server.facts = facts;
}

beforeAll(async () => {
  await installPackages(["restic"], process.env, console.log);
  server = Object.assign(await startAgreeableServer(1), { reportsEachStep: true });
  emptyRepository = mkdtempSync(join(tmpdir(), "hf-restic-"));
  await run(["restic", "init", "--repo", emptyRepository], {
    env: { ...process.env, RESTIC_PASSWORD: "the password" },
  });
});
afterAll(() => {
  server.close();
  rmSync(emptyRepository, { recursive: true });
});
beforeEach(() => {
  repository = { RESTIC_REPOSITORY: newHome(), RESTIC_PASSWORD: "the password", PATH: process.env.PATH };
  cpSync(emptyRepository, repository.RESTIC_REPOSITORY, { recursive: true });
  serversHave(withMounts());
});

function storedTenant(input: object = {}, history: Parameters<typeof tenantOnFile>[1] = {}) {
  const sshPort = server.port;
  const healthy = history.healthy && { ...history.healthy, sshPort };
  const tenant = tenantOnFile({ ...input, sshPort }, { ...history, healthy, host: "127.0.0.1" });
  return { ...tenant, env: { ...tenant.env, ...repository } };
}

type Tenant = ReturnType<typeof storedTenant>;

/**
 * One life of a tenant: its id, and generated secrets that end in it unless `secrets` has others.
 * @param earlier A tenant whose home, and so whose audit logs, it takes over.
 */
function life(id: string | undefined, tenant: Tenant, secrets: Record<string, string> = {}, earlier?: Tenant): Tenant {
  const resources = structuredClone(tenant.state.resources);
  for (const { urn, type, outputs = {} } of resources) {
    const name = urn.split("::tenant-")[1]!;
    if (type === PASSWORD_TYPE) outputs.result = secrets[name] ?? `${name}-of-${id}`;
    if (type === dynamicType("Charter")) outputs.tenantId = id;
  }
  const { home, env, records } = earlier ?? tenant;
  writeStack(home, `${tenant.spec.slug}.json`, { resources });
  return { ...tenant, home, env, records, state: new TenantState({ resources, pending: [] }) };
}

const rebuilt = (...args: Parameters<typeof storedTenant>) => life("new", storedTenant(...args));

/** What a restore would do, and the secrets that the tenant would have afterwards. restore.lab.test.ts carries one out. */
function restore({ env, spec: { slug } }: Tenant, options: RestoreOptions = {}) {
  return withSession({ env }, async (session) => {
    const operation = await Operation.open("restore", session, slug);
    const restic = resticFor({ env });
    const backup = await openBackup(restic, await backupToRestore(slug, { env, ...options }));
    const plan = await planRestore(transferOf(operation, restic), backup, options.registryOnly ?? false);
    const { adopted, withheld, warnings } = plan.secrets;
    return {
      ...plan,
      adopted,
      secrets: { ...operation.keyring.secrets, ...adopted },
      withheld: withheld.map((key) => GENERATED[key]),
      added: [...addedPeers(operation.state), ...plan.peers],
      warnings: [...warnings, ...session.warnings],
    };
  });
}

describe("a backup", () => {
  it.each([
    ["the app has no containers", VOLUME, {}, "anonymous volumes of the app"],
    ["the registry's data is gone", { ...withMounts(), "missing:registry": "" }, {}, "registry data"],
    ["a server is gone", withMounts(), { healthy: { servers: [{}, { role: "app" }] } }, "all of its data"],
  ])("fails if %s, and one that is made anyway says so at its restore", async (_case, facts, history, name) => {
    const { env, records } = storedTenant({}, history);
    serversHave(facts);
    await expect(backupTenant("acme", { env })).rejects.toThrow(RegExp(`^No backup was made[^]*${name}[^]*--partial`));
    expect([await resticFor({ env }).snapshots(), records().at(-1)?.status]).toEqual([[], "failed"]);

    await backupTenant("acme", { env, partial: true });
    expect((await restore(storedTenant())).leftOut).toMatchObject([
      { name: expect.stringContaining(name), reason: expect.stringContaining("the backup lacks it") },
    ]);
  });

  it("after an edit that failed has the secrets and the domain from before it", async () => {
    const edit = {
      baseDomain: "typo.test",
      serverSecret: "a secret that never served",
      registryPassword: "nor did this",
    };
    const { env } = storedTenant(edit, { healthy: { registryPassword: "the password in use" } });
    await backupTenant("acme", { env });
    expect(await listBackups("acme", { env })).toMatchObject([{ domain: "acme.example.test" }]);
    expect((await restore(rebuilt())).secrets).toMatchObject({
      serverSecret: "generated-value-of-server-secret",
      registryPassword: "the password in use",
    });
  });
});

describe("the command", () => {
  it("backs up all tenants although one fails, and finds the archive that has changed or is lost", async () => {
    // With no app and no registry a backup has one archive, and each takes restic a second.
    serversHave({});
    const vpn = { servers: [{ role: "vpn" }] };
    const broken = life("a", storedTenant(vpn, { healthy: { servers: [{ role: "app" }] } }));
    const { env } = life("r", storedTenant({ name: "Rival", ...vpn }), {}, broken);
    const hiveforge = (...args: string[]) => workspace(env).run(["backup", ...args]);
    const all = await hiveforge("--all", "--json");
    expect([all.code, JSON.parse(all.out)]).toMatchObject([
      1,
      {
        ok: false,
        tenants: [
          { slug: "acme", result: null, error: { message: expect.stringContaining("No backup was made") } },
          { slug: "rival", result: { parts: [{ name: "VPN key" }] }, error: null },
        ],
      },
    ]);
    const verified = await hiveforge("--all", "--verify");
    expect([verified.code, verified.err]).toEqual([1, expect.stringMatching(/no backup of acme[^]*rival .* is whole/)]);

    const restic = resticFor({ env });
    const archives = async () =>
      (await restic.snapshots("hiveforge")).filter(({ tags }) => !tags!.includes("manifest"));
    const [{ id, tags, paths }] = await archives();
    await restic.run("forget", id);
    expect((await verifyBackup("rival", { env })).damaged).toMatchObject([{ reason: "the repository has lost it" }]);
    const entry = { file: paths[0].slice(1), host: "rival", time: new Date(), tags };
    await restic.store(entry, async (input) => void input.write("dada"));
    const { code, err } = await hiveforge("rival", "--verify");
    expect([code, err]).toEqual([1, expect.stringMatching(/is damaged[^]*VPN key .*does not have the digest/)]);
  });
});

describe("thinning", () => {
  const DAY = 86_400_000;
  const noon = Math.floor(Date.now() / DAY) * DAY + DAY / 2;

  /** Two hours apart on one day, so that the rule keeps only the last. */
  async function backUpLongAgo(turn: number, { env, spec }: Tenant, options: BackupOptions = {}) {
    vi.useFakeTimers({ toFake: ["Date"], now: noon - 10 * DAY + turn * 7_200_000, shouldAdvanceTime: true });
    return (await backupTenant(spec.slug, { env, ...options }).finally(() => vi.useRealTimers())).id;
  }

  it("drops this tenant's old backups and broken ones, but no whole one for a partial one, and nobody else's", async () => {
    const tenant = life("now", storedTenant());
    const { env } = tenant;
    const others = [
      life("earlier", storedTenant()),
      life(undefined, storedTenant()),
      life("r", storedTenant({ name: "Rival" }), {}, tenant),
    ];
    const theirs: string[] = [];
    for (const other of others) theirs.push(await backUpLongAgo(-1, other));
    const [first, second] = [await backUpLongAgo(0, tenant), await backUpLongAgo(1, tenant)];
    serversHave(VOLUME);
    const partial = await backUpLongAgo(2, tenant, { partial: true });
    serversHave(withMounts());
    const restic = resticFor({ env });
    const broken = { set: "dead", slug: "acme", tenantId: "now", domain: "acme", time: new Date(noon - DAY).toJSON() };
    await restic.store(entryOf(broken, "orphan.tar"), async (input) => void input.write("half"));

    const kept = await backupTenant("acme", { env, keepAll: true });
    const { id, dropped, warnings } = await backupTenant("acme", { env });
    expect([kept.dropped, dropped.map((each) => each.id), warnings]).toEqual([[], [first], []]);
    expect(tenant.records().at(-1)).toMatchObject({ dropped: [first] });
    const listed = [...(await listBackups("acme", { env })), ...(await listBackups("rival", { env }))];
    expect(listed.map((each) => each.id).sort()).toEqual([id, kept.id, partial, second, ...theirs].sort());
    expect(new Set((await restic.snapshots("hiveforge")).map((each) => tagOf(each, "set"))).size).toBe(listed.length);
    await restic.run("check");
  });

  it("spares the backups from before a restore or a teardown, and a restore takes neither by mistake", async () => {
    serversHave({});
    const vpn = () => storedTenant({ servers: [{ role: "vpn" }] });
    const torn = await backUpLongAgo(0, life("earlier", vpn()), { before: "teardown" });
    const tenant = life("now", vpn());
    const { env } = tenant;
    const empty = await backUpLongAgo(1, tenant);
    const replaced = await backUpLongAgo(2, tenant, { before: "restore" });
    await expect(backupToRestore("acme", { env })).rejects.toThrow(
      RegExp(`Backup ${torn} has its data.* ${empty} only`),
    );
    await openTenantLog("acme", env).append({ kind: "operation", operation: "restore", status: "ok" });
    expect(await backupToRestore("acme", { env })).toMatchObject({ id: empty });

    const restored = await backUpLongAgo(3, tenant);
    const { id } = await backupTenant("acme", { env });
    expect(await listBackups("acme", { env })).toMatchObject([
      { id, servers: ["vpn"] },
      { id: restored },
      { id: replaced, before: "restore" },
      { id: torn, before: "teardown" },
    ]);
  });

  it("that was killed with the repository locked does not stand in the way of the next backup", async () => {
    const { env } = life("now", storedTenant());
    const locks = join(repository.RESTIC_REPOSITORY, "locks");
    mkdirSync(locks, { recursive: true });
    const hasLock = () => readdirSync(locks).some((name) => /^[0-9a-f]{64}$/.test(name));
    while (!hasLock()) {
      const pruning = start(["restic", "prune"], { env: repository, stdio: "ignore" });
      await poll(() => hasLock() || !pruning.isRunning, { delayMs: 5 });
      await pruning.stop("SIGKILL");
    }
    await backupTenant("acme", { env });
    expect(readdirSync(locks)).toEqual([]);
  });
});

describe("a restore", () => {
  it("does not apply an edit that failed, but serves a tenant that was never healthy", async () => {
    await backupTenant("acme", storedTenant());
    const dropping = storedTenant({}, { healthy: { servers: [{}, { role: "app" }] } });
    await expect(restoreTenant("acme", dropping)).rejects.toThrow("did not finish");
    expect((await restore(storedTenant({}, { healthy: null }))).shares).toHaveLength(1);
  });

  it("that is run again keeps the backup that its first try made, and goes on if it can make no other", async () => {
    serversHave({});
    const { env } = storedTenant({ servers: [{ role: "vpn" }] });
    const attempt = (requestId: string) =>
      withSession({ env }, async (session) =>
        backUpFirst(resticFor({ env }), await Operation.open("restore", session, "acme"), { env, requestId }),
      );
    const [first] = await attempt("one");
    expect(await attempt("one")).toMatchObject([{ id: first!.id }, { before: "restore" }]);
    server.failing = "survey";
    onTestFinished(() => void (server.failing = ""));
    expect(await attempt("one")).toHaveLength(2);
    await expect(attempt("another")).rejects.toThrow("Nothing was restored");
  });

  it("brings back added peers, and names those that clash", async () => {
    const [desk, laptop, phone, tablet] = [newPeer("desk"), newPeer("laptop"), newPeer("phone"), newPeer("tablet")];
    await backupTenant("acme", storedTenant({}, { added: [desk, laptop, phone, tablet] }));
    const listed = { ...newPeer("printer"), address: desk.address };
    const added = [newPeer("PHONE"), tablet];
    const { peers, leftOut } = await restore(rebuilt({ vpn: { peers: [listed] } }, { added }));
    expect(peers).toEqual([laptop]);
    expect(leftOut.map(({ name, reason }) => `${name}: ${reason}`)).toEqual([
      "VPN peer desk: the peer printer has its address",
      "VPN peer phone: the peer PHONE has its name",
    ]);
  });

  it("does not pass over a folder whose container is gone", async () => {
    serversHave(withMounts("/opt/forge/app/data"));
    await backupTenant("acme", storedTenant());
    serversHave(VOLUME);
    await expect(restore(storedTenant())).rejects.toThrow(/no place .* bind mount \.\/data\./);
  });

  it("can fill the registry alone, under an app that is only a placeholder", async () => {
    await backupTenant("acme", storedTenant({ serverSecret: "the secret of old" }, { added: [newPeer("desk")] }));
    serversHave({ "container:1": withMounts()["container:1"] });
    const tenant = storedTenant({ app: { image: "nginx", port: 80 } });
    await expect(restore(tenant)).rejects.toThrow("--registry-only");
    const { shares, adopted, peers } = await restore(tenant, { registryOnly: true });
    expect(shares.flatMap(({ moves }) => moves.map(({ part }) => part.name))).toEqual(["registry data"]);
    expect([adopted, peers]).toEqual([{}, []]);
    await expect(restore(storedTenant({ servers: [{ role: "app" }] }), { registryOnly: true })).rejects.toThrow(
      "needs a registry",
    );
  });
});

describe("access that was revoked after a backup", () => {
  const [laptop, phone] = [newPeer("laptop"), newPeer("phone")];
  const first = (input = {}) => life("one", storedTenant(input, { added: [laptop, phone] }));
  const record = ({ env, spec }: Tenant, ...entries: object[]) =>
    openTenantLog(spec.slug, env).append(
      ...entries.map((entry) => ({ kind: "operation", event: "started", ...entry })),
    );
  const ROTATED = { operation: "rotate", rotated: "admin-password" };
  const REMOVED = { operation: "vpn", action: "remove", peer: phone };
  const DESTROYED = { kind: "destroy", event: "finished", status: "DESTROYED" };
  const outcome = async (tenant: Tenant, options?: RestoreOptions) => {
    const { secrets, withheld, added } = await restore(tenant, options);
    return { ...secrets, withheld, peers: added.map(({ name }) => name) };
  };
  const ALL_OF_ONE = {
    serverSecret: "server-secret-of-one",
    registryPassword: "registry-password-of-one",
    appSecretKey: "app-secret-key-of-one",
    adminPassword: "admin-password-of-one",
    withheld: [],
    peers: ["laptop", "phone"],
  };
  const allBut = (adminPassword: string) => ({
    ...ALL_OF_ONE,
    adminPassword,
    withheld: ["admin-password"],
    peers: ["laptop"],
  });
  const afterRevoking = (id: string | undefined, earlier?: Tenant) =>
    life(id, storedTenant({}, { added: [laptop] }), { ...secretsOfOne, "admin-password": "the rotated one" }, earlier);
  const secretsOfOne = Object.fromEntries(
    ["server-secret", "registry-password", "app-secret-key", "admin-password"].map((name) => [name, `${name}-of-one`]),
  );
  /** A backup's time has whole seconds. */
  const aMinuteLater = () => {
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000 });
    onTestFinished(() => void vi.useRealTimers());
  };

  it.each(["one", undefined])("stays revoked in the same tenant, whose id in the backup is %s", async (id) => {
    await backupTenant("acme", life(id, storedTenant({}, { added: [laptop, phone] }), secretsOfOne));
    const tenant = afterRevoking("one");
    expect(await outcome(tenant)).toEqual(allBut("the rotated one"));
    const { leftOut, warnings, swap } = await restore(tenant);
    expect(leftOut).toMatchObject([{ name: "VPN peer phone", reason: "it was removed after the backup" }]);
    expect(warnings).toEqual([expect.stringContaining("admin-password was replaced")]);
    expect(swap.ctfd).toEqual({ isAdminRevoked: true });
  });

  it("stays revoked when every secret was rotated", async () => {
    await backupTenant("acme", first());
    const rotated = Object.fromEntries(Object.keys(secretsOfOne).map((name) => [name, `another ${name}`]));
    const tenant = life("one", storedTenant(), rotated);
    expect(await outcome(tenant)).toEqual({
      ...tenant.state.keyring?.secrets,
      withheld: Object.keys(rotated),
      peers: [],
    });
  });

  it("is all that a rebuilt tenant does not get, by the log", async () => {
    const old = first();
    await record(old, { operation: "rotate", rotated: "server-secret" });
    await backupTenant("acme", old);
    await record(old, ROTATED, REMOVED, DESTROYED, { operation: "rotate", rotated: "app-secret-key" });
    expect(await outcome(life("two", storedTenant(), {}, old))).toEqual(allBut("admin-password-of-two"));
  });

  it("is found in a log of the first release, whose records do not name their backup's set", async () => {
    const { time } = await backupTenant(
      "acme",
      life(undefined, storedTenant({}, { added: [laptop, phone] }), secretsOfOne),
    );
    const tenant = life("two", storedTenant());
    vi.useFakeTimers({ toFake: ["Date"], now: Date.parse(time) });
    await record(tenant, { operation: "backup" }, ROTATED, REMOVED, DESTROYED).finally(() => vi.useRealTimers());
    expect(await outcome(tenant)).toEqual(allBut("admin-password-of-two"));
  });

  it("is known from a later backup where the log is not there, and not from one of the rebuilt tenant", async () => {
    const { id } = await backupTenant("acme", first());
    const tenant = life("two", storedTenant());
    aMinuteLater();
    await backupTenant("acme", tenant);
    expect((await restore(tenant, { snapshot: id })).warnings).toEqual([expect.stringContaining("is not here")]);
    expect(await outcome(life("two", storedTenant()), { snapshot: id })).toEqual(ALL_OF_ONE);
    aMinuteLater();
    await backupTenant("acme", afterRevoking("one"));
    expect(await outcome(life("two", storedTenant()), { snapshot: id })).toEqual(allBut("admin-password-of-two"));
  });

  it("stays revoked if that was done between two restores of a rebuilt tenant", async () => {
    const old = first();
    await backupTenant("acme", old);
    await record(old, DESTROYED);
    expect(await outcome(life("two", storedTenant(), {}, old))).toEqual(ALL_OF_ONE);
    await record(old, { operation: "restore", adopted: Object.values(GENERATED) }, ROTATED, REMOVED);
    expect(await outcome(afterRevoking("two", old))).toEqual(allBut("the rotated one"));
  });

  it("does not reach a clone, by the original's stack", async () => {
    const old = first();
    await backupTenant("acme", old);
    const clone = life("clone", storedTenant({ name: "Clone" }), {}, old);
    expect(await outcome(clone, { from: "acme" })).toEqual(ALL_OF_ONE);
    afterRevoking("one", old);
    expect(await outcome(clone, { from: "acme" })).toEqual(allBut("admin-password-of-clone"));
  });

  it("includes a secret that the spec gave and then changed", async () => {
    const old = first({ registryPassword: "the one that leaked" });
    await backupTenant("acme", old);
    for (const [name, value] of Object.entries(old.env)) vi.stubEnv(name, value);
    const inputs = (spec: object) => ({ slug: "acme", revision: 1, executions: [], spec: JSON.stringify(spec) });
    await healthy
      .derive(inputs({ ...old.spec, registryPassword: "its successor" }), inputs(old.spec))
      .finally(() => vi.unstubAllEnvs());
    await record(old, DESTROYED);
    expect(await outcome(life("two", storedTenant(), {}, old))).toEqual({
      ...ALL_OF_ONE,
      registryPassword: "registry-password-of-two",
      withheld: ["registry-password"],
    });
  });

  it("does not lie in wait behind a secret that the spec gives", async () => {
    await backupTenant("acme", first({ registryPassword: "the one that leaked" }));
    const { adopted } = await restore(rebuilt({ registryPassword: "its successor" }));
    expect(Object.keys(adopted)).toEqual(["serverSecret", "appSecretKey", "adminPassword"]);
  });
});
