import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect } from "node:net";
import { Server, utils, type Connection } from "ssh2";

export function keyPair() {
  // About one in 256 of ssh2's ed25519 keys comes out malformed.
  for (;;) {
    const pair = utils.generateKeyPairSync("ed25519");
    if (!(utils.parseKey(pair.private) instanceof Error)) return pair;
  }
}

/** An SSH server on loopback that runs commands with the local shell, accepts variables named `LC_*`, and forwards within loopback. */
export async function startSshServer() {
  const [host, user] = [keyPair(), keyPair()];
  const password = "correct horse battery";
  const clients: Connection[] = [];
  const commands: string[] = [];
  /** The data of the public keys that log in besides its own, and of each key that was offered. */
  const [authorized, offered]: [string[], string[]] = [[], []];
  const server = new Server({ hostKeys: [host.private] }, (client) => {
    clients.push(client);
    (client as unknown as { setNoDelay(on: boolean): void }).setNoDelay(true);
    client.on("error", () => undefined);
    client.on("authentication", (login) => {
      const key = login.method === "publickey" ? login.key.data.toString("base64") : undefined;
      if (key && login.method === "publickey" && !login.signature) offered.push(key);
      const byKey = key && [user.public, ...authorized].some((line) => line.includes(key));
      if (byKey || (login.method === "password" && login.password === password)) login.accept();
      else login.reject(["publickey", "password"]);
    });
    client.on("tcpip", (accept, reject, { destIP, destPort }) => {
      if (destIP !== "127.0.0.1") return reject();
      const socket = connect({ port: destPort, host: destIP, noDelay: true }, () => {
        const channel = accept();
        channel
          .on("close", () => socket.destroy())
          .pipe(socket)
          .pipe(channel);
        socket.on("close", () => channel.close());
      }).on("error", () => socket.bytesWritten || reject());
    });
    client.on("session", (accept) => {
      const env: Record<string, string | undefined> = { PATH: process.env.PATH };
      const session = accept();
      // Only a client that wants a reply gives the means to send one.
      session.on("env", (accept, reject, { key, val }) => {
        if (!key.startsWith("LC_")) return reject?.();
        env[key] = val;
        accept?.();
      });
      session.on("exec", (accept, _reject, { command }) => {
        commands.push(command);
        const channel = accept();
        const shell = spawn("sh", ["-c", command], { env });
        channel.pipe(shell.stdin).on("error", () => undefined);
        shell.stdout.pipe(channel, { end: false });
        shell.stderr.pipe(channel.stderr, { end: false });
        shell.on("close", (code, signal) => {
          if (signal) channel.exit(signal);
          else channel.exit(code!);
          channel.end();
        });
      });
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    connection: { host: "127.0.0.1", port, privateKey: user.private, hostKey: host.public },
    password,
    clients,
    commands,
    authorized,
    offered,
    close() {
      for (const client of clients) client.end();
      server.close();
    },
  };
}
