/* The gateway's process. It does nothing until launch.ts sends it a config, and ends when that channel does. */
import { InputError, messageOf } from "../../core/errors";
import type { Call, GatewayInfo, Launch, Ping, Pong, Reply } from "./contract";
import { type RunningGateway, startGateway } from "./gateway";
import { Watchdog } from "./watchdog";

/** The time allowed for writing the last audit record. The server has stopped listening by then. */
const SHUTDOWN_MS = 5_000;

let gateway: Promise<RunningGateway> | undefined;
const unanswered = new Map<number, (admits: boolean) => void>();
let pings = 0;

const send = (message: Reply | Ping): unknown => process.send?.(message, () => undefined);

async function end(code: number): Promise<void> {
  setTimeout(() => process.exit(code), SHUTDOWN_MS);
  await gateway?.then((running) => running.close()).catch(() => undefined);
  process.exit(code);
}

function fail(error: Error): void {
  console.error(error.message);
  void end(1);
}

function askWindow(enrolling: boolean): Promise<boolean> {
  return new Promise((resolve) => {
    unanswered.set(++pings, resolve);
    send({ ping: pings, enrolling });
  });
}

async function start({ closesAt, ...parts }: Launch): Promise<GatewayInfo & { closesAt: string }> {
  if (!closesAt)
    throw new Error("The published gateway is newer than this machine's hiveforge. Upgrade hiveforge here.");
  const watchdog = new Watchdog(closesAt, askWindow);
  const { info } = await (gateway ??= startGateway(parts, fail, (enrolling) => watchdog.requireOpen(enrolling)));
  watchdog.start(fail);
  return { ...info, closesAt };
}

async function perform({ method, argument }: Call): Promise<unknown> {
  if (method === "start") return start(argument as Launch);
  if (method === "close") return end(0);
  return (await gateway)?.[method](argument as never);
}

if (!process.send) {
  console.error('The gateway runs only inside a window. Open one with "hiveforge enroll open".');
  process.exit(2);
}
process.on("message", (message: Call | Pong) => {
  if ("pong" in message) {
    unanswered.get(message.pong)?.(message.admits);
    return void unanswered.delete(message.pong);
  }
  const reply = (outcome: Omit<Reply, "id">): unknown => send({ id: message.id, ...outcome });
  perform(message).then(
    (result) => reply({ result }),
    (error) =>
      reply({ error: { message: messageOf(error), ...(error instanceof InputError && { problems: error.problems }) } }),
  );
});
for (const event of ["disconnect", "SIGTERM", "SIGINT", "SIGHUP"]) process.on(event, () => void end(0));
// The window's process reads standard error, and may be dead.
process.stderr.on("error", () => undefined);
