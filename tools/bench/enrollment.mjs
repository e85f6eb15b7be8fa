// Enrolls and confirms many nodes at once, each the real agent in a network namespace of its own, and then floods the
// gateway while one more joins. As root, after `npm run build`: node tools/bench/enrollment.mjs [NODES]
import { holdNamespace } from "../../dist/lab/network/namespaces.js";
import { run, capture } from "../../dist/core/process.js";
import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { request } from "node:https";
import { availableParallelism, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "node:tls";
import { fileURLToPath } from "node:url";
import { launchGateway } from "../../dist/enrollment/gateway/launch.js";
import { createAuthority } from "../../dist/enrollment/organisation/authority.js";
import { enrollmentLog, listNodes } from "../../dist/enrollment/state/index.js";
import { installPackages } from "../../dist/lab/system/packages.js";

const NODES = Number(process.argv[2] ?? 200);
const GOAL = { seconds: 30, megabytes: 300 };
const [HOST, FLOOD_SOURCE] = ["198.18.0.1", "198.18.0.2"];
const FLOOD_CONNECTIONS = 1500;
/** Where processor times start in /proc/PID/stat. */
const [OWN, CHILDREN] = [13, 15];
const report = (phase, figures) => console.log(phase.padEnd(25), JSON.stringify(figures));
const built = (path) => fileURLToPath(new URL(`../../dist/enrollment/${path}`, import.meta.url));
const ip = (enter, ...lines) => run([...enter, "ip", "-batch", "-"], { input: `${lines.join("\n")}\n` });

if (process.argv[3] !== "isolated") {
  await installPackages(["wireguard-go", "wireguard-tools", "iproute2", "curl", "openssl"], process.env, console.error);
  const again = ["unshare", "--net", process.execPath, process.argv[1], String(NODES), "isolated"];
  process.exit((await capture(again, { stdio: "inherit" })).code);
}

async function newMachine(index) {
  const { pid } = await holdNamespace();
  const enter = ["nsenter", `--net=/proc/${pid}/ns/net`];
  const address = `198.19.${index >> 8}.${index & 0xff}`;
  const link = `v${index}`;
  await ip(
    [],
    `link add ${link} type veth peer name eth0 netns ${pid}`,
    `link set ${link} up`,
    `route add ${address} dev ${link}`,
  );
  await ip(enter, `address add ${address} peer ${HOST} dev eth0`, "link set eth0 up");
  const name = `node-${index}`;
  const agent = (args, input) =>
    run([...enter, "sh", built("agent/agent.sh"), ...args, "--dir", join(folder, name)], { input });
  return { name, agent };
}

async function measure(phase, work) {
  const tenths = (value) => Math.round(value * 10) / 10;
  const [start, before, agentsBefore] = [performance.now(), usage(), cpuSeconds("self", CHILDREN)];
  await work();
  const after = usage();
  const figures = {
    seconds: tenths((performance.now() - start) / 1000),
    agentsCpuSeconds: tenths(cpuSeconds("self", CHILDREN) - agentsBefore),
    gatewayCpuSeconds: tenths(after.cpuSeconds - before.cpuSeconds),
    gatewayMegabytes: after.megabytes,
  };
  report(phase, figures);
  return figures;
}

function cpuSeconds(pid, field) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(field);
  return (Number(user) + Number(system)) / 100;
}

/** An enrollment without the agent's own work, which real nodes do on processors of their own. */
function enrollDirectly({ token }) {
  return new Promise((resolve, reject) => {
    const target = {
      ...gateway.listening,
      ca: authority.certificate,
      method: "POST",
      path: "/v1/enroll",
      agent: false,
    };
    request(target, (answer) => (answer.resume().statusCode === 200 ? resolve() : reject(new Error("Refused."))))
      .on("error", reject)
      .end(`retry ${randomBytes(32).toString("hex")}\ntoken ${token}\n`);
  });
}

/** Of the gateway and its wireguard-go together: the sum of their peak resident sizes, and their processor time. */
function usage() {
  const children = readFileSync(`/proc/${gateway.pid}/task/${gateway.pid}/children`, "utf8").match(/\d+/);
  let [kilobytes, seconds] = [0, 0];
  for (const pid of [gateway.pid, ...children]) {
    kilobytes += Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
    seconds += cpuSeconds(pid, OWN) + cpuSeconds(pid, CHILDREN);
  }
  return { megabytes: Math.round((kilobytes * 1024) / 1e6), cpuSeconds: seconds };
}

/** Each connection finishes TLS and then stalls in its body, announces a gigabyte or sends nonsense. */
function flood() {
  const post = (length) =>
    `POST /v1/enroll HTTP/1.1\r\nHost: gateway\r\nContent-Length: ${length}\r\n\r\n${"x".repeat(8000)}`;
  const openings = [post(8192), post(8192), post(8192), post(8192), post(1e9), "nonsense\r\n"];
  const target = { ...gateway.listening, localAddress: FLOOD_SOURCE, ca: authority.certificate };
  return Promise.all(
    Array.from({ length: FLOOD_CONNECTIONS }, (_, index) => {
      const socket = connect(target).on("error", () => undefined);
      socket.resume().write(openings[index % openings.length]);
      return new Promise((resolve) => socket.on("close", resolve));
    }),
  );
}

await ip([], "link set lo up", `address add ${HOST} dev lo`, `address add ${FLOOD_SOURCE} dev lo`);
const folder = mkdtempSync(join(tmpdir(), "hf-bench-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
const state = { folder: join(folder, "state"), auditKey: randomBytes(32).toString("hex") };
const authority = await createAuthority("Bench");
const config = {
  organisation: "Bench",
  window: "bench",
  state,
  issuer: { certificate: authority.certificate, key: authority.key.reveal() },
  admins: [{ name: "admin", certificate: authority.certificate }],
  listen: { host: HOST, port: 7443 },
};
const window = { closesAt: new Date(Date.now() + 3_600_000).toISOString(), admits: async () => true };
const gateway = await launchGateway(built("gateway/main.js"), config, window);
const machines = [];
for (let index = 1; index <= NODES + 1; index++) machines.push(await newMachine(index));
const latecomer = machines.pop();
const minted = await Promise.all(machines.map(({ name }) => gateway.mint({ node: name, admin: "admin" })));
const proof = ["--gateway", gateway.address, "--fingerprint", gateway.fingerprint, "--token-file", "-"];

report("load before", { lastMinute: loadavg()[0], cores: availableParallelism() });

const direct = await Promise.all(machines.map(({ name }) => gateway.mint({ node: `direct-${name}`, admin: "admin" })));
await measure("enroll, by bare requests", () => Promise.all(direct.map(enrollDirectly)));
const enrolling = await measure("enroll, by agents", () =>
  Promise.all(machines.map(({ agent }, at) => agent(["enroll", ...proof], minted[at].token))),
);
await measure("confirm, by agents", () => Promise.all(machines.map(({ agent }) => agent(["confirm"]))));
const lateToken = await gateway.mint({ node: latecomer.name, admin: "admin" });
const { gatewayMegabytes } = await measure("flood", () =>
  Promise.all([flood(), measure("join, in the flood", () => latecomer.agent(["join", ...proof], lateToken.token))]),
);
await gateway.close();

const confirmed = listNodes(state.folder).filter(({ status }) => status === "confirmed").length;
const { verdict } = await enrollmentLog(state).verifyChain();
report("afterwards", { confirmed, auditChain: verdict });
const met = enrolling.seconds < GOAL.seconds && gatewayMegabytes < GOAL.megabytes;
process.exit(met && confirmed === NODES + 1 && verdict === "intact" ? 0 : 1);
