import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { run } from "../../core/process";
import { scratch } from "../support/tenants";

const ASK = `
import socket, sys
connect = socket.socket.connect
socket.socket.connect = lambda self, _: connect(self, sys.argv[1])
import daemon
try:
    print(daemon.inspect("container", *sys.argv[2:]), end="")
except daemon.Failure as failure:
    print(failure, end="")`;

function inspect(socket: string, ...names: string[]) {
  const cwd = join(__dirname, "../../host/release");
  return run(["python3", "-Bc", ASK, socket, ...names], { cwd });
}

describe.skipIf(process.platform !== "linux")("the release program", () => {
  it("takes a container for absent only if Docker says so", async () => {
    const socket = join(scratch(), "socket");
    expect(await inspect(socket, "200")).toMatch(/^Docker does not answer/);

    const docker = createServer(({ url }, response) => response.writeHead(Number(url!.split("/")[2])).end("{}"));
    onTestFinished(() => void docker.close());
    await once(docker.listen(socket), "listening");
    expect(await inspect(socket, "404", "200", "400")).toBe("[{}]");
    expect(await inspect(socket, "200", "500")).toMatch(/^Docker answers 500/);
  });
});
