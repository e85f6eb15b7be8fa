import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, readdirSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { Server, utils } from "ssh2";
import { expect, it, onTestFinished, vi } from "vitest";
import { openTenantLog } from "../../audit/locate";
import { tenantLogin } from "../../tenants/logins";
import { workspace } from "./support";

vi.mock("../../tenants/logins", () => ({ tenantLogin: vi.fn() }));

/** A tenant whose server is on loopback, takes one key and ends every command with 7. */
async function tenant({ pinned = "host" } = {}) {
  const { folder, home, env, run } = workspace();
  const keyPair = (name: string) => {
    const path = join(folder, name);
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path]);
    return { secret: readFileSync(path, "utf8"), line: readFileSync(`${path}.pub`, "utf8").trim() };
  };
  const [host, user] = [keyPair("host"), keyPair("user")];
  const temporary = join(folder, "100% temp");
  mkdirSync(temporary);
  Object.assign(env, { TMPDIR: temporary });

  const commands: string[] = [];
  const server = new Server({ hostKeys: [host.secret] }, (client) => {
    client.on("error", () => undefined);
    client.on("authentication", (attempt) => {
      const allowed = (utils.parseKey(user.line) as utils.ParsedKey).getPublicSSH();
      const fits = attempt.method === "publickey" && attempt.username === "ops" && attempt.key.data.equals(allowed);
      return fits ? attempt.accept() : attempt.reject(["publickey"]);
    });
    client.on("session", (accept) =>
      accept().on("exec", (start, _reject, { command }) => {
        commands.push(command);
        const channel = start();
        channel.exit(7);
        channel.end();
      }),
    );
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());

  vi.mocked(tenantLogin).mockResolvedValue({
    ...{ label: "web", host: "127.0.0.1", port: (server.address() as AddressInfo).port, user: "ops" },
    ...{ privateKey: user.secret, hostKey: pinned === "host" ? host.line : user.line, secrets: ["hunter2hunter2"] },
  });
  return { run, home, commands, temporary };
}

it("hands the command over as OpenSSH does, audits it and leaves no key behind", async () => {
  const { run, home, commands, temporary } = await tenant();
  const { code } = await run(["ssh", "acme", "--", "-v", "echo $HOME |", "grep", "--lab", "hunter2hunter2"]);
  expect(code).toBe(7);
  expect(tenantLogin).toHaveBeenLastCalledWith("acme", undefined, expect.anything());
  expect(commands).toEqual(["-v echo $HOME | grep --lab hunter2hunter2"]);
  expect(JSON.parse(readFileSync(join(home, "audit", "acme.jsonl"), "utf8"))).toMatchObject({
    ...{ kind: "operation", operation: "ssh", server: "web" },
    command: "-v echo $HOME | grep --lab [redacted]",
  });
  expect(readdirSync(temporary)).toEqual([]);
});

it("refuses a server whose host key is not the pinned one", async () => {
  const { run, commands, temporary } = await tenant({ pinned: "another" });
  expect((await run(["ssh", "acme", "web", "--", "true"])).code).toBe(255);
  expect(tenantLogin).toHaveBeenLastCalledWith("acme", "web", expect.anything());
  expect(commands).toEqual([]);
  expect(readdirSync(temporary)).toEqual([]);
});

it("runs nothing if the log cannot be written", async () => {
  const { run, home, commands } = await tenant();
  mkdirSync(join(home, "audit", "acme.jsonl"), { recursive: true });
  expect((await run(["ssh", "acme", "--", "true"])).code).toBe(1);
  expect(commands).toEqual([]);
});

it("runs nothing, and begins no log, if the stack knows one that is not here", async () => {
  const { run, home, commands } = await tenant();
  const { keyId } = openTenantLog("acme", { HIVEFORGE_HOME: home });
  const login = await tenantLogin("acme", undefined);
  vi.mocked(tenantLogin).mockResolvedValue({ ...login, anchor: { keyId, seq: 40, sig: "a".repeat(64) } });
  const refusal = { code: 1, err: expect.stringContaining("hiveforge audit restart acme") };
  expect(await run(["ssh", "acme", "--", "true"])).toMatchObject(refusal);
  expect([commands, readdirSync(join(home, "audit"))]).toEqual([[], []]);
});

it("asks for -- before a command", async () => {
  const refusal = { code: 2, err: expect.stringContaining("after --") };
  expect(await workspace().run(["ssh", "acme", "web", "uptime"])).toMatchObject(refusal);
});
