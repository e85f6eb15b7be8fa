import type { Client, PublicKeyAuthMethod } from "ssh2";
import { HiveforgeError } from "../core/errors";
import { retry } from "../core/retry";

export interface Login {
  host: string;
  port: number;
  user: string;
  privateKey?: string;
  /** Tried after `privateKey` on the same connection, so that sshd and fail2ban count no failed login. */
  otherKeys?: readonly string[];
  password?: string;
  /** `ssh-ed25519 AAAA...`. Absent only before the first contact. */
  hostKey?: string;
}

export type PinnedLogin = Required<Omit<Login, "otherKeys" | "password">>;

export interface Execution {
  exitCode: number;
  /** Standard output and standard error, as they came. */
  output: string;
}

export class SshError extends HiveforgeError {
  override name = "SshError";
  readonly code = "ssh";

  constructor(
    readonly reason: "unreachable" | "login" | "host-key",
    message: string,
    /** The host key that the server showed, if it got that far. */
    readonly offeredKey?: string,
  ) {
    super(message);
  }
}

const CONNECT_TIMEOUT_MS = 8000;
const MAX_OUTPUT_CHARACTERS = 1 << 20;

function failure(login: Login, error: Error & { level?: string }, offeredKey: string | undefined): SshError {
  const where = `${login.host} port ${login.port}`;
  if (login.hostKey && offeredKey && offeredKey !== login.hostKey) {
    const message =
      `The host key of ${where} is not the pinned one, so nothing was sent to it. It offers "${offeredKey}". ` +
      "Either this is another machine, or the server was reinstalled: check on its console before you trust it.";
    return new SshError("host-key", message, offeredKey);
  }
  if (error.level === "client-authentication") {
    const means = login.privateKey ? "key" : "password";
    return new SshError("login", `${where} refused the ${means} of ${login.user}.`, offeredKey);
  }
  return new SshError("unreachable", `Cannot reach SSH on ${where}: ${error.message}.`, offeredKey);
}

/** Connects, and tells which of the login's keys the server took. */
async function authenticate(login: Login, timeoutMs: number): Promise<{ client: Client; privateKey?: string }> {
  const client = new (await import("ssh2")).default.Client();
  let offeredKey: string | undefined;
  let { privateKey } = login;
  const untried = login.otherKeys?.length ? [privateKey, ...login.otherKeys] : undefined;
  const nextKey = (): PublicKeyAuthMethod | false => {
    privateKey = untried?.shift();
    return privateKey !== undefined && { type: "publickey", username: login.user, key: privateKey };
  };
  return new Promise((resolve, reject) => {
    client
      .on("ready", () => resolve({ client, privateKey }))
      .on("error", (error) => reject(failure(login, error, offeredKey)))
      .on("close", () => reject(failure(login, new Error("the connection was closed"), offeredKey)))
      .connect({
        host: login.host,
        port: login.port,
        username: login.user,
        privateKey: login.privateKey,
        password: login.privateKey ? undefined : login.password,
        authHandler: untried && nextKey,
        readyTimeout: timeoutMs,
        // A ban in mid-connection drops packets silently.
        keepaliveInterval: 5000,
        keepaliveCountMax: 6,
        algorithms: { serverHostKey: ["ssh-ed25519"] },
        hostVerifier: (key: Buffer) => {
          offeredKey = `ssh-ed25519 ${key.toString("base64")}`;
          return login.hostKey === undefined || offeredKey === login.hostKey;
        },
      })
      .setNoDelay(true);
  });
}

export async function connect(login: Login, timeoutMs = CONNECT_TIMEOUT_MS): Promise<Client> {
  return (await authenticate(login, timeoutMs)).client;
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
  options: ExecuteOptions = {},
): Promise<Execution> {
  const client = await retry(() => connect(login), {
    retryIf: (error) => error instanceof SshError && error.reason === "unreachable",
    timeoutMs: options.patienceMs ?? 0,
    delayMs: 1000,
  });
  const hangUp = (): void => void client.end();
  options.signal?.addEventListener("abort", hangUp);
  try {
    options.signal?.throwIfAborted();
    return await new Promise((resolve, reject) => {
      const lost = (): void => reject(new SshError("unreachable", `The connection to ${login.host} was lost.`));
      client.exec(command, (error, channel) => {
        if (error) return lost();
        let output = "";
        const collect = (text: string): void => void (output = (output + text).slice(-MAX_OUTPUT_CHARACTERS));
        channel.setEncoding("utf8").on("data", collect);
        channel.stderr.setEncoding("utf8").on("data", collect);
        channel.on("close", (code?: number) =>
          typeof code === "number" ? resolve({ exitCode: code, output }) : lost(),
        );
        channel.end(input);
      });
    });
  } finally {
    options.signal?.removeEventListener("abort", hangUp);
    hangUp();
  }
}

/** Reads a server's host key and hangs up before any login is tried. */
async function readHostKey(host: string, port: number): Promise<string> {
  try {
    (await connect({ host, port, user: "none", hostKey: "matches no key" })).end();
  } catch (error) {
    if (error instanceof SshError && error.offeredKey) return error.offeredKey;
    throw error;
  }
  throw new Error(`${host} showed no host key.`);
}

/** Whichever of these ports is first to show a host key. Fails as the first of them did. */
export function firstAnswering(host: string, ports: readonly number[]): Promise<{ port: number; hostKey: string }> {
  const asking = [...new Set(ports)].map(async (port) => ({ port, hostKey: await readHostKey(host, port) }));
  return Promise.any(asking).catch((error: AggregateError) => Promise.reject(error.errors[0]));
}

/** The first of these logins that works, with the one key that did. A wrong host key fails it at once. Otherwise a refused login is reported before a silent port. */
export async function firstWorking(logins: readonly Login[]): Promise<Login> {
  const silentPorts = new Set<number>();
  let clearest: SshError | undefined;
  for (const login of logins) {
    if (silentPorts.has(login.port)) continue;
    try {
      const { client, privateKey } = await authenticate(login, CONNECT_TIMEOUT_MS);
      client.end();
      const { otherKeys, ...single } = login;
      return otherKeys ? { ...single, privateKey } : login;
    } catch (error) {
      if (!(error instanceof SshError) || error.reason === "host-key") throw error;
      if (error.reason === "unreachable") silentPorts.add(login.port);
      if (error.reason === "login" || clearest?.reason !== "login") clearest = error;
    }
  }
  throw clearest;
}
