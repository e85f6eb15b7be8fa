// Times `hiveforge status` over many copies of one real tenant, with no engine and no passphrase.
// Usage: node tools/bench/list.mjs SLUG [TENANTS], with HIVEFORGE_HOME at that tenant's home. docs/benchmarks.md has the method.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openTenantLog, tenantAuditLog } from "../../dist/audit/locate.js";
import { run } from "../../dist/core/process.js";
import { Database } from "../../dist/database/database.js";
import { StackFiles, writeStackFile } from "../../dist/engine/storage/files.js";
import { keyOfStack } from "../../dist/engine/storage/storage.js";

const [slug, count = 1000] = process.argv.slice(2);
const MAIN = join(import.meta.dirname, "..", "..", "dist", "cli", "main.js");
const home = mkdtempSync(join(tmpdir(), "hiveforge-list-"));
// An empty database, to time that instead of files.
const env = {
  HIVEFORGE_HOME: home,
  HIVEFORGE_AUDIT_KEY: "a key for this benchmark",
  HIVEFORGE_DATABASE_URL: process.env.BENCH_DATABASE_URL,
};
const database = Database.of(env);

const stack = JSON.stringify(await new StackFiles(process.env).read(slug, false));
if (!stack) throw new Error(`There is no stack ${slug} in the files of $HIVEFORGE_HOME. Build that tenant first.`);
const entries = [];
for await (const record of tenantAuditLog(slug).records()) entries.push(record);

for (let number = 0; number < count; number++) {
  const copy = `copy-${number}`;
  const log = openTenantLog(copy, env, { database });
  const anchor = { keyId: log.keyId, ...(await log.append(...entries)) };
  const { deployment, ...format } = JSON.parse(stack.replaceAll(slug, copy), (key, value) =>
    key === "anchor" ? anchor : value,
  );
  const file = Buffer.from(JSON.stringify({ ...format, checkpoint: { latest: deployment } })).toString("base64");
  if (database) await database.query("INSERT INTO pulumi_state VALUES ($1, $2)", [keyOfStack(copy), { data: file }]);
  else writeStackFile(join(home, "stacks"), copy, { ...format, deployment });
}

for (const label of ["with no records yet", "from records", "from records", "from records"]) {
  const start = performance.now();
  const table = await run([process.execPath, MAIN, "status"], { env });
  const active = table.match(/ ACTIVE +\d+ +intact( |$)/gm)?.length;
  if (active !== Number(count)) throw new Error(`Only ${active} tenants are listed as active and intact.`);
  console.log(`${count} tenants ${label}: ${((performance.now() - start) / 1000).toFixed(2)} s`);
}
await database?.close();
rmSync(home, { recursive: true });
