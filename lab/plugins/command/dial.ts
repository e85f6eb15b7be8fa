import { once } from "node:events";
import { connect, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { Client, utils, type AnyAuthMethod, type ConnectConfig, type ServerHostKeyAlgorithm } from "ssh2";
import { z } from "zod";
import { messageOf } from "../../../core/errors";
import { poll } from "../../../core/retry";
import type { Context } from "../protocol/types";

const hopSchema = z.strictObject({
  host: z.string(),
  port: z.number(),
  user: z.string(),
  password: z.string().optional(),
  privateKey: z.string().optional(),
  privateKeyPassword: z.string().optional(),
  agentSocketPath: z.string().optional(),
  dialErrorLimit: z.int(),
  perDialTimeout: z.int(),
  hostKey: z.string().optional(),
});

export const connectionSchema = hopSchema.extend({ proxy: hopSchema.optional() });

type Connection = z.infer<typeof hopSchema>;

export const CONNECTION_DEFAULTS = { user: "root", port: 22, dialErrorLimit: 10, perDialTimeout: 15 };

/** How Go words what the kernel says. */
const REASONS: Record<string, string> = {
  ECONNREFUSED: "connect: connection refused",
  EHOSTUNREACH: "connect: no route to host",
  ENETUNREACH: "connect: network is unreachable",
  ENOENT: "connect: no such file or directory",
  ENOTFOUND: "no such host",
  ABORT_ERR: "i/o timeout",
};

async function opened(socket: Socket, what: string, seconds = 0): Promise<Socket> {
  try {
    await once(socket, "connect", { signal: seconds > 0 ? AbortSignal.timeout(seconds * 1000) : undefined });
    return socket;
  } catch (error) {
    socket.destroy();
    throw new Error(`dial ${what}: ${REASONS[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error)}`);
  }
}

function pinning(hostKey: string | undefined): ConnectConfig {
  // Left to choose, Go takes an ECDSA or RSA host key before an ed25519 one.
  if (hostKey === undefined) {
    return { algorithms: { serverHostKey: ["ecdsa-sha2-nistp256", "rsa-sha2-256", "rsa-sha2-512", "ssh-ed25519"] } };
  }
  const key = utils.parseKey(/(?:ssh|ecdsa)-\S+ \S+/.exec(hostKey)?.[0] ?? "");
  if (key instanceof Error) throw new Error("failed to parse host key: ssh: no key found");
  return {
    algorithms: { serverHostKey: [key.type as ServerHostKeyAlgorithm] },
    hostVerifier: (offered: Buffer) => offered.equals(key.getPublicSSH()),
  };
}

async function loginsOf(connection: Connection): Promise<AnyAuthMethod[]> {
  const { user: username, password, privateKey } = connection;
  const logins: AnyAuthMethod[] = [{ type: "none", username }];
  if (privateKey !== undefined) {
    const key = utils.parseKey(privateKey, connection.privateKeyPassword);
    if (key instanceof Error && /no passphrase/.test(key.message))
      throw new Error("ssh: this private key is passphrase protected");
    if (key instanceof Error || !key.isPrivateKey()) throw new Error("ssh: no key found");
    logins.push({ type: "publickey", username, key });
  }
  if (password !== undefined) {
    logins.push(
      { type: "password", username, password },
      {
        type: "keyboard-interactive",
        username,
        prompt: (_name, _help, _language, questions, finish) => finish(questions.map(() => password)),
      },
    );
  }
  const agent = connection.agentSocketPath ?? (process.env.SSH_AUTH_SOCK || undefined);
  if (agent === "") throw new Error("dial unix: missing address");
  if (agent !== undefined) {
    (await opened(connect(agent), `unix ${agent}`)).destroy();
    // Go tries each method once, so the agent's keys count only when no key is given.
    if (privateKey === undefined) logins.push({ type: "agent", username, agent });
  }
  return logins;
}

function handshakeFailure(error: Error & { level?: string }, tried: string[]): string {
  if (/verification failed/.test(error.message)) return "ssh: host key mismatch";
  if (/no matching host key/.test(error.message)) return "ssh: no common algorithm for host key";
  if (error.level !== "client-authentication") return "EOF";
  return `ssh: unable to authenticate, attempted methods [${[...new Set(tried)].join(" ")}], no supported methods remain`;
}

interface Config {
  username: string;
  pin: ConnectConfig;
  logins: AnyAuthMethod[];
}

async function configOf(connection: Connection): Promise<Config> {
  return { username: connection.user, pin: pinning(connection.hostKey), logins: await loginsOf(connection) };
}

async function dialDirectly({ host, port, perDialTimeout }: Connection, config: Config): Promise<Client> {
  const address = `${host.includes(":") ? `[${host}]` : host}:${port}`;
  const sock = await opened(connect({ host, port, noDelay: true }), `tcp ${address}`, perDialTimeout);
  return handshake(sock.setKeepAlive(true, 15_000), config);
}

/** The original sets no limit of time on this. */
function forward(proxy: Client, { host, port }: Connection): Promise<Duplex> {
  return new Promise((resolve, reject) => {
    proxy.forwardOut("0.0.0.0", 0, host, port, (error: (Error & { reason?: number }) | undefined, channel) => {
      if (!error) return resolve(channel);
      const why = error.reason === 1 ? "administratively prohibited" : "connect failed";
      reject(new Error(`ssh: rejected: ${why} (${error.message.replace(/^.*open failure: /, "")})`));
    });
  });
}

async function handshake(sock: Duplex, { username, pin, logins }: Config): Promise<Client> {
  if (!sock.writable) throw new Error("ssh: handshake failed: EOF");
  const untried = [...logins];
  const tried: string[] = [];
  const authHandler = (offered: string[] | null): AnyAuthMethod | false => {
    for (let login = untried.shift(); login; login = untried.shift()) {
      const method = login.type === "agent" ? "publickey" : login.type;
      if (offered && !offered.includes(method)) continue;
      tried.push(method);
      return login;
    }
    return false;
  };
  return new Promise((resolve, reject) => {
    const client = new Client();
    const fail = (error: Error): void => {
      sock.destroy();
      reject(new Error(`ssh: handshake failed: ${handshakeFailure(error, tried)}`));
    };
    client.on("ready", () => resolve(client));
    client.on("error", fail).on("close", () => fail(new Error("closed")));
    // The original limits the TCP connect alone: a server that accepts and then says nothing holds it for good.
    client.connect({ ...pin, sock, username, authHandler, readyTimeout: 0 });
  });
}

/** Every failure is tried again, a wrong host key and a refused login too, and there is one try more than the limit. */
function withRetry<T>(what: string, limit: number, context: Context, attempt: () => Promise<T>): Promise<T> {
  const tryOnce = async (failures: number): Promise<T | undefined> => {
    if (failures > 0 && context.cancelled.aborted) throw new Error("context canceled");
    if (failures > 0 && context.timeout.aborted) throw new Error("context deadline exceeded");
    return attempt().catch(async (error: unknown) => {
      if (limit >= 0 && failures >= limit) throw new Error(`after ${failures} failed attempts: ${messageOf(error)}`);
      await context.log("status", `${what} ${failures + 1}/${limit === -1 ? "inf" : limit} failed: retrying`);
      return undefined;
    });
  };
  return poll((tries) => tryOnce(tries - 1), { delayMs: (tries) => Math.min(100 * 1.5 ** (tries - 1), 5000) });
}

export async function dial({ proxy, ...server }: z.infer<typeof connectionSchema>, context: Context): Promise<Client> {
  const config = await configOf(server);
  const limit = server.dialErrorLimit;
  if (!proxy) return withRetry("Dial", limit, context, () => dialDirectly(server, config));
  try {
    const proxyConfig = await configOf(proxy);
    const client = await withRetry("Dial proxy", proxy.dialErrorLimit, context, () => dialDirectly(proxy, proxyConfig));
    const sock = await withRetry("Dial from proxy", limit, context, () => forward(client, server));
    // The original tries again on the channel that the failure has closed, so the cause is lost.
    return await withRetry("Dial", limit, context, () => handshake(sock, config));
  } catch (error) {
    throw new Error(`proxy: ${messageOf(error)}`);
  }
}
