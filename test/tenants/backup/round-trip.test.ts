// What backup and restore decide. The servers, restic and the engine are stand-ins here; the lab runs the real ones.
import { createHash } from "node:crypto";
import { Duplex, PassThrough, Readable, type Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { openTenantLog } from "../../../audit/locate";
import { healthy } from "../../../components/dynamic/healthy";
import { PASSWORD_TYPE, dynamicType } from "../../../components/resource-names";
import { Backend } from "../../../engine/backend";
import { SECRET_SIGNATURE, contentsOf } from "../../../engine/checkpoint";
import { CheckpointEditor } from "../../../engine/checkpoint-editor";
import { runPhase } from "../../../ssh/run-phase";
import { backupTenant, listBackups, restoreTenant } from "../../../tenants/backup";
import type { Entry } from "../../../tenants/backup/restic";
import { streamPhase } from "../../../tenants/backup/stream-phase";
import type { RestoreOptions } from "../../../tenants/backup/types";
import { openTenant } from "../../../tenants/shared/session";
import { TenantState } from "../../../tenants/stack/state";
import { addedPeers, readPeer } from "../../../tenants/stack/vpn-peers";
import { upUnderLock } from "../../../tenants/up";
import { newVpnKeys } from "../../../tenants/vpn/client-config";
import { stepResult, storedTenant, writeStack } from "../operation-support";

const stored = vi.hoisted(() => new Map<string, Entry & { content: string }>());

vi.mock("../../../ssh/run-phase", async (original) => ({ ...(await original()), runPhase: vi.fn() }));
vi.mock("../../../ssh/client", async (original) => ({
  ...(await original()),
  firstWorking: async (logins: unknown[]) => logins[0],
}));
vi.mock("../../../tenants/shared/session", async (original) => ({ ...(await original()), openTenant: vi.fn() }));
vi.mock("../../../tenants/up", () => ({ upUnderLock: vi.fn() }));
vi.mock("../../../tenants/up/preflight", () => ({ preflight: vi.fn() }));
vi.mock("../../../tenants/up/reconcile", () => ({ findVanished: vi.fn() }));
vi.mock("../../../tenants/backup/stream-phase", () => ({ streamPhase: vi.fn() }));
vi.mock("../../../tenants/backup/repository", () => ({
  ensureRepository: vi.fn(),
  repositoryExists: () => true,
}));
vi.mock("../../../tenants/backup/restic", () => ({
  Restic: class {
    location = { address: "memory" };
    env = {};
    async store(entry: Entry, write: (input: Writable) => Promise<void>) {
      const input = new PassThrough();
      await write(input);
      const id = `${stored.size}`.padStart(8, "0");
      stored.set(id, { ...entry, content: await text(input.end()) });
      return id;
    }
    fetch = (id: string, _file: string, read: (output: Readable) => unknown) =>
      read(Readable.from([stored.get(id)!.content]));
    snapshots = async (...wanted: string[]) =>
      [...stored]
        .filter(([, { tags }]) => wanted.every((tag) => tags.includes(tag)))
        .map(([id, { time, file, tags }]) => ({ id, time, tags, paths: [file] }));
  },
}));

const VOLUME = { "volume:1": JSON.stringify({ name: "forge-app_data", path: "/v", isPlain: true }) };
const withMounts = (...sources: string[]) => ({
  ...VOLUME,
  "container:1": JSON.stringify({ name: "app-1", mounts: sources.map((source) => ({ type: "bind", source })) }),
});
const newPeer = (name: string) => readPeer(name, newVpnKeys().publicKey);

function serversHave(facts: Record<string, string>) {
  vi.mocked(runPhase).mockImplementation(async (_login, { steps }) => steps.map(({ id }) => stepResult(id, { facts })));
}

beforeEach(() => {
  stored.clear();
  vi.spyOn(Backend.prototype, "requireEngine").mockResolvedValue();
  serversHave(withMounts());
  vi.mocked(upUnderLock).mockReset();
  vi.mocked(upUnderLock).mockResolvedValue({ status: "ACTIVE", warnings: [] } as never);
  vi.mocked(streamPhase).mockImplementation(async (_login, { steps }, wire) => {
    const data = new Duplex({ read: () => undefined, write: (_chunk, _encoding, done) => done() });
    wire(data);
    data.push("data");
    await new Promise((ended) => data.on("finish", ended));
    const facts = { sha256: createHash("sha256").update("data").digest("hex") };
    return steps.map(({ id }) => stepResult(id, { facts }));
  });
});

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

/** Answers the stack as the restore left it for the engine, too. */
async function restore({ env, state, spec }: Tenant, options: RestoreOptions = {}) {
  const resources = structuredClone(state.resources);
  for (const { type, outputs = {} } of resources) {
    if (type === PASSWORD_TYPE) outputs.result = { [SECRET_SIGNATURE]: "", plaintext: JSON.stringify(outputs.result) };
  }
  const stack = {
    name: "organization/hiveforge/acme",
    edit: async (change: (editor: CheckpointEditor) => void) => change(new CheckpointEditor({ resources })),
  };
  vi.mocked(openTenant).mockResolvedValue({ stack, state } as never);
  const result = await restoreTenant(spec.slug, { env, ...options });
  return { ...result, after: new TenantState(contentsOf({ deployment: { resources } })) };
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
    expect([stored.size, records().at(-1)?.status]).toEqual([0, "failed"]);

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
    expect((await restore(rebuilt())).after.keyring?.secrets).toMatchObject({
      serverSecret: "generated-value-of-server-secret",
      registryPassword: "the password in use",
    });
  });
});

