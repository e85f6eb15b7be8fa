/** Opens a connection to a server, directly or through its jump host. */
import { connect as connectTcp } from "node:net";
import type { Duplex } from "node:stream";
import type { Client, PublicKeyAuthMethod } from "ssh2";
import { fingerprintOf } from "../spec/ssh-keys";
import { AGENT_TIMEOUT_MS, notSigned, requireInAgent } from "./agent";
import { SshError } from "./errors";
import { loginScope } from "./scope";

export interface Login {
  host: string;
  port: number;
  user: string;
  privateKey?: string;
  /** Tried after `privateKey` on the same connection, so that sshd and fail2ban count no failed login. */
  otherKeys?: readonly string[];
  /** In place of `privateKey`, the public half of a key in the operator's agent. */
  agentKey?: string;
  /** Beside a key, it is only for sudo. */
  password?: string;
  /** `ssh-ed25519 AAAA...`. Absent only before the first contact. */
  hostKey?: string;
  jump?: Jump;
}

export type Jump = Pick<Login, "host" | "port" | "user" | "privateKey" | "agentKey"> & { hostKey: string };

const CONNECT_TIMEOUT_MS = 8000;
const REFUSAL_KEPT_MS = 60_000;
const ADMINISTRATIVELY_PROHIBITED = 1;

function failure(login: Login, error: Error & { level?: string }, offeredKey: string | undefined): SshError {
  if (error instanceof SshError) return error;
  const where = `${login.host} port ${login.port}`;
  if (login.hostKey && offeredKey && offeredKey !== login.hostKey) {
    const message =
      `The host key of ${where} is not the pinned one, so nothing was sent to it. It offers "${offeredKey}". ` +
      "Either this is another machine, or the server was reinstalled: check on its console before you trust it.";
    return new SshError("host-key", message, offeredKey);
  }
  if (error.level === "client-authentication") {
    const means = login.agentKey ? `key ${fingerprintOf(login.agentKey)}` : login.privateKey ? "key" : "password";
    return new SshError("login", `${where} refused the ${means} of ${login.user}.`, offeredKey);
  }
  const from = login.jump ? ` from the jump host ${login.jump.host}` : "";
  return new SshError("unreachable", `Cannot reach SSH on ${where}${from}: ${error.message}.`, offeredKey);
}

/** Says that the jump host is at fault, and not the server behind it. */
export function jumpFailure(error: unknown): never {
  if (!(error instanceof SshError)) throw error;
  const fixes: Partial<Record<SshError["reason"], string>> = {
    "host-key": " If it is right, put it in ssh.jump.hostKey.",
    login: " Check ssh.jump.user and its key.",
    unreachable: " Check ssh.jump.host and ssh.jump.port.",
  };
  throw new SshError("jump", `The jump host cannot be used. ${error.message}${fixes[error.reason] ?? ""}`);
}

function idOf({ host, port, user, hostKey, agentKey, privateKey, jump }: Login): string {
  return JSON.stringify([host, port, user, hostKey, agentKey ?? privateKey, jump?.host]);
}

async function tunnel(login: Login, jump: Jump, timeoutMs: number): Promise<Duplex> {
  // Asked first, since the jump host's fail2ban may count a connection that offers no key.
  if (jump.agentKey && !loginScope().kept.has(idOf(jump))) await requireInAgent(jump.agentKey);
  const client = await keptConnection(jump).catch(jumpFailure);
  return new Promise((resolve, reject) => {
    const fail = (cause: string): void => reject(failure(login, new Error(cause), undefined));
    let isLate = false;
    const timer = setTimeout(() => {
      isLate = true;
      fail("no answer");
    }, timeoutMs);
    const forbidden = "it forwards nothing there. Check AllowTcpForwarding, PermitOpen and the key's options on it";
    const opened = (error: (Error & { reason?: number }) | undefined, channel?: Duplex): void => {
      clearTimeout(timer);
      if (!channel) fail(error?.reason === ADMINISTRATIVELY_PROHIBITED ? forbidden : `${error?.message}`);
      else if (isLate) channel.destroy();
      else resolve(channel);
    };
    try {
      client.forwardOut("127.0.0.1", 0, login.host, login.port, opened);
    } catch (error) {
      opened(error as Error);
    }
  });
}

