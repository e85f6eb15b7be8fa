import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { createServer, request, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { messageOf } from "../../core/errors";
import { guarded, reply } from "../system/http";
import type { Controls } from "../types";

const SOCKET_NAME = "control.sock";

/** A socket's path may have 108 bytes at most. By way of an open folder it is short wherever the lab lives. */
function socketIn(openFolder: number): string {
  return `/proc/self/fd/${openFolder}/${SOCKET_NAME}`;
}

export async function serveControls(folder: string, controls: Controls): Promise<void> {
  const server = createServer(
    guarded(async (incoming, response) => {
      const { name, args } = (await json(incoming)) as { name: keyof Controls; args: unknown[] };
      const control = controls[name] as (...args: unknown[]) => Promise<unknown>;
      // JSON has turned an argument that was left out into null.
      const answer = await control(...args.map((arg) => arg ?? undefined)).then(
        (result) => ({ result }),
        (error: unknown) => ({ error: messageOf(error) }),
      );
      reply(response, 200, JSON.stringify(answer));
    }),
  );
  await once(server.listen(socketIn(openSync(folder, "r"))), "listening");
}

export async function callDaemon<Name extends keyof Controls>(
  folder: string,
  name: Name,
  args: Parameters<Controls[Name]>,
  signal?: AbortSignal,
): Promise<Awaited<ReturnType<Controls[Name]>>> {
  const openFolder = openSync(folder, "r");
  try {
    const sent = request({ socketPath: socketIn(openFolder), method: "POST", agent: false, signal });
    const [response] = (await once(sent.end(JSON.stringify({ name, args })), "response")) as [IncomingMessage];
    const { result, error } = (await json(response)) as { result: Awaited<ReturnType<Controls[Name]>>; error?: string };
    if (error !== undefined) throw new Error(error);
    return result;
  } finally {
    closeSync(openFolder);
  }
}
