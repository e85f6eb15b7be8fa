/*
 * A program that fetches a page every 100 ms, whether or not the last request has been answered. It prints a line after
 * a first answer that is not counted, and its counts when standard input closes.
 */
import { text } from "node:stream/consumers";
import { type Requests, totalOf } from "./figures";

const INTERVAL_MS = 100;
const PATIENCE_MS = 30_000;

async function request(url: string): Promise<Requests> {
  const since = performance.now();
  const isServed = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) })
    .then(async (response) => (await response.text()) !== "" && response.status === 200)
    .catch(() => false);
  return { sent: 1, failed: isServed ? 0 : 1, longestWaitSeconds: (performance.now() - since) / 1000 };
}

async function visit(url: string): Promise<void> {
  if ((await request(url)).failed) throw new Error(`${url} does not serve its page.`);
  const requests = [request(url)];
  const timer = setInterval(() => requests.push(request(url)), INTERVAL_MS);
  console.log("visiting");
  await text(process.stdin);
  clearInterval(timer);
  console.log(JSON.stringify(totalOf(await Promise.all(requests))));
}

visit(`${process.argv[2]}`).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