/**
 * Connects, and tells which of the login's keys the server took.
 * @param isKept Whether the connection may stay open with no user. It must then not keep the process alive.
 */
export async function authenticate(
  login: Login,
  { timeoutMs = CONNECT_TIMEOUT_MS, isKept = false } = {},
): Promise<{ client: Client; privateKey?: string }> {
  const { host, port, user: username, agentKey, jump } = login;
  const client = new (await import("ssh2")).default.Client();
  const agents = agentKey ? await import("./agent-login.js") : undefined;
  const direct = (): Duplex => {
    const socket = connectTcp({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: 15_000 });
    return isKept ? socket.unref() : socket;
  };
  const sock = jump ? await tunnel(login, jump, timeoutMs) : direct();
  let offeredKey: string | undefined;
  let { privateKey } = login;
  const untried = login.otherKeys?.length ? [privateKey, ...login.otherKeys] : undefined;
  const nextKey = (): PublicKeyAuthMethod | false => {
    privateKey = untried?.shift();
    return privateKey !== undefined && { type: "publickey", username, key: privateKey };
  };
  const ended = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  return new Promise<{ client: Client; privateKey?: string }>((resolve, reject) => {
    let unsigned: SshError | undefined;
    const fail = (error: Error): void => reject(unsigned ?? failure(login, error, offeredKey));
    const allow = (ms: number): void => {
      clearTimeout(timer);
      timer = setTimeout(() => fail(new Error("Timed out while waiting for handshake")), ms);
    };
    const agent =
      agents &&
      new agents.OneKeyAgent(`${agentKey}`, client, {
        signal: ended.signal,
        onWaiting(isWaiting) {
          unsigned = isWaiting ? notSigned(`${agentKey}`) : undefined;
          allow(isWaiting ? AGENT_TIMEOUT_MS : timeoutMs);
        },
        onTouchNeeded: () => loginScope().note(`Touch your security key to log in to ${host}.`),
        onError: reject,
      });
    allow(timeoutMs);
    // A tunnel closes only once the jump host agrees, which one that has fallen silent never does.
    if (jump) client.once("ready", () => client.once("error", () => sock.emit("close")));
    client
      .on("ready", () => resolve({ client, privateKey }))
      .on("error", fail)
      .on("close", () => fail(new Error("the connection was closed")))
      .connect({
        sock,
        username,
        privateKey: login.privateKey,
        agent,
        password: login.privateKey || agentKey ? undefined : login.password,
        authHandler: untried && nextKey,
        readyTimeout: 0,
        // A ban in mid-connection drops packets silently.
        keepaliveInterval: isKept ? 0 : 5000,
        keepaliveCountMax: 6,
        algorithms: { serverHostKey: ["ssh-ed25519"] },
        hostVerifier: (key: Buffer) => {
          offeredKey = `ssh-ed25519 ${key.toString("base64")}`;
          return login.hostKey === undefined || offeredKey === login.hostKey;
        },
      });
  })
    .catch((error: unknown) => {
      ended.abort();
      sock.on("error", () => undefined).destroy();
      throw error;
    })
    .finally(() => clearTimeout(timer));
}

/**
 * One connection for all who ask in this scope, so that a security key is touched once. Its users do not end it. A
 * refusal is remembered too, so that nobody's retries end in a ban.
 * @param spent A connection that takes no more commands, and is not to be handed out again.
 */
export async function keptConnection(login: Login, spent?: Client): Promise<Client> {
  const { kept } = loginScope();
  const id = idOf(login);
  const known = kept.get(id);
  if (known && !(spent && (await known) === spent)) return known;
  const opening = authenticate(login, { isKept: true }).then(({ client }) => client);
  const forget = (): void => void (kept.get(id) === opening && kept.delete(id));
  kept.set(id, opening);
  opening.then(
    (client) => client.on("close", forget).on("error", forget),
    (error: unknown) =>
      error instanceof SshError && error.reason !== "unreachable"
        ? setTimeout(forget, REFUSAL_KEPT_MS).unref()
        : forget(),
  );
  return opening;
}
