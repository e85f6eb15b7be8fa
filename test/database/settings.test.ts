import { expect, it } from "vitest";
import { storeOf } from "../../audit/locate";
import { databaseSettings } from "../../database/settings";
import { generatePassphrase, hasPassphrase, pulumiSettings } from "../../engine/settings";
import { labEnvironment } from "../../lab/environment";
import { pathsOf } from "../../lab/paths";
import { newHome } from "../tenants/operation-support";

const read = (url: string) => databaseSettings({ HIVEFORGE_DATABASE_URL: url });

it.each([
  [
    " postgresql://forge:p%40ss@db.test/fleet\r\n",
    { host: "db.test", port: 5432, password: "p@ss", database: "fleet" },
  ],
  ["postgres://forge:p@ss@[::1]:6000", { host: "::1", port: 6000, password: "p@ss", database: "forge" }],
  ["postgres://forge:pass@/fleet?host=/run/postgresql", { host: "/run/postgresql", password: "pass" }],
  ["postgres://forge@%2Frun%2FPG/fleet", { host: "/run/PG", password: undefined }],
  [
    "postgres://db.test/fleet?user=forge&password=pass&sslmode=verify-full",
    { password: "pass", sslmode: "verify-full" },
  ],
])("reads %j", (url, settings) => {
  expect(read(url)).toMatchObject({ user: "forge", schema: "hiveforge", ...settings });
});

it.each([
  ["mysql://forge:hunter2@db.test/fleet", "must look like"],
  ["postgres://forge:hunter2#x@db.test/fleet", "Percent-encode"],
  ["postgres://forge:12/hunter2@db.test/fleet", "Percent-encode"],
  ["postgres://forge:hunter2%@db.test/fleet", "Percent-encode"],
  ["postgres://forge:12?hunter2@db.test/fleet", "has a parameter"],
  ["postgres://forge:hunter2@db.test/fleet?sslmode=prefer", "needs an sslmode"],
  ["postgres://forge:hunter2@db.test/fleet?sslrootcert=ca.pem", "absolute path"],
  ["postgres://forge:hunter2@localhost/fleet?sslrootcert=/ca.pem", "no TLS in spite of sslrootcert"],
  ["postgres://forge:hunter2@/fleet", "names no host"],
])("refuses %j without showing its password", (url, message) => {
  expect(() => read(url)).toThrow(message);
  expect(() => read(url)).not.toThrow("hunter2");
});

it.each([
  ["db.test/fleet", "verify-full"],
  ["10.0.0.5/fleet?sslrootcert=/ca.pem", "verify-full"],
  ["127.0.0.1.db.test/fleet", "verify-full"],
  ["[2001:db8::5]/fleet", "verify-full"],
  ["localhost/fleet?host=db.test", "verify-full"],
  ["db.test/fleet?sslmode=disable", "disable"],
  ["db.test/fleet?sslmode=require", "require"],
  ["db.test/fleet?host=/run/postgresql", "disable"],
  ["localhost/fleet", "disable"],
  ["127.8.0.1/fleet", "disable"],
  ["[::1]/fleet", "disable"],
])("reaches %s with sslmode %s, as the engine does", (rest, sslmode) => {
  const url = `postgres://forge@${rest}`;
  const engineMode = (env: object) =>
    new URL(pulumiSettings({ HIVEFORGE_HOME: newHome(), ...env }).PULUMI_BACKEND_URL!).searchParams.get("sslmode");
  expect(read(url)?.sslmode).toBe(sslmode);
  expect(engineMode({ HIVEFORGE_DATABASE_URL: url })).toBe(sslmode);
  const isLeftAlone = sslmode === "disable" && !rest.includes("sslmode");
  expect(engineMode({ PULUMI_BACKEND_URL: url })).toBe(isLeftAlone ? null : sslmode);
});

it("does not drop the TLS that the shell asks for, unless the URL says so", () => {
  const withQuery = (query: string) =>
    databaseSettings({ HIVEFORGE_DATABASE_URL: `postgres://forge@localhost/fleet${query}`, PGSSLMODE: "require" });
  expect(() => withQuery("")).toThrow("no TLS in spite of $PGSSLMODE");
  for (const query of ["?sslmode=disable", "?host=/run/postgresql"]) expect(withQuery(query)?.sslmode).toBe("disable");
});

it("gives the engine no password and makes no passphrase, and passes over a shell's own DATABASE_URL", () => {
  const url = "postgres://forge:hunter2@db.test/fleet";
  const settings = pulumiSettings({ HIVEFORGE_HOME: newHome(), HIVEFORGE_DATABASE_URL: url });
  expect(settings.PULUMI_BACKEND_URL).toMatch(/^postgres:.*db\.test/);
  expect(JSON.stringify(settings)).not.toMatch(/hunter2|PASSPHRASE/);
  expect(databaseSettings({ DATABASE_URL: url })).toBeUndefined();
});

it("generates no passphrase on a CI runner for stacks that would outlast it", () => {
  const runner = { CI: "true", HIVEFORGE_HOME: newHome() };
  for (const backend of [
    { HIVEFORGE_DATABASE_URL: "postgres://forge@db.test/fleet" },
    { PULUMI_BACKEND_URL: "s3://b" },
  ]) {
    expect(() => generatePassphrase({ ...runner, ...backend })).toThrow("PULUMI_CONFIG_PASSPHRASE: is not set");
  }
  expect(hasPassphrase(runner)).toBe(false);
  generatePassphrase(runner);
  expect(hasPassphrase(runner)).toBe(true);
});

it("keeps no log in a file for a stack that is in the database, nor the other way round", () => {
  const env = { HIVEFORGE_HOME: newHome(), HIVEFORGE_DATABASE_URL: "postgres://forge@db.test/fleet" };
  expect(() => storeOf("acme", pulumiSettings(env))).toThrow("HIVEFORGE_DATABASE_URL: is not set");
  expect(() => storeOf("acme", { ...env, HIVEFORGE_AUDIT_LOG: "acme.jsonl" })).toThrow("audit export");
});

it("keeps the lab out of the live tenants' tables", () => {
  const url = "postgres://forge@db.test/fleet";
  const live = { HIVEFORGE_HOME: "/srv/forge", HIVEFORGE_DATABASE_URL: url, HIVEFORGE_DATABASE_SCHEMA: "hiveforge" };
  const inside = (env: Record<string, string>) => databaseSettings(labEnvironment(env, pathsOf(env), {}));
  expect(inside(live)).toBeUndefined();
  expect(inside({ ...live, HIVEFORGE_LAB_DATABASE_URL: url })).toMatchObject({ schema: "hiveforge_lab" });
});
