/**
 * An SSH server on loopback that runs the command plugin's commands over our own connections. Left to itself, the
 * plugin would offer every key in the agent, try a refused login eleven times, and need a touch for each command.
 */
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { type Connection, Server, type ServerChannel } from "ssh2";
import { messageOf } from "../core/errors";
import { keyPairFromSeed } from "../core/key-pair";
import { hostKeyIn } from "../spec/ssh-keys";
import { type Login, execute } from "./client";

/** About as long as the plugin itself goes on dialling. */
const PATIENCE_MS = 20_000;

/** By the random password that stands for each. */
const logins = new Map<string, Login>();
let listening: Promise<Login> | undefined;

async function run(login: Login, command: string, channel: ServerChannel): Promise<void> {
  const { exitCode, output } = await text(channel.iterator({ destroyOnReturn: false }))
    .then((input) => execute(login, command, input, { patienceMs: PATIENCE_MS }))
    .catch((error: unknown) => ({ exitCode: 255, output: messageOf(error) }));
  channel.write(output);
  channel.exit(exitCode);
  channel.end();
}

function serve(client: Connection): void {
  let login: Login | undefined;
  client.on("error", () => undefined);
  client.on("authentication", (attempt) => {
    login = attempt.method === "password" ? logins.get(attempt.password) : undefined;
    if (login) attempt.accept();
    else attempt.reject(["password"]);
  });
  client.on("session", (acceptSession) => {
    acceptSession().on("exec", (accept, _, { command }) => {
      // The plugin never hangs up, and an open connection would keep the program from ending.
      const channel = accept().on("close", () => client.end());
      run(login as Login, command, channel).catch(() => client.end());
    });
  });
}

async function listen(): Promise<Login> {
  const { privateKey, publicKey } = keyPairFromSeed(randomBytes(32));
  const hostKey = hostKeyIn(publicKey);
  const server = new Server({ hostKeys: [privateKey] }, serve);
  const listener = createServer({ noDelay: true }, (socket) => server.injectSocket(socket.unref())).unref();
  await once(listener.listen(0, "127.0.0.1"), "listening");
  return { host: "127.0.0.1", port: (listener.address() as AddressInfo).port, user: "relay", hostKey };
}

/** A login that leads to this one for as long as this process lives. */
export async function relayed(login: Login): Promise<Login> {
  const password = randomBytes(32).toString("base64");
  logins.set(password, login);
  return { ...(await (listening ??= listen())), password };
}
