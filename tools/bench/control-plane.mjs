// node tools/bench/control-plane.mjs [ORDERS] [TENANTS], on Linux. docs/control-plane.md has the method and the figures.
import { poll } from "../../dist/core/retry.js";
import { start } from "../../dist/core/process.js";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { tenantAuditLog } from "../../dist/audit/locate.js";
import { openPlane } from "../../dist/control-plane/plane.js";

const [ORDERS = 1000, TENANTS = 10_000] = process.argv.slice(2).map(Number);
const CLIENTS = 4;
const MAIN = join(import.meta.dirname, "..", "..", "dist", "cli", "main.js");
const env = { HIVEFORGE_HOME: mkdtempSync(join(tmpdir(), "hf-bench-")), HIVEFORGE_API_TOKEN: "benchmark" };
process.on("exit", () => rmSync(env.HIVEFORGE_HOME, { recursive: true, force: true, maxRetries: 5 }));

async function serve(jobs) {
  const args = [MAIN, "serve", "--dry-run", "--port", "0", "--jobs", jobs];
  const service = start([process.execPath, ...args], { env, stdio: ["ignore", "pipe", "ignore"], dieWithParent: true });
  const child = service.process;
  // Before its folder is removed.
  process.prependListener("exit", () => service.kill());
  const [, url] = /Listening on (\S+)/.exec((await once(child.stdout, "data"))[0]);
  const proc = (file) => readFileSync(`/proc/${child.pid}/${file}`, "utf8");
  return {
    async call(path, times = [], body = undefined) {
      const headers = { authorization: "Bearer benchmark", "content-type": "application/json" };
      const sent = performance.now();
      const response = await fetch(url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
      const answer = await response.json();
      times.push(performance.now() - sent);
      if (response.status !== (body ? 202 : 200)) throw new Error(`${path}: ${answer.detail}`);
      return answer;
    },
    peakMb: () => Math.round(/VmHWM:\s*(\d+)/.exec(proc("status"))[1] / 1024),
    /** Children that are running, and the page faults of those that have ended. */
    hadChildren: () => proc(`task/${child.pid}/children`) !== "" || proc("stat").split(") ")[1].split(" ")[8] !== "0",
    stop: () => service.stop(),
  };
}

const percentile = (times, share) => Math.round(times.toSorted((a, b) => a - b)[Math.ceil(times.length * share) - 1]);
const spread = (times) =>
  `p50 ${percentile(times, 0.5)} ms, p99 ${percentile(times, 0.99)} ms, max ${percentile(times, 1)} ms`;

function report(what, isMet, figures) {
  console.log(`${isMet ? "met   " : "MISSED"} ${what}: ${figures} (load ${loadavg()[0]})`);
  if (!isMet) process.exitCode = 1;
}

async function ranOnce(slug) {
  const log = tenantAuditLog(slug, { env, dryRun: true });
  const events = [];
  for await (const { kind, event } of log.records()) if (kind === "run") events.push(event);
  return events.join() === "started,finished" && (await log.verifyChain()).ok;
}

async function order() {
  const service = await serve("2");
  const [accepting, reading, started] = [[], [], performance.now()];
  let next = 0;
  await service.call("/healthz");
  const client = async () => {
    while (next < ORDERS) await service.call("/tenants", accepting, { name: `Order ${next++}`, baseDomain: "a.test" });
  };
  await Promise.all(Array.from({ length: CLIENTS }, client));
  report(`${ORDERS} orders accepted, p99 under 100 ms`, percentile(accepting, 0.99) < 100, spread(accepting));
  const countsWhenIdle = async () => {
    const { counts } = await service.call("/tenants", reading);
    return counts.PENDING + counts.RUNNING === 0 && counts;
  };
  const counts = await poll(countsWhenIdle, { delayMs: 250 });
  const seconds = Math.round((performance.now() - started) / 1000);
  report("listing while jobs run, p99 under 100 ms", percentile(reading, 0.99) < 100, spread(reading));
  report("the service under 500 MB", service.peakMb() < 500, `${service.peakMb()} MB at most`);
  await service.stop();
  let single = 0;
  for (let n = 0; n < ORDERS; n++) if (await ranOnce(`order-${n}`)) single++;
  report("all finish once", single === ORDERS && counts.ACTIVE === ORDERS, `${single} of ${ORDERS}, in ${seconds} s`);
}

/** Copies a finished tenant's row, under other names and with a cost. */
async function grow() {
  const plane = await openPlane({ env, target: { mode: "dry-run" } });
  const same = "tier, url, sealed_spec, spec_digest, outline, owned, protect, outcome";
  await plane.db.query(
    `INSERT INTO plane_tenants (slug, name, cost, ${same})
     SELECT 'copy-' || md5(n::text), 'Copy ' || n, $2, ${same} FROM plane_tenants, generate_series(1, $1::int) n
     WHERE slug = 'order-0'`,
    [TENANTS - ORDERS, { totals: [{ amount: 24, currency: "USD" }], complete: true }],
  );
  await plane.close();
}

async function list() {
  const service = await serve("2");
  const times = [];
  const slugs = new Set();
  for (let after = ""; after !== null;) {
    const page = await service.call(`/tenants?limit=200&after=${after}`, times);
    for (const { slug } of page.tenants) slugs.add(slug);
    after = page.next;
  }
  for (const query of ["search=99", "search=nothing", "status=FAILED"]) await service.call(`/tenants?${query}`, times);
  const isQuick = percentile(times, 1) < 200 && slugs.size === TENANTS;
  report(`${TENANTS} tenants listed, each page under 200 ms`, isQuick, `${slugs.size} seen, ${spread(times)}`);
  report("no engine", !service.hadChildren(), service.hadChildren() ? "it started a process" : "it started no process");
  report("the service under 500 MB", service.peakMb() < 500, `${service.peakMb()} MB at most`);
  await service.stop();
}

await order();
await grow();
await list();
