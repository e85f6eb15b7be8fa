/* The process of a window in the background. Why it closed is in the audit log. */
import { once } from "node:events";
import { Secret } from "../../core/secret";
import type { FoundToken } from "../token/pkcs11";
import type { FromDaemon, ToDaemon } from "./background";
import { Interruption, catchInterruptions } from "./interruptions";
import { openWindow } from "./open";
import { replyOf } from "./socket";

const send = (message: FromDaemon): Promise<unknown> => new Promise((resolve) => process.send?.(message, resolve));

async function receive<Message extends ToDaemon>(): Promise<Message> {
  return (await once(process, "message"))[0] as Message;
}

async function askPin(token: FoundToken): Promise<Secret> {
  const [{ pin }] = await Promise.all([receive<{ pin: string }>(), send({ askPin: token })]);
  return new Secret(pin);
}

/** Once the window is open nobody listens, and whoever asks for a signature prompts for the touch. */
function askTouch(): void {
  if (process.connected) void send({ touch: true });
}

async function serve(): Promise<void> {
  const interruptions = catchInterruptions();
  const abandon = (): void => interruptions.abort(new Interruption("The command that was opening it has ended."));
  process.on("disconnect", abandon);
  const { address, settings } = await receive<Exclude<ToDaemon, { pin: string }>>();
  const hooks = { signal: interruptions.signal };
  const opened = await replyOf(openWindow({ env: process.env, address, askPin, askTouch }, settings, hooks));
  process.off("disconnect", abandon);
  await send("error" in opened ? opened : { result: opened.result.status });
  if ("result" in opened) await opened.result.closed;
}

void serve().then(() => process.exit());
