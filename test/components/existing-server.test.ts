import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { expect, it, onTestFinished } from "vitest";
import { existingServer } from "../../components/dynamic/existing-server";
import { startAgreeableServer } from "../support/agreeable-server";

it("waits for the sshd of a server that the same program makes, and of no other", async () => {
  const sshd = await startAgreeableServer();
  let toDrop = 0;
  const booting = createServer((socket) => {
    socket.on("error", () => undefined);
    if (toDrop-- > 0) return void socket.destroy();
    socket.pipe(connect(sshd.port, "127.0.0.1").on("error", () => undefined)).pipe(socket);
  });
  await once(booting.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void (booting.close(), sshd.close()));
  const inputs = { host: "127.0.0.1", ports: [(booting.address() as AddressInfo).port] };

  toDrop = 1;
  await expect(existingServer.derive(inputs)).rejects.toThrow();
  toDrop = 1;
  expect(await existingServer.derive({ ...inputs, mayBeStarting: true })).toMatchObject({
    pinnedKey: sshd.facts.hostKey,
  });
});
