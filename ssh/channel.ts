import type { Client, ClientChannel, ExecOptions } from "ssh2";
import { untilAborted } from "../core/abort";
import { type Login, SshError, connect } from "./client";

export interface OpenChannel {
  channel: ClientChannel;
  /** The command's exit code, once its output has been read. Rejects on an abort, and if the connection is lost. */
  ended: Promise<number>;
}

function open(client: Client, command: string, options: ExecOptions, lost: SshError): Promise<OpenChannel> {
  return new Promise((resolve, reject) => {
    client.exec(command, options, (error, channel) => {
      if (error) return reject(lost);
      const ended = new Promise<number>((end, fail) => {
        client.on("error", () => fail(lost));
        channel.on("error", () => fail(lost));
        channel.on("close", (code?: number) => (typeof code === "number" ? end(code) : fail(lost)));
      });
      resolve({ channel, ended });
    });
  });
}

/** Starts a command on a connection of its own, which closes when `use` ends or the signal aborts. */
export async function withChannel<T>(
  login: Login,
  command: string,
  { signal, ...options }: ExecOptions & { signal?: AbortSignal },
  use: (opened: OpenChannel) => Promise<T>,
): Promise<T> {
  const client = await connect(login);
  try {
    signal?.throwIfAborted();
    const lost = new SshError("unreachable", `The connection to ${login.host} was lost.`);
    const { channel, ended } = await open(client, command, options, lost);
    ended.catch(() => undefined);
    return await untilAborted(use({ channel, ended }), signal);
  } finally {
    client.destroy();
  }
}
