import { existsSync, mkdirSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { withTenantLock } from "../../../tenants/shared/session";
import { rendered } from "../../support/gfm";
import { leaks, textUnder } from "../../support/outside";
import { ACME, changes, previewWorld } from "./support";

const NAME = "<script>alert(1)</script> | @everyone";
const PEER = { name: "laptop", publicKey: Buffer.alloc(32, 9).toString("base64") };

// Each test carries on from the one before.
describe("a preview, on the real engine", () => {
  const { world, reviewer, file, preview, up } = previewWorld();

  it("shows a new tenant whole and a bad file beside it, with its name as text and no secret, and leaves nothing", async () => {
    const secrets = [
      "the-secret-of-the-server",
      "the-registry's-password",
      "a$ecret-of-the-app",
      "the-owner's-password",
    ];
    const tenant = file("new.yaml", {
      ...{ name: NAME, slug: "new", serverSecret: secrets[0], registryPassword: secrets[1] },
      app: { secretEnv: { KEY: secrets[2] }, env: { REPEATED: `x:${secrets[2]}`, TITLE: `\`\`\`</details>${NAME}` } },
      servers: [{}, { role: "vpn", ssh: { host: "127.0.0.1", port: world.ssh.port, password: secrets[3] } }],
    });
    const { code, stdout } = await world.hiveforge(
      ["preview", "--markdown", file("bad.yaml", { nmae: "x" }), tenant],
      reviewer,
    );
    expect(code, stdout).toBe(2);
    const page = rendered(stdout);
    expect(page.texts("h3")).toEqual(["bad.yaml: would be refused", `${NAME}: would be created`]);
    expect(page.texts("script")).toEqual([]);
    expect(page.prose).not.toContain("@");
    expect(page.texts("td")).toEqual(["new", "would be created", "7 to create, 13 phases to run", "+24.00 USD"]);
    expect(page.texts("pre").join()).toContain("+new.ctfhive.test {");
    expect(page.texts("pre").join()).toContain("+KEY=[redacted]");
    expect(leaks([...secrets, world.env.LINODE_TOKEN], { stdout })).toEqual([]);

    expect([world.backend, reviewer.TMPDIR!].flatMap((folder) => readdirSync(folder))).toEqual([]);
    expect([reviewer.HIVEFORGE_HOME!, join(world.env.PULUMI_HOME!, "workspaces")].filter(existsSync)).toEqual([]);
    expect([world.ssh.connections, world.machines.all.size]).toEqual([0, 0]);
  });

  it("finds no change in a tenant that is up, though a run holds its locks", async () => {
    await up(file("acme.yaml", ACME));
    const swept = JSON.parse((await world.hiveforge(["sweep", "--json"])).stdout);
    expect(swept).toMatchObject({ installations: [expect.any(String)], orphans: [], spared: [] });
    const locks = join(world.backend, ".pulumi/locks/organization/hiveforge/acme");
    mkdirSync(locks, { recursive: true });
    writeFileSync(join(locks, "held.json"), JSON.stringify({ username: "op", hostname: "elsewhere", pid: 1 }));
    const shown = await withTenantLock("acme", "up", { env: { ...world.env, ...reviewer } }, () =>
      preview("acme.yaml"),
    );
    renameSync(locks, join(world.folder, "old-locks"));
    expect(shown).toMatchObject({
      code: 0,
      previews: [
        {
          status: "unchanged",
          resources: [],
          phases: [],
          warnings: [expect.stringContaining("is changing this tenant")],
        },
      ],
    });
  });

  it("shows a replacement as refused, and then `up` runs just what it showed", async () => {
    const [a, b] = ACME.servers;
    const servers = [
      { ...a, plan: "g6-standard-4", openPorts: [1337] },
      { ...b, region: "nbg1" },
    ];
    const edited = file("edited.yaml", { ...ACME, servers, vpn: { peers: [PEER] } });
    const before = [textUnder(world.backend), world.ssh.connections];
    const {
      code,
      previews: [shown],
    } = await preview(edited);
    expect([textUnder(world.backend), world.ssh.connections]).toEqual(before);
    expect(existsSync(join(reviewer.HIVEFORGE_HOME!, "audit"))).toBe(false);

    expect({ code, ...shown }).toMatchObject({
      code: 2,
      status: "refused",
      refusals: [{ message: expect.stringContaining("--allow-replace b") }],
      dangers: [{ kind: "replaced", server: "b" }],
      cost: { change: [{ amount: 24, currency: "USD" }], complete: true },
    });
    expect(changes(shown!)).toEqual([
      ...["update instance a", "replace instance b", "update firewall a"],
      ...["update record A b.acme.ctfhive.test", "update record AAAA b.acme.ctfhive.test"],
    ]);
    expect(shown!.resources[0]!.diff).toBe("-type: g6-standard-2\n+type: g6-standard-4");
    const steps = shown!.phases.filter(({ server }) => server === "a").flatMap((phase) => phase.steps);
    expect(steps.find(({ files }) => files.includes("/etc/wireguard/wg0.conf"))?.diff).toContain(
      `+PublicKey = ${PEER.publicKey}`,
    );

    const ran = (await up(edited, "--allow-replace", "b")).servers.flatMap(({ label, phases }) =>
      phases.filter(({ status }) => status === "ok").map(({ name }) => `${label} ${name}`),
    );
    expect(shown!.phases.map(({ server, phase }) => `${server} ${phase}`)).toEqual(ran);
  });

  it("does without a secret that is not at hand, and passes over a base file", { tags: ["full"] }, async () => {
    const secrets = { SERVER_SECRET: "kept-out-of-the-repository" };
    const base = file("base.yaml", { servers: [{ role: "vpn" }], serverSecret: { fromEnv: "SERVER_SECRET" } });
    writeFileSync(join(world.folder, "kept.yaml"), `name: Kept\nextends: ${base}\n`);
    expect(await world.hiveforge(["up", "kept.yaml"])).toMatchObject({ code: 2 });
    expect(await world.hiveforge(["up", "kept.yaml"], secrets)).toMatchObject({ code: 0 });
    const warnings = [expect.stringContaining("not read: serverSecret ($SERVER_SECRET)")];
    expect(await preview(base, "kept.yaml")).toMatchObject({ code: 0, previews: [{ status: "unchanged", warnings }] });

    // The built one, beside which the engine finds the program.
    const { previewTenant } = createRequire(__filename)("hiveforge");
    const untrusted = await previewTenant(
      { name: "New", extends: base, servers: [{}], tls: { cloudflareToken: { fromEnv: "DNS_TOKEN" } } },
      { env: { ...world.env, ...reviewer }, folder: world.folder, confineTo: world.folder },
    );
    expect(untrusted).toMatchObject({ status: "create", refusals: [], error: null });
  });
});
