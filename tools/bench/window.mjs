// Times `hiveforge enroll open --background`, from its start until the window is announced and serving: with a software
// token, Serf, WireGuard and two signed images, from three sound folders and then from two. It runs in a network
// namespace of its own. As root, after `npm run build`: node tools/bench/window.mjs [MEGABYTES_PER_IMAGE]
import { SOFTHSM_PACKAGES, makeSoftToken, softReader } from "../../dist/lab/softhsm.js";
import { waitFor } from "../../dist/core/retry.js";
import { run, capture } from "../../dist/core/process.js";
import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { installPackages } from "../../dist/lab/system/packages.js";
import { unpackPackages } from "../../dist/lab/system/unpack.js";

const MEGABYTES = Number(process.argv[2] ?? 50);
const [GOAL_SECONDS, RUNS, PIN] = [5, 5, "739154"];
const built = (path) => fileURLToPath(new URL(`../../dist/cli/${path}`, import.meta.url));

const tools = [...SOFTHSM_PACKAGES, "sbsigntool", "wireguard-go", "wireguard-tools", "iproute2"];
await installPackages(tools, process.env, console.error);
const serf = join(await unpackPackages(["serf"], process.env), "usr/bin/serf");
const stub = join(
  await unpackPackages(["systemd-boot-efi"], process.env),
  "usr/lib/systemd/boot/efi/linuxx64.efi.stub",
);
if (process.argv[3] !== "isolated") {
  const again = ["unshare", "--net", process.execPath, process.argv[1], String(MEGABYTES), "isolated"];
  process.exit((await capture(again, { stdio: "inherit" })).code);
}

const cwd = mkdtempSync(join(tmpdir(), "hf-bench-"));
process.on("exit", () => rmSync(cwd, { recursive: true, force: true }));
const reader = softReader(join(cwd, "tokens"));
const env = { PATH: process.env.PATH, HIVEFORGE_HOME: join(cwd, "home"), ...reader };
const tool = (line) => run(line.split(" "), { cwd, env });
const node = (file, line) => run([process.execPath, built(file), ...line.split(" ")], { cwd, env, input: `${PIN}\n` });

await tool("ip link set lo up");
let log = "";
const onLine = (line) => (log += line);
void capture([serf, "agent", "-node", "bench", "-bind", "127.0.0.1"], { dieWithParent: true, onLine });
await waitFor("Serf", 60, () => log.includes("Serf agent running"));

makeSoftToken(cwd, reader, { label: "bench", pin: PIN });
await tool("openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out crt -subj /CN=build");
for (const name of ["preboot", "generation"]) {
  writeFileSync(join(cwd, "unsigned"), Buffer.concat([readFileSync(stub), randomBytes(MEGABYTES * 1e6)]));
  await tool(`sbsign --key key --cert crt --output ${name} unsigned`);
}
await node(
  "admin/main.js",
  "create bench --admin bench --store a --store b --store c --build-certificate crt --pin-stdin",
);
await node("admin/main.js", "publish --preboot preboot=preboot --generation one=generation --pin-stdin");

async function openings(faults) {
  const seconds = [];
  while (seconds.length < RUNS) {
    const start = performance.now();
    const window = JSON.parse(await node("main.js", "enroll open --background --pin-stdin --json"));
    seconds.push(Math.round((performance.now() - start) / 10) / 100);
    await node("main.js", "enroll close");
    const served = window.images.filter(({ status }) => status === "served");
    if (served.length !== 2 || window.warnings.length !== faults) throw new Error(JSON.stringify(window));
  }
  seconds.sort((a, b) => a - b);
  return { median: seconds[RUNS >> 1], slowest: seconds.at(-1) };
}

const loadBefore = loadavg()[0];
const sound = await openings(0);
rmSync(join(cwd, "a"), { recursive: true });
const oneStoreLost = await openings(1);
console.log({ megabytesPerImage: MEGABYTES, loadBefore, sound, oneStoreLost });
process.exit(Math.max(sound.median, oneStoreLost.median) < GOAL_SECONDS ? 0 : 1);
