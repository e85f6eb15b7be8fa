// Plays many dry runs side by side in one process, and reports their speed and what the process holds on to.
// Usage: npm run build && node --expose-gc tools/bench/dry-runs.mjs [RUNS] [AT_ONCE]
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { FakeExecutor, provisionTenant } from "../../dist/library.js";

const [runs = 1000, atOnce = 8] = process.argv.slice(2).map(Number);
const home = mkdtempSync(join(tmpdir(), "hiveforge-bench-"));
const env = { HIVEFORGE_HOME: home };
const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;
let [begun, ended] = [0, 0];

function report() {
  globalThis.gc();
  const { heapUsed, rss } = process.memoryUsage();
  const { user, system } = process.cpuUsage();
  const time = `${(performance.now() / 1000).toFixed(0)} s (${((user + system) / 1e6).toFixed(0)} s of CPU)`;
  console.log(`${ended} runs: ${time}, heap ${megabytes(heapUsed)}, resident ${megabytes(rss)}`);
}

async function work() {
  while (begun < runs) {
    const slug = `tenant-${++begun}`;
    const executor = new FakeExecutor();
    const result = await provisionTenant({ name: slug, baseDomain: "example.test" }, { env, executor });
    assert.deepEqual([result.status, result.audit.verdict], ["ACTIVE", "intact"]);
    assert.deepEqual(new Set(JSON.stringify(executor.files).match(/tenant-\d+/g)), new Set([slug]));
    if (++ended % Math.ceil(runs / 5) === 0) report();
  }
}

await Promise.all(Array.from({ length: atOnce }, work)).finally(() => rmSync(home, { recursive: true }));
