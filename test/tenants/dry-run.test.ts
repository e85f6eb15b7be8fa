import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";

const { AuditLog, FakeExecutor, InputError, provisionTenant }: typeof import("../../library") =
  createRequire(__filename)("hiveforge");

const root = mkdtempSync(join(tmpdir(), "hf-dry-"));
afterAll(() => rmSync(root, { recursive: true }));

// No path and no token: a dry run must need neither.
const freshEnv = () => ({ HIVEFORGE_HOME: mkdtempSync(join(root, "home")), PATH: "" });
const acme = { name: "Acme Training", baseDomain: "ctfhive.test" };
const recordsAt = (path: string) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

describe("a dry run", () => {
  it("plays every phase through the executor, into a chain that verifies and says that it is a dry run", async () => {
    const [executor, env] = [new FakeExecutor(), freshEnv()];
    const serverSecret = "a server secret of the user's own";
    const result = await provisionTenant({ ...acme, serverSecret, sshPort: 2222 }, { executor, env });

    expect(result).toMatchObject({
      status: "ACTIVE",
      url: "https://acme-training.ctfhive.test",
      error: null,
      audit: { ok: true },
    });
    expect(result.servers[0]!.phases.map(({ name, status }) => `${name} ${status}`)).toEqual(
      ["ready", "system", "packages", "hardening", "services", "tls", "healthcheck"].map((name) => `${name} ok`),
    );
    expect(executor.files["/etc/ssh/sshd_config.d/00-forge.conf"]).toContain("Port 2222");
    expect(executor.files["/etc/caddy/Caddyfile"]).toContain("registry.acme-training.ctfhive.test");
    expect(executor.files["/opt/forge/app/docker-compose.override.yml"]).toContain(serverSecret);

    const records = recordsAt(result.audit.path);
    expect(records.filter(({ kind }) => kind === "command").map(({ command }) => command)).toEqual(executor.commands);
    expect(records.every((record) => record.dry_run === true)).toBe(true);
    expect(result.records!.map(({ name, type }) => `${name.split(".")[0]} ${type}`)).toEqual([
      "* A",
      "* AAAA",
      "acme-training A",
      "acme-training AAAA",
    ]);
    expect(JSON.stringify([records, result, executor.commands])).not.toContain(serverSecret);
    expect(existsSync(join(env.HIVEFORGE_HOME, "audit"))).toBe(false);
  });

  it("stops at the step that the executor is told to fail, and tells onRollback", async () => {
    const executor = new FakeExecutor({ failOn: [/^file .*Caddyfile/g] });
    const told: string[] = [];
    const onRollback = ({ slug }: { slug: string }) => {
      told.push(slug);
      throw new Error("the pager is down");
    };
    const result = await provisionTenant(acme, { executor, env: freshEnv(), onRollback });
    expect(result).toMatchObject({
      status: "ROLLED_BACK",
      error: { phase: "tls", step: "file /etc/caddy/Caddyfile" },
      audit: { ok: true },
    });
    expect(executor.commands.at(-1)).toBe(result.error!.command);
    expect(executor.files).not.toHaveProperty(["/etc/caddy/Caddyfile"]);
    expect(result.servers[0]!.phases.at(-1)!.status).toBe("pending");
    expect(told).toEqual(["acme-training"]);
    expect(result.warnings.at(-1)).toContain("the pager is down");
    expect((await provisionTenant(acme, { executor, env: freshEnv(), rollback: false })).status).toBe("FAILED");
  });

  it("brings services up in role order, on created and existing servers alike, without touching the network", async () => {
    const executor = new FakeExecutor();
    const servers = [
      { role: "app", cloud: "hetzner" },
      { role: "vpn", ssh: { host: "server.invalid", password: "a password" } },
      { role: "registry" },
    ];
    const { audit, manualRecords } = await provisionTenant(
      { ...acme, servers, dns: "manual" },
      { executor, env: freshEnv() },
    );
    const services = recordsAt(audit.path).filter(({ kind, phase }) => kind === "intent" && phase === "services");
    expect(services.map(({ server }) => server)).toEqual(["vpn", "registry", "app"]);
    expect(Object.keys(executor.servers.vpn!.files)).not.toContain("/etc/caddy/Caddyfile");
    expect(
      manualRecords!.filter(({ type }) => type === "A").map(({ name }) => name.replace(".ctfhive.test", "")),
    ).toEqual(["vpn.acme-training", "registry.acme-training", "acme-training", "*.acme-training"]);
  });

  it("keeps runs that go on at once apart", async () => {
    const env = freshEnv();
    const runs = ["One", "Two", "One"].map((name, index) => ({
      name,
      executor: new FakeExecutor({ failOn: index === 2 ? ["ensure_sshd"] : [] }),
    }));
    const results = await Promise.all(
      runs.map(({ name, executor }) => provisionTenant({ ...acme, name }, { executor, env })),
    );
    expect(results.map(({ status, audit }) => [status, audit.ok])).toEqual([
      ["ACTIVE", true],
      ["ACTIVE", true],
      ["ROLLED_BACK", true],
    ]);
    expect(runs[1]!.executor.files["/etc/caddy/Caddyfile"]).not.toContain("one.ctfhive.test");
  });

  it("refuses to write into a real tenant's log", async () => {
    const env = { ...freshEnv(), HIVEFORGE_AUDIT_KEY: "the operator's audit key" };
    const auditLog = join(env.HIVEFORGE_HOME, "real.jsonl");
    await new AuditLog({ path: auditLog, key: env.HIVEFORGE_AUDIT_KEY, tenant: "acme-training" }).append({
      kind: "run",
    });
    await expect(provisionTenant(acme, { dryRun: true, env, auditLog })).rejects.toThrow(InputError);
    expect(recordsAt(auditLog)).toHaveLength(1);
  });
});
