import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { openPlane } from "../../control-plane/plane";
import { run } from "../../core/process";
import { installPackages } from "../../lab/system/packages";
import { version } from "../../package.json";
import { verifyBackup } from "../../tenants/backup";
import { chooseBackup, openBackup, resticFor } from "../../tenants/backup/snapshots";
import { launch, SETTINGS } from "../control-plane/support";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";
import { describePostgres } from "../support/postgres";
import { BASE, scratch } from "../support/tenants";
import { embeddedMajorVersion, FIXTURES, IN_DATABASE, IN_FILES, TEST_KEYS, unpack } from "./support";

/** Servers, firewalls, records and generated secrets. A phase may run again, but only under a later release. */
const MUST_LAST = /^(linode|hcloud(?!:index\/sshKey)|cloudflare|random):/;
/** The wildcard answers these names, which are on the app's server. */
const COVERED = /::tenant-(registry|all-in-one)-(A|AAAA)$/;
/** A preview leaves out the providers that the engine makes by itself. */
const UNLISTED = /::pulumi:providers:\w+::default/;

function put(path: string, text: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

describe.each(readdirSync(FIXTURES))("what release %s stored", (release) => {
  const fixture = (name: string) => join(FIXTURES, release, name);
  const facts = JSON.parse(readFileSync(fixture("facts.json"), "utf8"));
  const stacks: Record<string, string> = JSON.parse(unpack(fixture("stacks.json.br")));
  let world: EngineWorld;
  const hiveforge = async (args: string[], env = {}) => {
    const { code, stdout, stderr } = await world.hiveforge([...args, "--json"], env);
    expect(code, stdout + stderr).toBe(0);
    return JSON.parse(stdout);
  };

  beforeAll(async () => {
    world = await startEngineWorld();
    Object.assign(world.env, TEST_KEYS);
    put(join(world.backend, ".pulumi", "meta.yaml"), "version: 1\n");
    for (const [name, text] of Object.entries(stacks)) put(join(world.backend, ".pulumi", "stacks", name), text);
    const log = join(world.env.HIVEFORGE_HOME, "audit", `${IN_FILES}.jsonl`);
    put(log, unpack(fixture("audit.jsonl.br")));
    cpSync(fixture("audit.jsonl.checkpoint"), `${log}.checkpoint`);
  });
  afterAll(() => world?.close());

  it("has an audit log that verifies", async () => {
    expect(await hiveforge(["audit", "verify", IN_FILES])).toMatchObject({ verdict: "intact", records: facts.records });
  });

  it("has a stack that gives its status, its secrets and its peer", async () => {
    const [status, credentials, peers] = await Promise.all(
      [["status"], ["credentials"], ["vpn", "list"]].map((command) => hiveforge([...command, IN_FILES])),
    );
    expect(status).toMatchObject({ status: "ACTIVE", servers: [{ cloud: "hetzner" }, { cloud: "linode" }] });
    expect(credentials).toMatchObject(facts.credentials);
    expect(peers).toMatchObject([{ name: "laptop", source: "added" }]);
  });

  it("has a stack in which a preview replaces no server, firewall, record or secret", async () => {
    const { latest } = JSON.parse(stacks[`hiveforge/${IN_FILES}.json`]!).checkpoint;
    // The facts have the spec with its defaults filled in, and to name one of those is an edit.
    const { defaulted = {} } = latest.resources.find(({ type }) => type.endsWith(":Charter")).inputs;
    const servers = facts.spec.servers.map((server) =>
      Object.fromEntries(Object.entries(server).filter(([key]) => !defaulted[server.label]?.includes(key))),
    );
    const settings = {
      encryptionsalt: latest.secrets_providers.state.salt,
      config: { "hiveforge:tenant": { ...facts.spec, servers } },
    };
    put(join(world.folder, `Pulumi.${IN_FILES}.yaml`), JSON.stringify(settings));
    const args = ["preview", "--stack", IN_FILES, "--json", "--show-sames", "--non-interactive"];
    const { steps } = JSON.parse(await run(["pulumi", ...args], { env: world.env, cwd: world.folder }));

    const lasting: string[] = latest.resources.flatMap(({ urn, type }: Record<string, string>) =>
      MUST_LAST.test(type!) || (release === version && !UNLISTED.test(urn!)) ? [urn] : [],
    );
    expect(lasting.length).toBeGreaterThan(10);
    for (const urn of lasting) {
      const planned = steps.filter((step: { urn: string }) => step.urn === urn).map(({ op }: { op: string }) => op);
      expect(planned, urn).toEqual([COVERED.test(urn) ? "delete" : expect.stringMatching(/^(same|update)$/)]);
    }
  });

  it("has an audit log that goes on under a new key, with its stack as it is", async () => {
    const next = "the key that takes the place of the release's";
    await hiveforge(["audit", "rekey"], { HIVEFORGE_NEW_AUDIT_KEY: next });
    const proof = await hiveforge(["audit", "prove", IN_FILES, "--to", scratch()], { HIVEFORGE_AUDIT_KEY: next });
    expect(proof.statement).toMatchObject({ verdict: "intact", stack_head: proof.statement.head.seq });
    expect(proof.statement.records).toBeGreaterThan(facts.records);
  });

  it("has a backup whose every archive is whole", async () => {
    await installPackages(["restic"], process.env, console.log);
    const repository = join(scratch(), "backup");
    cpSync(fixture("backup"), repository, { recursive: true });
    const restic = resticFor({ repository, env: { ...world.env, XDG_CACHE_HOME: scratch() } });
    const chosen = await chooseBackup(restic, { slug: IN_FILES, domain: `${IN_FILES}.${BASE}` }, {});
    const { manifest } = await openBackup(restic, chosen);
    expect(manifest).toMatchObject({
      secrets: { registryPassword: facts.credentials.registry.password },
      peers: [{ name: "laptop" }],
    });

    const { ok, parts } = await verifyBackup(IN_FILES, { repository, env: restic.env });
    expect([ok, parts.length > 3]).toEqual([true, true]);
  });

  it("was embedded in the major version of PostgreSQL that is embedded now", async () => {
    expect(await embeddedMajorVersion()).toBe(facts.embeddedMajorVersion);
  });

  describePostgres("in PostgreSQL", (newDatabase) => {
    it("has a control plane's tenants, order, job, stack and log", async () => {
      const { tcpUrl } = await newDatabase();
      await run(["psql", "--quiet", "--set=ON_ERROR_STOP=1", tcpUrl], { input: unpack(fixture("database.sql.br")) });
      const database = { HIVEFORGE_DATABASE_URL: tcpUrl, HIVEFORGE_HOME: scratch() };
      const env = { ...world.env, ...database, HIVEFORGE_API_TOKEN: SETTINGS.HIVEFORGE_API_TOKEN };

      const { api, signal } = await launch(["serve", "--port", "0", "--jobs", "0"], env);
      expect(await api.status(IN_DATABASE)).toMatchObject({ status: "ACTIVE", job: null });
      expect(await api.status("waiting")).toMatchObject({ job: { action: "up", state: "queued" } });
      expect((await api.send("GET", "/orders")).text).toContain("cs_fixture");
      await signal("SIGTERM");

      const plane = await openPlane({ env });
      try {
        expect(await plane.queue.fetch(plane.db)).toMatchObject({ slug: "waiting" });
        const { rows } = await plane.db.query<{ slug: string; sealed_spec: string }>("SELECT * FROM plane_tenants");
        const specs = rows.map(({ slug, sealed_spec }) => plane.vault.decrypt(sealed_spec, slug));
        expect(specs).toMatchObject(rows.map(({ slug }) => ({ slug, servers: [{ role: "vpn" }] })));
      } finally {
        await plane.close();
      }
      expect(await hiveforge(["status", IN_DATABASE], database)).toMatchObject({ status: "ACTIVE" });
      expect(await hiveforge(["audit", "verify", IN_DATABASE], database)).toMatchObject({ verdict: "intact" });
    });
  });
});
