// The visitors of test/support/traffic.ts. They stop when standard input closes, and the report is then printed as JSON.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { request } from "node:https";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const [url, ownAddress, slowSeconds] = process.argv.slice(2);
const report = { requests: 0, failures: [], posted: [], twice: [], longestWaitMs: 0, versions: [] };
const carriedOut = new Map();
const witness = createServer(async (socket) => {
  const id = await text(socket).catch(() => "");
  if (id) carriedOut.set(id, (carriedOut.get(id) ?? 0) + 1);
}).listen(0, ownAddress);
await once(witness, "listening");

async function ask(method, seconds, uploadsSlowly) {
  const body = method === "POST" ? randomUUID() : "";
  const query = `?seconds=${uploadsSlowly ? 0 : seconds}&witness=${ownAddress}:${witness.address().port}`;
  const began = performance.now();
  report.requests += 1;
  try {
    const headers = { "content-length": body.length };
    const sent = request(url + query, { method, headers, agent: false, signal: AbortSignal.timeout(90_000) });
    const upload = async () => {
      sent.write(body.slice(0, 10));
      if (uploadsSlowly) await sleep(seconds * 1000);
      sent.end(body.slice(10));
    };
    const [[response]] = await Promise.all([once(sent, "response"), upload()]);
    const [version, echo] = (await text(response)).split(" ");
    if (response.statusCode !== 200 || echo !== body) throw new Error(`answered ${response.statusCode}`);
    if (body) report.posted.push(body);
    if (seconds === 0 && !report.versions.includes(version)) report.versions.push(version);
  } catch (error) {
    report.failures.push(`${new Date().toISOString()} ${method} of ${seconds} s: ${error.message}`);
  }
  report.longestWaitMs = Math.max(report.longestWaitMs, Math.round(performance.now() - began - seconds * 1000));
}

let isStopping = false;
process.stdin.resume().on("end", () => (isStopping = true));
async function visitor(...kind) {
  while (!isStopping) await Promise.all([ask(...kind), sleep(100)]);
}

await ask("POST", 0);
console.log("started");
const slow = Number(slowSeconds);
await Promise.all([
  visitor("GET", 0),
  visitor("POST", 0),
  visitor("GET", slow),
  visitor("POST", slow),
  visitor("POST", slow, true),
]);
await sleep(200);
report.twice = [...carriedOut].filter(([, times]) => times > 1).map(([id]) => id);
report.failures.push(...report.posted.filter((id) => !carriedOut.has(id)).map((id) => `${id} was not carried out`));
process.stdout.write(`${JSON.stringify(report)}\n`, () => process.exit());
