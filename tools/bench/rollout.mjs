// node tools/bench/rollout.mjs [TENANTS] [WAVE_SIZE], on Linux. docs/benchmarks.md has the method and the figures.
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { tenantAuditLog } from "../../dist/audit/locate.js";
import { columnsOf } from "../../dist/control-plane/fleet/requests.js";
import { requireTenant, storedSpec } from "../../dist/control-plane/fleet/rows.js";
import { openPlane } from "../../dist/control-plane/plane.js";
import { start } from "../../dist/core/process.js";
import { poll } from "../../dist/core/retry.js";
import { placementOf } from "../../dist/spec/placement.js";

const [TENANTS = 1000, WAVE_SIZE = 50] = process.argv.slice(2).map(Number);
const MAIN = join(import.meta.dirname, "..", "..", "dist", "cli", "main.js");
const SLUGS = Array.from({ length: TENANTS }, (_, n) => `copy-${n}`);
const env = { HIVEFORGE_HOME: mkdtempSync(join(tmpdir(), "hf-bench-")), HIVEFORGE_API_TOKEN: "benchmark" };
process.on("exit", () => rmSync(env.HIVEFORGE_HOME, { recursive: true, force: true, maxRetries: 5 }));

async function serve() {
  const args = [MAIN, "serve", "--dry-run", "--port", "0", "--jobs", "2"];
  const service = start([process.execPath, ...args], { env, stdio: ["ignore", "pipe", "ignore"], dieWithParent: true });
  // Before its folder is removed.
  process.prependListener("exit", () => service.kill());
  const [, url] = /Listening on (\S+)/.exec((await once(service.process.stdout, "data"))[0]);
  return {
    async call(path, body = undefined) {
      const headers = { authorization: "Bearer benchmark", "content-type": "application/json" };
      const response = await fetch(url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
      const answer = await response.json();
      if (!response.ok) throw new Error(`${path}: ${answer.detail}`);
      return answer;
    },
    peakMb: () =>
      Math.round(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${service.process.pid}/status`, "utf8"))[1] / 1024),
    stop: () => service.stop(),
  };
}

async function withPlane(work) {
  const plane = await openPlane({ env, target: { mode: "dry-run" } });
  return work(plane).finally(() => plane.close());
}

function report(what, isMet, figures) {
  console.log(`${isMet ? "met   " : "MISSED"} ${what}: ${figures} (load ${loadavg()[0]})`);
  if (!isMet) process.exitCode = 1;
}

/** Builds one tenant, and copies its row. Each copy has a spec of its own, since that is encrypted for its slug. */
async function seed() {
  const service = await serve();
  await service.call("/tenants", { name: "Model", baseDomain: "a.test", tier: "solo" });
  await poll(async () => (await service.call("/tenants/model/status")).job === null, { delayMs: 250 });
  await service.stop();
  await withPlane(async (plane) => {
    const model = await requireTenant(plane.db, "model");
    for (const slug of SLUGS) {
      const spec = { ...storedSpec(plane, model), slug, tier: "standard" };
      const { tier, url, sealed_spec, spec_digest } = columnsOf(plane, { spec, defaulted: model.defaulted });
      const same = "name, defaulted, owned, protect, outcome";
      await plane.db.query(
        `INSERT INTO plane_tenants (slug, tier, url, sealed_spec, spec_digest, outline, ${same})
         SELECT $1, $2, $3, $4, $5, $6, ${same} FROM plane_tenants WHERE slug = 'model'`,
        [slug, tier, url, sealed_spec, spec_digest, placementOf(spec)],
      );
    }
  });
}

async function rollOut() {
  const service = await serve();
  const began = performance.now();
  const seconds = () => ((performance.now() - began) / 1000).toFixed(1);
  await service.call("/rollouts", { select: { tier: "standard" }, patch: { tier: "pro" }, waveSize: WAVE_SIZE });
  const planned = seconds();
  const ended = async () => (await service.call("/rollouts")).rollouts.find(({ state }) => state !== "running");
  const { state, counts } = await poll(ended, { delayMs: 1000 });
  const figures = `${state}, ${counts.ok ?? 0} ok, planned in ${planned} s, ended in ${seconds()} s`;
  report(`a rollout over ${TENANTS} tenants`, state === "done" && counts.ok === TENANTS, figures);
  report("the service under 500 MB", service.peakMb() < 500, `${service.peakMb()} MB at most`);
  await service.stop();
}

async function ranOnce(slug) {
  const events = [];
  for await (const { kind, event } of tenantAuditLog(slug, { env, dryRun: true }).records()) {
    if (kind === "run") events.push(event);
  }
  return events.join() === "started,finished";
}

async function countChanges() {
  const edited = "SELECT slug FROM plane_tenants WHERE tier = 'pro' AND spec_version = 2 AND status = 'ACTIVE'";
  const { rows } = await withPlane(({ db }) => db.query(edited, []));
  let single = 0;
  for (const { slug } of rows) if (await ranOnce(slug)) single++;
  report("each edited once and run once", single === TENANTS, `${single} of ${TENANTS}`);
}

await seed();
await rollOut();
await countChanges();
