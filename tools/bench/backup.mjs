// Measures for how long a backup freezes an app with 1 GB of data that is being written to, in three shapes and on a full
// disk, and the longest wait of a request meanwhile. As root, after `npm run build`:
// node tools/bench/backup.mjs [RUNS] [MEGABYTES] [PART OF A CASE'S NAME]
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { run, start } from "../../dist/core/process.js";
import { waitFor } from "../../dist/core/retry.js";
import { startLab } from "../../dist/lab/index.js";
import { PEER } from "../../dist/lab/network/addresses.js";

const RUNS = Number(process.argv[2] ?? 3);
const MEGABYTES = Number(process.argv[3] ?? 1000);
const ONLY = process.argv[4] ?? "";
const SLUG = "bench-backup";
const path = (relative) => fileURLToPath(new URL(`../../${relative}`, import.meta.url));
const support = (name) => readFileSync(path(`test/support/${name}`), "utf8");

const lab = await startLab(process.env, console.error);
const folder = mkdtempSync(join(tmpdir(), "hf-bench-"));
const env = { ...lab.env, RESTIC_REPOSITORY: join(folder, "repository"), RESTIC_PASSWORD: "bench" };
const hiveforge = (args, input) =>
  run(lab.command([process.execPath, path("dist/cli/main.js"), ...args]), { env, input });
const exec = (service, words, input) => hiveforge(["exec", SLUG, service, "--", ...words], input);
const python = (code) => ({ image: "ctfd/ctfd:3.8.7", entrypoint: ["python3", "-c", code] });
const inBackground = (service, ...words) =>
  exec(service, ["sh", "-c", '"$@" >/tmp/load 2>&1 </dev/null &', "-", ...words]);

const web = { ...python(support("traffic-app.py")), ports: ["8000:8000"], volumes: ["data:/var/uploads"] };
const db = {
  image: "mariadb:10.11",
  environment: { MARIADB_ALLOW_EMPTY_ROOT_PASSWORD: "1", MARIADB_DATABASE: "bank" },
  volumes: ["db:/var/lib/mysql"],
};
const SMALL_FILES = `import os
for n in range(${MEGABYTES * 100}):
    os.makedirs(f"/var/uploads/files/{n % 1000}", exist_ok=True)
    open(f"/var/uploads/files/{n % 1000}/{n}", "wb").write(os.urandom(10_000))`;

const awaitMariadb = () =>
  waitFor("MariaDB", 120, () =>
    exec("db", ["healthcheck.sh", "--connect"]).then(
      () => true,
      () => false,
    ),
  );

/** Each fills the volumes and starts the load. */
const SHAPES = {
  async "One SQLite file"() {
    await inBackground("web", "env", `ROWS=${MEGABYTES * 1000}`, "python3", "-c", support("ledger.py"));
    await waitFor("the rows", 600, async () => (await exec("web", ["cat", "/tmp/load"])).includes("Writing"));
    await exec("web", [
      "python3",
      "-c",
      'import sqlite3; sqlite3.connect("/var/uploads/ledger.db", timeout=600).execute("PRAGMA wal_checkpoint(TRUNCATE)")',
    ]);
  },
  async "One MariaDB table"() {
    await awaitMariadb();
    await exec("db", ["mariadb", "bank"], support("ledger.sql").replace("to_20000", `to_${MEGABYTES * 800}`));
    await inBackground("db", "mariadb", "bank", "-e", "CALL transfer()");
  },
  "Files of 10 kB": () => exec("web", ["python3", "-c", SMALL_FILES]),
  // Last, since the disk stays full.
  async "One SQLite file, with no room on the server"(onServer) {
    // It does not survive a kill while it makes its first files.
    await awaitMariadb();
    await onServer(`mkdir /mnt/small; mount -t tmpfs -o size=${MEGABYTES * 3 + 500}m none /mnt/small
      cd /var/lib/docker/volumes; ids=$(docker ps -q); docker kill $ids
      for volume in forge-app_*; do cp -a $volume /mnt/small; mount --bind /mnt/small/$volume $volume; done
      docker start $ids`);
    await Promise.all([SHAPES["One SQLite file"](), awaitMariadb()]);
    // Less than a copy leaves free.
    await onServer("mount -o remount,size=$(($(du -sm /mnt/small | cut -f 1) + 100))m /mnt/small");
  },
};

async function measure() {
  const argv = [process.execPath, path("test/support/traffic-client.mjs"), `https://${SLUG}.ctfhive.test/`, PEER, "3"];
  const client = start(lab.command(argv, { from: "peer" }), { env });
  let printed = "";
  client.process.stdout.on("data", (text) => (printed += text));
  const began = performance.now();
  const backup = await hiveforge(["backup", SLUG, "--json"]).finally(() => client.process.stdin.end());
  const seconds = Math.round((performance.now() - began) / 1000);
  await client.ended;
  const [{ bytes, holds }, { requests, failures, longestWaitMs }] = [backup, printed.split("\n")[1]].map((text) =>
    JSON.parse(text),
  );
  const load = Number(loadavg()[0].toFixed(1));
  return {
    megabytes: Math.round(bytes / 1e6),
    seconds,
    heldMs: holds[0].milliseconds,
    longestWaitMs,
    requests,
    failed: failures.length,
    load,
  };
}

try {
  const app = { env: { APP_DATA: "/var/uploads" }, compose: { services: { web, db }, volumes: { data: {}, db: {} } } };
  const spec = { name: SLUG, baseDomain: "ctfhive.test", servers: [{ role: "app" }], app };
  writeFileSync(join(folder, "spec.json"), JSON.stringify(spec));
  const [{ address }] = JSON.parse(await hiveforge(["up", join(folder, "spec.json"), "--json"])).servers;
  const empty =
    "ids=$(docker ps -q); docker kill $ids; find /var/lib/docker/volumes/forge-app_*/_data -mindepth 1 -delete; docker start $ids";
  const onServer = async (script) => {
    const { code, stderr } = await lab.guestExec(address, ["sh", "-ec", script]);
    if (code !== 0) throw new Error(stderr);
  };
  for (const [shape, fill] of Object.entries(SHAPES).filter(([name]) => name.includes(ONLY))) {
    await onServer(empty);
    await fill(onServer);
    for (let turn = 0; turn < RUNS; turn++) console.log(JSON.stringify({ shape, ...(await measure()) }));
  }
} finally {
  await hiveforge(["destroy", SLUG, "--yes"]);
  rmSync(folder, { recursive: true, force: true });
}
