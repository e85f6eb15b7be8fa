import { InputError, messageOf } from "../../core/errors";
import { start } from "../../core/process";
import { agentScript } from "../agent/script";
import type { Call, Control, GatewayConfig, GatewayInfo, Launch, Ping, Pong, Reply } from "./contract";

export interface Gateway extends Control, GatewayInfo {
  pid: number;
  /** The deadline that it keeps. One that an earlier release published keeps none. */
  closesAt?: string;
  /** Resolves, with the end of its standard error, once the process is gone for whatever reason. */
  ended: Promise<string>;
}

/** What a gateway depends on, of the window that runs it. */
export interface GatewayWindow extends Pick<Launch, "closesAt"> {
  /** Whether nodes may be answered at this moment. The gateway ends if this stops resolving. */
  admits(enrolling: boolean): Promise<boolean>;
}

const CLOSE_WAIT_MS = 10_000;

/** Runs `file`, which is gateway/main.js or a bundle of it, as a child that ends when this process does. */
export async function launchGateway(file: string, config: GatewayConfig, window: GatewayWindow): Promise<Gateway> {
  const agent = agentScript();
  // Nothing else of the environment, which may hold the PIN. Its own group keeps Ctrl-C for the window to handle.
  const env = { PATH: `${process.env.PATH ?? ""}:/usr/sbin:/usr/bin:/sbin:/bin` };
  // Not `dieWithParent`: it has a last audit record to write, and ends by itself when its channel closes.
  const gateway = start([process.execPath, file], { env, detached: true, stdio: ["ignore", "ignore", "pipe", "ipc"] });
  const child = gateway.process;
  let errors = "";
  child.stderr?.on("data", (chunk: Buffer) => (errors = (errors + chunk.toString()).slice(-2000)));
  const ended = gateway.ended.then(() => errors.trim(), messageOf);

  const waiting = new Map<number, (reply: Reply) => void>();
  const gone = (id: number): Reply => ({ id, error: { message: `The gateway has stopped. ${errors}`.trim() } });
  const pong = async ({ ping, enrolling }: Ping): Promise<void> => {
    const admits = await window.admits(enrolling).catch(() => false);
    child.send({ pong: ping, admits } satisfies Pong, () => undefined);
  };
  child.on("message", (message: Reply | Ping) => {
    if ("ping" in message) void pong(message);
    else waiting.get(message.id)?.(message);
  });
  void ended.then(() => waiting.forEach((answer, id) => answer(gone(id))));

  let calls = 0;
  async function call<T>(method: Call["method"], argument?: unknown): Promise<T> {
    const id = ++calls;
    const { result, error } = await new Promise<Reply>((resolve) => {
      waiting.set(id, resolve);
      child.send({ id, method, argument }, (failure) => failure && void ended.then(() => resolve(gone(id))));
    });
    waiting.delete(id);
    if (error) throw error.problems ? new InputError(error.problems) : new Error(error.message);
    return result as T;
  }

  async function close(): Promise<void> {
    // The gateway of 0.1.0 has wireguard-go in its process group.
    if (gateway.isRunning) gateway.signalGroup("SIGCONT");
    const timer = setTimeout(() => gateway.kill(), CLOSE_WAIT_MS);
    await call("close").catch(() => undefined);
    await ended;
    clearTimeout(timer);
  }

  try {
    return {
      ...(await call<GatewayInfo>("start", { config, agent, closesAt: window.closesAt } satisfies Launch)),
      pid: child.pid ?? 0,
      ended,
      mint: (request) => call("mint", request),
      revoke: (node) => call("revoke", node),
      setAdmins: (admins) => call("setAdmins", admins),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
