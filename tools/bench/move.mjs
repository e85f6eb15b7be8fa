// Moves a tenant with 1 GB of data from Linode and Debian 12 to Hetzner and Debian 13 while it takes a numbered write every
// 100 ms, and reports the longest that a visitor waited. As root: npm run bench:move -- [MEGABYTES]
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { run, start } from "../../dist/core/process.js";
import { startLab } from "../../dist/lab/index.js";

const MEGABYTES = Number(process.argv[2] ?? 1000);
if (!Number.isInteger(MEGABYTES) || MEGABYTES < 2) throw new Error("Give the size in megabytes, such as 1000.");
const SLUG = "bench-move";
const DATA = "/var/lib/docker/volumes/forge-app_data/_data";
const path = (relative) => fileURLToPath(new URL(`../../${relative}`, import.meta.url));

const lab = await startLab(process.env, console.error);
const folder = mkdtempSync(join(tmpdir(), "hf-bench-"));
const env = { ...lab.env, RESTIC_REPOSITORY: join(folder, "repository"), RESTIC_PASSWORD: "bench" };
const hiveforge = (...args) => run(lab.command([process.execPath, path("dist/cli/main.js"), ...args]), { env });

// Half of the data is one file, in which a hundred pages a second are rewritten as in a database.
const LARGE_FILE = `import os, random, time
file = os.open("/var/uploads/large", os.O_RDWR | os.O_CREAT)
while os.fstat(file).st_size < ${MEGABYTES * 500_000}:
    os.pwrite(file, os.urandom(500_000), os.fstat(file).st_size)
while True:
    os.pwrite(file, os.urandom(4096), 4096 * random.randrange(os.fstat(file).st_size // 4096))
    time.sleep(0.01)`;
const SMALL_FILES = `import os
for n in range(${MEGABYTES * 50}):
    os.makedirs(f"${DATA}/files/{n % 500}", exist_ok=True)
    open(f"${DATA}/files/{n % 500}/{n}", "wb").write(os.urandom(10_000))`;

function specFile(server) {
  const python = (code) => ({
    image: "ctfd/ctfd:3.8.7",
    init: true,
    entrypoint: ["python3", "-c", code],
    volumes: ["data:/var/uploads"],
  });
  const web = { ...python(readFileSync(path("test/support/traffic-app.py"), "utf8")), ports: ["8000:8000"] };
  const compose = { services: { web, writer: python(LARGE_FILE) }, volumes: { data: {} } };
  const app = { env: { APP_DATA: "/var/uploads" }, compose };
  const spec = { name: SLUG, baseDomain: "ctfhive.test", servers: [{ role: "all-in-one", ...server }], app };
  writeFileSync(join(folder, "spec.json"), JSON.stringify(spec));
  return join(folder, "spec.json");
}

async function onServer(address, ...argv) {
  const { code, stdout, stderr } = await lab.guestExec(address, argv);
  if (code !== 0) throw new Error(stderr);
  return stdout;
}

/** Returns what `work` does, and what became of each write that was sent meanwhile. */
async function underWrites(work) {
  const argv = [process.execPath, path("tools/bench/move-visitor.mjs"), `https://${SLUG}.ctfhive.test/`];
  const visitor = start(lab.command(argv, { from: "peer" }), { env });
  let printed = "";
  visitor.process.stdout.on("data", (text) => (printed += text));
  const result = await work().finally(() => visitor.process.stdin.end());
  await visitor.ended;
  return [result, JSON.parse(printed)];
}

try {
  const built = JSON.parse(await hiveforge("up", specFile({ cloud: "linode", image: "linode/debian12" }), "--json"));
  await onServer(built.servers[0].address, "python3", "-c", SMALL_FILES);

  const began = performance.now();
  const target = specFile({ cloud: "hetzner", image: "debian-13" });
  const [moved, writes] = await underWrites(async () => JSON.parse(await hiveforge("move", target, "--yes", "--json")));
  const seconds = Math.round((performance.now() - began) / 1000);

  const { address } = moved.tenant.servers[0];
  const stored = new Set((await onServer(address, "cat", `${DATA}/posts`)).split("\n"));
  const failed = writes.filter(({ error }) => error);
  const missing = writes.filter(({ number, error }) => !error && !stored.has(`${number}`));
  const report = {
    megabytes: Math.round(Number.parseInt(await onServer(address, "du", "-sb", DATA)) / 1e6),
    seconds,
    heldMs: moved.heldMs,
    longestWaitMs: writes.reduce((longest, { waitedMs }) => Math.max(longest, waitedMs), 0),
    writes: writes.length,
    failed: failed.length,
    missing: missing.length,
    load: Number(loadavg()[0].toFixed(1)),
  };
  console.log(JSON.stringify(report));
  for (const write of [...failed, ...missing].slice(0, 20)) console.error(JSON.stringify(write));
  if (failed.length + missing.length > 0) process.exitCode = 1;
} finally {
  await hiveforge("destroy", SLUG, "--yes");
  rmSync(folder, { recursive: true, force: true });
}