describe("a restore", () => {
  it("does not apply an edit that failed, but serves a tenant that was never healthy", async () => {
    await backupTenant("acme", storedTenant());
    const dropping = storedTenant({}, { healthy: { servers: [{}, { role: "app" }] } });
    await expect(restore(dropping)).rejects.toThrow("did not finish");
    expect(upUnderLock).not.toHaveBeenCalled();
    expect((await restore(storedTenant({}, { healthy: null }))).tenant.status).toBe("ACTIVE");
  });

  it("brings back added peers, names those that clash, and makes none of them the spec's", async () => {
    const [desk, laptop, phone, tablet] = [newPeer("desk"), newPeer("laptop"), newPeer("phone"), newPeer("tablet")];
    await backupTenant("acme", storedTenant({}, { added: [desk, laptop, phone, tablet] }));
    const listed = { ...newPeer("printer"), address: desk.address };
    const added = [newPeer("PHONE"), tablet];
    const { peers, leftOut, after } = await restore(rebuilt({ vpn: { peers: [listed] } }, { added }));
    expect([peers, addedPeers(after)]).toEqual([["laptop"], [...added, laptop]]);
    expect(leftOut.map(({ name, reason }) => `${name}: ${reason}`)).toEqual([
      "VPN peer desk: the peer printer has its address",
      "VPN peer phone: the peer PHONE has its name",
    ]);
    expect(vi.mocked(upUnderLock).mock.calls[0]?.[1].spec.vpn.peers).toEqual([listed]);
  });

  it("leaves the tenant unhealthy until the probes have passed", async () => {
    const tenant = storedTenant();
    await backupTenant("acme", tenant);
    expect([tenant.state.isHealthy, (await restore(tenant)).after.isHealthy]).toEqual([true, false]);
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
    const { parts, after } = await restore(tenant, { registryOnly: true });
    expect(parts.map(({ name }) => name)).toEqual(["registry data"]);
    expect([after.keyring, addedPeers(after)]).toEqual([tenant.state.keyring, []]);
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
    const { after, withheld } = await restore(tenant, options);
    return { ...after.keyring?.secrets, withheld, peers: addedPeers(after).map(({ name }) => name) };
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
    const { leftOut, warnings } = await restore(tenant);
    expect(leftOut).toMatchObject([{ name: "VPN peer phone", reason: "it was removed after the backup" }]);
    expect(warnings).toEqual([expect.stringContaining("admin-password was replaced")]);
    const swap = vi.mocked(runPhase).mock.calls.findLast(([, { name }]) => name === "swap")![1];
    expect(JSON.stringify(swap.steps.find(({ id }) => id === "merge volume forge-app_data"))).toContain('"revoked"');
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
    await record(old, ROTATED, REMOVED);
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
    const { after, spec } = { ...(await restore(rebuilt({ registryPassword: "its successor" }))), ...storedTenant() };
    expect(after.keyringFor(spec)?.secrets.registryPassword).toBe("registry-password-of-new");
  });
});
