import type { Client, ClientChannel } from "ssh2";
import { retry } from "../core/retry";
import { type Jump, type Login, authenticate, keptConnection } from "./connect";
import { SshError } from "./errors";

export { type Jump, type Login, SshError };

export type PinnedLogin = Omit<Login, "otherKeys" | "password"> & { hostKey: string };

export interface Execution {
  exitCode: number;
  /** Standard output and standard error, as they came. */
  output: string;
}

const MAX_OUTPUT_CHARACTERS = 1 << 20;

export async function connect(login: Login, timeoutMs?: number): Promise<Client> {
  return (await authenticate(login, { timeoutMs })).client;
}

function lost({ host }: Login): SshError {
  return new SshError("unreachable", `The connection to ${host} was lost.`);
}

/** Starts a command. A login by the agent's key runs all of its commands on one connection. */
async function start(login: Login, command: string): Promise<{ channel: ClientChannel; hangUp: () => void }> {
  const exec = (client: Client): Promise<ClientChannel> =>
    new Promise<ClientChannel>((resolve, reject) => {
      client.exec(command, (error, channel) => (error ? reject(error) : resolve(channel)));
    }).catch(() => Promise.reject(lost(login)));
  if (!login.agentKey) {
    const client = await connect(login);
    const hangUp = (): void => void client.end();
    const starting = exec(client);
    starting.catch(hangUp);
    return { channel: await starting, hangUp };
  }
  // A kept connection does not keep the process alive.
  const alive = setInterval(() => undefined, 60_000);
  try {
    const client = await keptConnection(login);
    // As when sshd's MaxSessions is reached.
    const channel = await exec(client).catch(async () => exec(await keptConnection(login, client)));
    const hangUp = (): void => {
      clearInterval(alive);
      channel.close();
    };
    return { channel, hangUp };
  } catch (error) {
    clearInterval(alive);
    throw error;
  }
}

export interface ExecuteOptions {
  /** How long to keep trying a server that does not answer, as while it restarts. @default 0 */
  patienceMs?: number;
  /** Hangs up. */
  signal?: AbortSignal;
}

export async function execute(
  login: Login,
  command: string,
  input: string,
  { patienceMs = 0, signal }: ExecuteOptions = {},
): Promise<Execution> {
  signal?.throwIfAborted();
  const { channel, hangUp } = await retry(() => start(login, command), {
    retryIf: (error) => error instanceof SshError && error.reason === "unreachable",
    timeoutMs: patienceMs,
    delayMs: 1000,
  });
  let fail = (): void => undefined;
  try {
    let output = "";
    const collect = (text: string): void => void (output = (output + text).slice(-MAX_OUTPUT_CHARACTERS));
    channel.setEncoding("utf8").on("data", collect);
    channel.stderr.setEncoding("utf8").on("data", collect);
    signal?.throwIfAborted();
    return await new Promise((resolve, reject) => {
      fail = () => reject(lost(login));
      signal?.addEventListener("abort", fail);
      channel.on("close", (code?: number) => (typeof code === "number" ? resolve({ exitCode: code, output }) : fail()));
      channel.end(input);
    });
  } finally {
    signal?.removeEventListener("abort", fail);
    hangUp();
  }
}

/** Reads a server's host key and hangs up before any login is tried. */
async function readHostKey(host: string, port: number, jump?: Jump): Promise<string> {
  try {
    (await connect({ host, port, user: "none", hostKey: "matches no key", jump })).end();
  } catch (error) {
    if (error instanceof SshError && error.offeredKey) return error.offeredKey;
    throw error;
  }
  throw new Error(`${host} showed no host key.`);
}

/** Whichever of these ports is first to show a host key. Fails as the first of them did. */
export function firstAnswering(
  host: string,
  ports: readonly number[],
  jump?: Jump,
): Promise<{ port: number; hostKey: string }> {
  const asking = [...new Set(ports)].map(async (port) => ({ port, hostKey: await readHostKey(host, port, jump) }));
  return Promise.any(asking).catch((error: AggregateError) => Promise.reject(error.errors[0]));
}

/** The first of these logins that works, with the one key that did. A wrong host key, the agent or the jump host fails it at once. Otherwise a refused login is reported before a silent port. */
export async function firstWorking(logins: readonly Login[]): Promise<Login> {
  const silentPorts = new Set<number>();
  let clearest: SshError | undefined;
  for (const login of logins) {
    if (silentPorts.has(login.port)) continue;
    try {
      if (login.agentKey) return await keptConnection(login).then(() => login);
      const { client, privateKey } = await authenticate(login);
      client.end();
      const { otherKeys, ...single } = login;
      return otherKeys ? { ...single, privateKey } : login;
    } catch (error) {
      if (!(error instanceof SshError) || !["unreachable", "login"].includes(error.reason)) throw error;
      if (error.reason === "unreachable") silentPorts.add(login.port);
      if (error.reason === "login" || clearest?.reason !== "login") clearest = error;
    }
  }
  throw clearest;
}
