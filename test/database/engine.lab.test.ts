import { spawn } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { capture, run } from "../../core/process";
import { waitFor } from "../../core/retry";
import { installPulumi } from "../../lab/plugins/install";
import type * as Library from "../../library";
import { type MemoryClouds, startMemoryClouds } from "../support/memory-world";
import { type TestDatabase, describePostgres } from "../support/postgres";
import { processesWith } from "../support/processes";
import { BASE, CHECKOUT, HIVEFORGE, scratch } from "../support/tenants";
import { KEY } from "../tenants/operation-support";

const SPEC = { name: "Acme", baseDomain: BASE, authorizedKey: KEY, servers: [{ role: "vpn" }] };
const CREATE = { service: "linode", method: "POST", path: "/linode/instances$" } as const;

// No create is ever let through, so there is no server. Each test carries on with the stack that the one before left.
describePostgres("the engine on a database", (newDatabase) => {
  let clouds: MemoryClouds;
  let database: TestDatabase;
  let shared: Record<string, string>;
  // The engine runs the compiled program, which the library looks for beside itself.
  let library: typeof Library;

  const machine = () => ({ ...shared, HIVEFORGE_HOME: scratch() });
  const processesOf = ({ HIVEFORGE_HOME }: Record<string, string>) => processesWith(`HIVEFORGE_HOME=${HIVEFORGE_HOME}`);
  const inShell = (script: string, env: Record<string, string>) =>
    capture(["/bin/sh", "-c", `eval "$("$@" env)" && ${script}`, "-", ...HIVEFORGE], {
      env: { ...env, PGSERVICE: undefined },
      cwd: scratch(),
    });
  const stackLocks = () => database.query("SELECT FROM hiveforge.pulumi_state WHERE key LIKE '.pulumi/locks/%'");
  const isCreating = (event: Library.ProgressEvent) => event.type === "resource" && event.what.includes("instance");

  beforeAll(async () => {
    [clouds, database, library] = await Promise.all([
      startMemoryClouds(),
      newDatabase(),
      import(join(CHECKOUT, "dist", "library.js")),
    ]);
    shared = {
      ...(await installPulumi(scratch(), process.env, console.log)).env,
      ...clouds.env,
      HIVEFORGE_DATABASE_URL: database.url,
      HIVEFORGE_AUDIT_KEY: "the fleet's long audit key",
      PULUMI_CONFIG_PASSPHRASE: "the fleet's passphrase",
      PGSERVICE: "the shell's own",
      TMPDIR: scratch(),
    };
    clouds.faults.add({ ...CREATE, effect: "stall" });
  });

  afterAll(() => clouds?.close());

  it("dies with a caller that is killed, and had the password on no command line", async () => {
    const env = machine();
    const script = `require("./dist/library").provisionTenant(${JSON.stringify(SPEC)}, { onProgress: ({ what }) => console.log(what) })`;
    const child = spawn(process.execPath, ["-e", script], { cwd: CHECKOUT, env, stdio: ["ignore", "pipe", "inherit"] });
    onTestFinished(() => void child.kill("SIGKILL"));
    let printed = "";
    child.stdout.on("data", (text) => (printed += text));
    await waitFor("the create", 600, () => printed.includes("instance") || child.exitCode !== null);
    expect(processesOf(env).join("\n")).toMatch(/pulumi .*\bup\b/);
    expect(processesOf(env).join("\n")).not.toContain(database.password.slice(-18));

    child.kill("SIGKILL");
    await waitFor("the engine and its plugins to die", 60, () => processesOf(env).length === 0);
    expect(await stackLocks()).toHaveLength(1);
    expect((await library.tenantStatus("acme", { env: machine() })).status).toBe("FAILED");
  });

  it("is taken over elsewhere, and is killed with nothing rolled back when its caller loses the lock", async () => {
    const env = machine();
    const events: Library.ProgressEvent[] = [];
    let outcome: unknown;
    const running = library.provisionTenant(SPEC, { env, onProgress: (event) => events.push(event) }).then(
      (result) => (outcome = result),
      (error) => (outcome = error),
    );
    await waitFor("the create", 600, () => events.some(isCreating) || outcome !== undefined);
    expect(outcome).toBeUndefined();
    expect(events[0]).toMatchObject({ slug: "acme", message: expect.stringContaining("Taking over") });

    await database.query(
      "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'",
    );
    expect(await running).toBeInstanceOf(library.LockLostError);
    await waitFor("the engine and its plugins to die", 60, () => processesOf(env).length === 0);
    expect(events.filter((event) => "action" in event && event.action === "delete")).toEqual([]);
  });

  it("works from a shell with `hiveforge env`, but cannot write under a lock that was lost", async () => {
    const late = 'PGOPTIONS="-c hiveforge.lock=lost" pulumi stack init organization/hiveforge/late';
    const { stdout, stderr } = await inShell(`pulumi stack ls --all && ${late}`, machine());
    expect(stdout, stderr).toContain("organization/hiveforge/acme");
    expect(stderr).toContain("lost its lock");
    expect(stderr).not.toContain(database.password.slice(-18));
  });

  it("is reached over TLS as the library is, with the certificate held against the host", async () => {
    const [{ data_directory: folder }] = await database.query("SHOW data_directory");
    const [key, certificate] = [join(folder, "server.key"), join(folder, "server.crt")];
    const subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"];
    await run([
      "openssl",
      "req",
      "-x509",
      "-newkey",
      "rsa:2048",
      "-nodes",
      ...subject,
      "-keyout",
      key,
      "-out",
      certificate,
    ]);
    await run(["chown", `--reference=${folder}`, key]);
    await database.query("ALTER SYSTEM SET ssl = on");
    await database.query("SELECT pg_reload_conf()");
    const connecting = (query: string) => ({ ...machine(), HIVEFORGE_DATABASE_URL: `${database.tcpUrl}?${query}` });
    const prepare = (query: string) => library.prepareStorage(connecting(query));
    await waitFor("TLS", 60, () =>
      prepare("sslmode=require").then(
        () => true,
        () => false,
      ),
    );

    const verified = `sslmode=verify-full&sslrootcert=${certificate}`;
    expect((await inShell("pulumi stack ls --all", connecting(verified))).stdout).toContain("hiveforge/acme");
    await expect(prepare("sslmode=verify-full")).rejects.toThrow("self-signed");
    await expect(prepare(`${verified}&host=localhost`)).rejects.toThrow("localhost. is not");
  });

  it("keeps a tenant that met a rate limit, says when to retry, and leaves nothing behind on a destroy", async () => {
    clouds.faults.clear();
    clouds.faults.add({ ...CREATE, effect: "throttle", seconds: 0 });
    const workspaces = () => {
      const folder = join(shared.PULUMI_HOME!, "workspaces");
      return existsSync(folder) ? readdirSync(folder) : [];
    };
    const before = workspaces();
    const started = Date.now();
    const limited = await library.provisionTenant(SPEC, { env: machine(), keepIfRateLimited: true });
    expect(limited).toMatchObject({ status: "FAILED", error: { message: expect.stringContaining("[429]") } });
    expect(Date.parse(limited.error!.retryAt!)).toBeGreaterThan(started);
    expect((await library.tenantStatus("acme", { env: machine() })).error?.retryAt).toBe(limited.error!.retryAt);

    const destroyed = await library.destroyTenant("acme", { env: machine() });
    expect(destroyed).toMatchObject({ status: "DESTROYED", leftovers: [], audit: { verdict: "intact" } });
    expect(await stackLocks()).toEqual([]);
    expect(await database.query("SELECT FROM hiveforge.tenant_locks")).toEqual([]);
    const stored = await database.query(
      "SELECT convert_from(decode(data->>'data', 'base64'), 'UTF8') FROM hiveforge.pulumi_state",
    );
    expect(JSON.stringify(stored)).not.toContain(database.password.slice(-18));
    expect(workspaces()).toEqual(before);
  });
});
