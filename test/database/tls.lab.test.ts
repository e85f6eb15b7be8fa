import { chownSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { openPlane } from "../../control-plane/plane";
import { run } from "../../core/process";
import { waitFor } from "../../core/retry";
import { Database } from "../../database/database";
import type { Backend } from "../../engine/backend";
import { installPulumi } from "../../lab/plugins/install";
import { type TestDatabase, describePostgres } from "../support/postgres";
import { CHECKOUT, scratch } from "../support/tenants";

/** Not a loopback address, yet a connection to it reaches this machine's own server. */
const OTHER_HOST = "0.0.0.0";

describePostgres("a database on another host", (newDatabase) => {
  let database: TestDatabase;
  let engine: Record<string, string>;
  let certificate: string;
  const urlWith = (query = "") => database.tcpUrl.replace("127.0.0.1", OTHER_HOST) + query;
  const envWith = (settings: object) => ({
    ...engine,
    HIVEFORGE_HOME: scratch(),
    HIVEFORGE_AUDIT_KEY: "the fleet's long audit key",
    PULUMI_CONFIG_PASSPHRASE: "the fleet's passphrase",
    ...settings,
  });
  const ENCRYPTED = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
  const isEncrypted = async (url: string) => {
    const client = Database.of({ HIVEFORGE_DATABASE_URL: url })!;
    return (await client.query<{ ssl: boolean }>(ENCRYPTED).finally(() => client.close())).rows[0]?.ssl;
  };
  const withBackend = async (settings: object, work: (backend: Backend) => Promise<unknown>) => {
    // The engine wants the compiled program, which the library looks for beside itself.
    const compiled = await import(join(CHECKOUT, "dist", "engine", "backend.js"));
    const backend: Backend = new compiled.Backend(envWith(settings), () => undefined);
    return work(backend).finally(() => backend.close());
  };
  const listByEngine = (url: string) => withBackend({ PULUMI_BACKEND_URL: url }, (backend) => backend.list());

  async function serveTls(address: string) {
    const folder = dirname((await database.query("SHOW data_directory"))[0].data_directory);
    const key = `${folder}/${address}.key`;
    certificate = `${folder}/${address}.pem`;
    const subject = ["-subj", "/CN=database", "-addext", `subjectAltName=IP:${address}`];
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
    chownSync(key, statSync(folder).uid, statSync(key).gid);
    for (const setting of [`ssl_cert_file = '${certificate}'`, `ssl_key_file = '${key}'`, "ssl = on"]) {
      await database.query(`ALTER SYSTEM SET ${setting}`);
    }
    await database.query("SELECT pg_reload_conf()");
    const trusting = urlWith(`?sslmode=verify-ca&sslrootcert=${certificate}`);
    await waitFor("PostgreSQL to use the certificate", 60, () => isEncrypted(trusting).catch(() => false));
  }

  beforeAll(async () => {
    database = await newDatabase();
    engine = (await installPulumi(scratch(), process.env, console.log)).env;
  });

  it("is refused without TLS, unless the URL says so", async () => {
    const fix = /Turn on TLS in PostgreSQL.*sslmode=disable/;
    await expect(isEncrypted(urlWith())).rejects.toThrow(fix);
    await expect(listByEngine(urlWith())).rejects.toThrow(fix);
    await expect(openPlane({ env: envWith({ DATABASE_URL: urlWith() }) })).rejects.toThrow(fix);
    expect(await isEncrypted(urlWith("?sslmode=disable"))).toBe(false);
    expect(await isEncrypted(database.tcpUrl)).toBe(false);
  });

  it("is refused with a certificate for another host, or from an unknown CA", async () => {
    await serveTls("192.0.2.9");
    for (const connect of [isEncrypted, listByEngine]) {
      await expect(connect(urlWith(`?sslrootcert=${certificate}`))).rejects.toThrow(
        "a host that the certificate names",
      );
    }
    await serveTls(OTHER_HOST);
    for (const connect of [isEncrypted, listByEngine])
      await expect(connect(urlWith())).rejects.toThrow("Add sslrootcert=");
  });

  it("serves the library, the engine and the control plane's queue over verified TLS", async () => {
    const [{ hba_file }] = await database.query("SHOW hba_file");
    await run(["sed", "-i", "s/^host /hostssl /", hba_file]);
    await database.query("SELECT pg_reload_conf()");
    await waitFor("PostgreSQL to insist on TLS", 60, () =>
      isEncrypted(database.tcpUrl).then(
        () => false,
        () => true,
      ),
    );

    const url = urlWith(`?sslrootcert=${certificate}`);
    expect(await isEncrypted(url)).toBe(true);
    const { Stack } = await import(join(CHECKOUT, "dist", "engine", "stack.js"));
    await withBackend({ HIVEFORGE_DATABASE_URL: url }, (backend) => new Stack(backend, "acme", false).refresh({}));
    const keys = await database.query("SELECT key FROM hiveforge.pulumi_state");
    expect(keys).toContainEqual({ key: ".pulumi/stacks/hiveforge/acme.json" });
    const plane = await openPlane({ env: envWith({ DATABASE_URL: url }) });
    expect(await plane.queue.fetch(plane.db).finally(() => plane.close())).toBeUndefined();
  });
});
