// The visitor of move.mjs. It posts a number every 100 ms, each on a new connection and whether or not the last has been
// answered. When standard input closes, it prints what became of each.
import { once } from "node:events";
import { request } from "node:https";
import { text } from "node:stream/consumers";

async function write(number) {
  const began = performance.now();
  let error;
  try {
    const options = { method: "POST", agent: false, signal: AbortSignal.timeout(600_000) };
    const [response] = await once(request(process.argv[2], options).end(`${number}`), "response");
    if (!(await text(response)).endsWith(` ${number}`)) error = `answered ${response.statusCode}`;
  } catch ({ message }) {
    error = message;
  }
  return { number, error, waitedMs: Math.round(performance.now() - began) };
}

const writes = [];
const timer = setInterval(() => writes.push(write(writes.length)), 100);
await text(process.stdin);
clearInterval(timer);
console.log(JSON.stringify(await Promise.all(writes)));
