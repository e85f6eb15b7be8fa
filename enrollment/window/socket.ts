/* The control socket: a line of JSON each way. Its folder is its owner's alone, and that is all that guards it. */
import { once } from "node:events";
import { chmodSync, closeSync, existsSync, openSync, rmSync } from "node:fs";
import { type Socket, connect, createServer } from "node:net";
import { join } from "node:path";
import { parseObject } from "../../core/data";
import { InputError, type Problem, hasCode, messageOf } from "../../core/errors";
import type { WindowControls } from "./types";

const SOCKET = "control.sock";
const VERSION = 1;
const MAX_LINE_CHARACTERS = 2 ** 20;
/** The token may wait for a touch. `revoke` and `close` give up early, as they can do without the window. */
const TIMEOUT_MS: Record<keyof WindowControls, number> = {
  ...{ status: 15_000, mint: 180_000, sign: 300_000 },
  ...{ revoke: 10_000, close: 5_000 },
};
const GONE = ["ENOENT", "ECONNREFUSED", "ECONNRESET", "EPIPE"];

export type ControlReply<T> = { result: T } | { error: string; problems?: readonly Problem[] };

export class NoWindowError extends Error {
  override name = "NoWindowError";

  constructor() {
    super("No enrollment window is open. An admin opens one with `hiveforge enroll open`.");
  }
}

export function replyOf<T>(work: Promise<T>): Promise<ControlReply<T>> {
  return work.then(
    (result) => ({ result }),
    (error: unknown) => ({
      error: messageOf(error),
      problems: error instanceof InputError ? error.problems : undefined,
    }),
  );
}

export function resultOf<T>(reply: ControlReply<T>): T {
  if (!("error" in reply)) return reply.result;
  if (reply.error === new NoWindowError().message) throw new NoWindowError();
  throw reply.problems ? new InputError(reply.problems) : new Error(reply.error);
}

/** A socket's path may have 108 bytes at most. By way of an open folder it is short wherever the home is. */
const socketIn = (openFolder: number): string => `/proc/self/fd/${openFolder}/${SOCKET}`;

/** Only for the holder of the window's lock. It gives the function that stops it. */
export async function serveControls(folder: string, controls: WindowControls): Promise<() => void> {
  const answer = async (line: string): Promise<unknown> => {
    const { version, name, argument } = parseObject(line) ?? {};
    if (version !== VERSION || typeof name !== "string" || !Object.hasOwn(controls, name)) {
      throw new Error("The window does not understand the request. Use the hiveforge that opened it.");
    }
    return (controls[name as keyof WindowControls] as (argument: unknown) => Promise<unknown>)(argument);
  };
  const server = createServer((socket) => {
    void replyOf(readLine(socket).then(answer)).then((reply) => socket.end(`${JSON.stringify(reply)}\n`));
  });
  chmodSync(folder, 0o700);
  const openFolder = openSync(folder, "r");
  await once(server.listen(socketIn(openFolder)), "listening");
  return () => {
    server.close();
    closeSync(openFolder);
  };
}

export function removeSocket(folder: string): void {
  rmSync(join(folder, SOCKET), { force: true });
}

/** @throws NoWindowError if none is open, or it closed before it answered. */
export async function callWindow<Name extends keyof WindowControls>(
  folder: string,
  name: Name,
  ...args: Parameters<WindowControls[Name]>
): Promise<Awaited<ReturnType<WindowControls[Name]>>> {
  if (!existsSync(join(folder, SOCKET))) throw new NoWindowError();
  const openFolder = openSync(folder, "r");
  const socket = connect(socketIn(openFolder));
  socket.setTimeout(TIMEOUT_MS[name], () =>
    socket.destroy(
      new Error(
        "The enrollment window does not answer. Its process may be suspended; `hiveforge enroll close` ends it.",
      ),
    ),
  );
  let line: string;
  try {
    socket.write(`${JSON.stringify({ version: VERSION, name, argument: args.at(0) })}\n`);
    line = await readLine(socket);
  } catch (error) {
    throw hasCode(error, ...GONE) ? new NoWindowError() : error;
  } finally {
    socket.destroy();
    closeSync(openFolder);
  }
  return resultOf(JSON.parse(line) as ControlReply<Awaited<ReturnType<WindowControls[Name]>>>);
}

function readLine(socket: Socket): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = "";
    socket.setEncoding("utf8").on("data", (chunk: string) => {
      text += chunk;
      if (chunk.includes("\n")) resolve(text.slice(0, text.indexOf("\n")));
      if (text.length > MAX_LINE_CHARACTERS) socket.destroy(new Error("The message is over the limit of 1 MB."));
    });
    socket.on("error", reject).on("end", () => reject(Object.assign(new Error("It hung up."), { code: "ECONNRESET" })));
  });
}
