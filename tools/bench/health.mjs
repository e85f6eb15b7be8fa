// node tools/bench/health.mjs [SITES] [MINUTES] [WATCH_SECONDS], on Linux. docs/health.md has the method.
import { once } from "node:events";
import { mkdtempSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:https";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { run, start } from "../../dist/core/process.js";
import { pause, poll } from "../../dist/core/retry.js";

const MAIN = join(import.meta.dirname, "..", "..", "dist", "cli", "main.js");
const TICKS_PER_SECOND = 100;

/** Runs in a process of its own. It sends its ports, and then each site's count of fetches whenever it is asked. */
async function serveSites(folder, count) {
  const read = (name) => readFileSync(join(folder, name), "utf8");
  const identity = { key: read("site.key"), cert: read("site.crt") + read("issuer.crt") };
  const fetches = Array.from({ length: count }, () => 0);
  const listen = async (_, n) => {
    const server = createServer(identity, (_request, response) => (fetches[n]++, response.end("ok")));
    await once(server.listen(0, "127.0.0.1"), "listening");
    return server.address().port;
  };
  process.send(await Promise.all(fetches.map(listen)));
  process.on("message", () => process.send(fetches));
}

/** A chain like Let's Encrypt's, since verifying it is most of the work: P-256 under two CAs with P-384. */
async function makeChain(folder) {
  const issue = (name, curve, extension, by) =>
    run(
      [
        ...["openssl", "req", "-config", "/dev/null", "-x509", "-days", "90", "-subj", `/CN=${name}`, "-nodes"],
        ...["-newkey", "ec", "-pkeyopt", `ec_paramgen_curve:${curve}`, "-keyout", `${name}.key`, "-out", `${name}.crt`],
        ...["-addext", extension, ...(by ? ["-CA", `${by}.crt`, "-CAkey", `${by}.key`] : [])],
      ],
      { cwd: folder },
    );
  await issue("root", "P-384", "basicConstraints=critical,CA:TRUE");
  await issue("issuer", "P-384", "basicConstraints=critical,CA:TRUE", "root");
  await issue("site", "P-256", "subjectAltName=IP:127.0.0.1", "issuer");
}

/** Rows as a build leaves them, in the embedded database. */
async function addTenants(env, ports) {
  const { openPlane } = await import("../../dist/control-plane/plane.js");
  const { columnsOf } = await import("../../dist/control-plane/fleet/requests.js");
  const { insertTenants } = await import("../../dist/control-plane/fleet/rows.js");
  const { parseRequest } = await import("../../dist/spec/defaults.js");
  const { placementOf } = await import("../../dist/spec/placement.js");
  const plane = await openPlane({ env });
  for (const [n, port] of ports.entries()) {
    const request = parseRequest({ name: `Site ${n}`, baseDomain: "a.test" }, { env: {}, keyOptional: true });
    const built = { outcome: "ACTIVE", outline: placementOf(request.spec), cost: { totals: [], complete: true } };
    const row = { ...columnsOf(plane, request), ...built, owned: true, url: `https://127.0.0.1:${port}` };
    await insertTenants(plane.db, [{ slug: request.spec.slug, row }], "It is healthy.");
  }
  await plane.close();
}

/** Of a process and of all that it has started. The time includes the children that have ended. */
function usageOf(pid) {
  try {
    const proc = (file) => readFileSync(`/proc/${pid}/${file}`, "utf8");
    const ticks = proc("stat").split(") ")[1].split(" ").slice(11, 15).map(Number);
    const seconds = ticks.reduce((sum, each) => sum + each) / TICKS_PER_SECOND;
    const own = { seconds, mb: /VmRSS:\s*(\d+)/.exec(proc("status"))[1] / 1024 };
    const children = readdirSync(`/proc/${pid}/task`).flatMap(
      (task) => proc(`task/${task}/children`).match(/\d+/g) ?? [],
    );
    const all = [own, ...children.map(usageOf)];
    const total = (key) => all.reduce((sum, each) => sum + each[key], 0);
    return { seconds: total("seconds"), mb: total("mb"), own };
  } catch {
    // It ended while it was read.
    return { seconds: 0, mb: 0 };
  }
}

function report(what, isMet, figures) {
  console.log(`${isMet ? "met   " : "MISSED"} ${what}: ${figures} (load ${loadavg()[0]})`);
  if (!isMet) process.exitCode = 1;
}

async function measure(count = 1000, minutes = 20, watchSeconds = 60) {
  const home = mkdtempSync(join(tmpdir(), "hf-bench-"));
  const children = [];
  process.on("exit", () => {
    for (const child of children) child.kill();
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  });
  const launch = (args, options) => {
    children.push(start([process.execPath, ...args], { ...options, dieWithParent: true }));
    return children.at(-1);
  };
  await makeChain(home);
  const sites = launch([import.meta.filename, "--sites", home, `${count}`], {
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  const fromSites = async () => (await once(sites.process, "message"))[0];
  const fetchesSoFar = () => (sites.process.send("count"), fromSites());
  const env = { PATH: process.env.PATH, HIVEFORGE_HOME: home, HIVEFORGE_API_TOKEN: "benchmark" };
  await addTenants(env, await fromSites());

  // The stand-ins have no servers to check or to back up.
  const flags = ["--port", "0", "--watch-seconds", `${watchSeconds}`, "--check-hours", "0", "--backup-hours", "0"];
  const service = launch([MAIN, "serve", ...flags], {
    env: { ...env, NODE_EXTRA_CA_CERTS: join(home, "root.crt") },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const [line] = await once(createInterface(service.process.stdout), "line");
  const url = /Listening on (\S+)/.exec(line)[1];
  const sitesUp = async () => {
    const metrics = await fetch(`${url}/metrics`, { headers: { authorization: "Bearer benchmark" } });
    return Number(/hiveforge_sites\{state="up"\} (\d+)/.exec(await metrics.text())[1]);
  };
  await poll(async () => (await sitesUp()) === count, { delayMs: 2000, timeoutMs: (60 + 3 * watchSeconds) * 1000 });

  const { pid } = service.process;
  const [first, before, began] = [await fetchesSoFar(), usageOf(pid), performance.now()];
  const samples = [];
  while (performance.now() - began < minutes * 60_000) samples.push(await pause(1000).then(() => usageOf(pid)));
  const [after, seconds] = [samples.at(-1), (performance.now() - began) / 1000];
  const fetches = (await fetchesSoFar()).map((total, n) => total - first[n]);
  const [fewest, most, turns, up] = [
    Math.min(...fetches),
    Math.max(...fetches),
    seconds / watchSeconds,
    await sitesUp(),
  ];
  const share = (from, to) => (to.seconds - from.seconds) / seconds;
  const peak = (of) => Math.round(Math.max(...samples.map((sample) => of(sample)?.mb ?? 0)));

  report(
    `${count} sites fetched every ${watchSeconds} s`,
    up === count && fewest > turns - 1.5 && most < turns + 1.5,
    `${up} up, each fetched ${fewest} to ${most} times in ${Math.round(seconds)} s`,
  );
  const cores = `${share(before, after).toFixed(3)} with its children, ${share(before.own, after.own).toFixed(3)} alone`;
  report("under a tenth of a core", share(before, after) < 0.1, cores);
  const [all, alone] = [peak((sample) => sample), peak(({ own }) => own)];
  report("under 500 MB", all < 500, `${all} MB at most with its children, ${alone} MB alone`);
  await Promise.all([service.stop(), sites.stop()]);
}

const args = process.argv.slice(2);
await (args[0] === "--sites" ? serveSites(args[1], Number(args[2])) : measure(...args.map(Number)));
