import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeAll, beforeEach, describe, expect, it, vi } from "vitest";
import { runOpenSsh } from "../../cli/openssh";
import { capture } from "../../core/process";
import { publicHalfOf } from "../../spec/ssh-keys";
import { type Jump, execute, firstAnswering, firstWorking } from "../../ssh/client";
import { relayed } from "../../ssh/relay";
import { withLoginScope } from "../../ssh/scope";
import { inventoryOf } from "../../tenants/ansible/format";
import { identityFiles } from "../../tenants/operator-logins";
import { sshConfigOf } from "../../tenants/ssh-config";
import { keyPair, startSshServer } from "../lab/plugins/ssh-server";
import { keyOfType, startAgent } from "../support/agents";
import { newKey, scratch } from "../support/tenants";

type Server = Awaited<ReturnType<typeof startSshServer>>;

const keys = [newKey(), newKey(), keyOfType("rsa"), keyOfType("ecdsa"), keyOfType("ed25519", "a passphrase")];
const [fourth, last] = [keys[3]!.publicKey, keys[4]!.publicKey];
const dataOf = (publicKey: string) => publicKey.split(" ")[1];
const addressOf = ({ connection: { host, port, hostKey } }: Server) => ({ host, port, hostKey: publicHalfOf(hostKey) });
const inScope = <T>(work: () => Promise<T>, env: Record<string, string> = agent) =>
  withLoginScope({ env, note: () => undefined }, work);

let agent: Record<string, string>;
let server: Server, bastion: Server, jump: Jump;
const byAgent = (agentKey = last) => ({ ...addressOf(server), user: "owner", agentKey });

beforeAll(async () => void (agent = await startAgent(keys)));
beforeEach(async () => {
  [server, bastion] = [await startSshServer(), await startSshServer()];
  server.authorized.push(last);
  bastion.authorized.push(fourth);
  jump = { ...addressOf(bastion), user: "guest", agentKey: fourth };
});
afterEach(() => [server, bastion].forEach((each) => each.close()));

describe("a key in an agent that holds five", () => {
  it.each([2, 3, 4])("is the only one offered, and logs in once for all commands (key %i)", async (index) => {
    const { publicKey } = keys[index]!;
    server.authorized.push(publicKey);
    const outputs = await inScope(async () => {
      const login = await firstWorking([byAgent(publicKey)]);
      return Promise.all(["a", "b"].map(async (input) => (await execute(login, "cat", input)).output));
    });
    expect([outputs, server.offered, server.clients.length]).toEqual([["a", "b"], [dataOf(publicKey)], 1]);
  });

  it("logs in again once its connection has been lost", () =>
    inScope(async () => {
      await execute(byAgent(), "true", "");
      server.clients[0]!.end();
      expect(await execute(byAgent(), "exit 3", "")).toEqual({ exitCode: 3, output: "" });
    }));

  it("is refused once, however often it is tried", async () => {
    for (const reason of await inScope(async () => [
      await execute(byAgent(fourth), "true", "").catch((error: Error) => error.message),
      await execute(byAgent(fourth), "true", "").catch((error: Error) => error.message),
    ])) {
      expect(reason).toMatch(/refused the key SHA256:\S+ of owner/);
    }
    expect(server.offered).toEqual([dataOf(fourth)]);
  });

  it.each<[RegExp, () => Record<string, string>, string]>([
    [/SSH_AUTH_SOCK is not set.*ssh-add/, () => ({}), last],
    [/none answers at SSH_AUTH_SOCK/, () => ({ SSH_AUTH_SOCK: join(scratch(), "gone") }), last],
    [/does not hold the key SHA256:.*ssh-add/, () => agent, newKey().publicKey],
  ])("says %s, and offers nothing", async (message, env, agentKey) => {
    await expect(inScope(() => firstWorking([byAgent(agentKey)]), env())).rejects.toThrow(message);
    await expect(inScope(() => firstWorking([{ ...byAgent(), jump: { ...jump, agentKey } }]), env())).rejects.toThrow(
      message,
    );
    expect([server.offered, bastion.clients]).toEqual([[], []]);
  });
});

describe("a jump host", () => {
  it("carries the look at the host key and every login on one connection, and runs nothing", () =>
    inScope(async () => {
      const { host, port, hostKey } = addressOf(server);
      expect(await firstAnswering(host, [port], jump)).toEqual({ port, hostKey });
      const byKey = { ...addressOf(server), user: "ops", privateKey: server.connection.privateKey, jump };
      for (const login of [byKey, byKey, { ...byAgent(), jump }]) {
        expect((await execute(login, "cat", "through")).output).toBe("through");
      }
      expect([bastion.clients.length, bastion.offered, bastion.commands]).toEqual([1, [dataOf(fourth)], []]);
    }));

  it.each<[RegExp, Partial<Jump>, number]>([
    [/jump host.*not the pinned one.*ssh.jump.hostKey/, { hostKey: publicHalfOf(keyPair().public) }, 0],
    [/jump host.*refused the key.*ssh.jump.user/, { agentKey: last }, 1],
  ])("fails with %s, and is not tried again", async (message, change, offers) => {
    const login = { ...byAgent(), jump: { ...jump, ...change } };
    await inScope(async () => {
      await expect(firstWorking([login, { ...login, user: "ops" }])).rejects.toThrow(message);
      await expect(execute(login, "true", "", { patienceMs: 5000 })).rejects.toThrow(message);
    });
    expect([bastion.clients.length, bastion.offered.length, server.clients]).toEqual([1, offers, []]);
  });

  it("is named when it is down, and when the server behind it is", async () => {
    const login = { ...byAgent(), jump };
    server.close();
    await expect(inScope(() => firstWorking([login]))).rejects.toThrow(/Cannot reach SSH.*from the jump host/);
    bastion.close();
    await expect(inScope(() => firstWorking([login]))).rejects.toThrow(/jump host cannot be used.*ssh.jump.port/);
  });
});

describe("the relay", () => {
  it("passes on input, output and the exit code, for its password alone", async () => {
    vi.stubEnv("SSH_AUTH_SOCK", agent.SSH_AUTH_SOCK);
    const login = await relayed({ ...byAgent(), jump });
    const input = "é".repeat(300_000);
    expect(await execute(login, "cat; exit 4", input)).toEqual({ exitCode: 4, output: input });
    await expect(execute({ ...login, password: "a guess" }, "true", "")).rejects.toThrow("refused the password");
    const refused = await execute(await relayed(byAgent(fourth)), "true", "");
    expect(refused).toEqual({ exitCode: 255, output: expect.stringContaining("refused the key") });
  });
});

describe("OpenSSH, with an agent that holds five keys and a home with an awkward name", () => {
  const home = join(scratch(), `it's "100%" $(touch x) #\\`);
  mkdirSync(home);
  const env = () => ({ PATH: process.env.PATH, HOME: home, HIVEFORGE_HOME: home, TMPDIR: home, ...agent });
  const onboarded = () => ({
    label: "app",
    role: "app" as const,
    ...addressOf(server),
    jump: { ...jump, agentKey: fourth },
  });
  const offeredOnlyTheRightKeys = () =>
    expect([server.offered, bastion.offered]).toEqual([[dataOf(last)], [dataOf(fourth)]]);

  async function withConfig(listed = onboarded(), environment = env()) {
    const file = join(scratch(), "config");
    const team = [newKey().publicKey, last];
    writeFileSync(
      file,
      sshConfigOf("acme", [listed], (key) => identityFiles(key ? [key] : team, environment)),
    );
    return capture(["ssh", "-F", file, "-oBatchMode=yes", "app.acme", "echo in"], { env: environment });
  }

  it("logs in by the printed block", async () => {
    expect(await withConfig()).toMatchObject({ code: 0, stdout: "in\n" });
    offeredOnlyTheRightKeys();
  });

  it("refuses by it another host key, of the server or of the jump host", async () => {
    const hostKey = publicHalfOf(keyPair().public);
    for (const listed of [
      { ...onboarded(), hostKey },
      { ...onboarded(), jump: { ...onboarded().jump, hostKey } },
    ]) {
      expect(await withConfig(listed)).toMatchObject({
        code: 255,
        stderr: expect.stringContaining("Host key verification failed"),
      });
    }
    expect(server.offered).toEqual([]);
  });

  it("finds a key in ~/.ssh, which then needs no agent", () => {
    const HOME = scratch();
    mkdirSync(join(HOME, ".ssh"));
    for (const end of ["", ".pub"]) writeFileSync(join(HOME, ".ssh", `work${end}`), readFileSync(keys[0]!.path + end));
    const [first, second] = identityFiles([last, `${keys[0]!.publicKey} me@laptop`], { HOME, HIVEFORGE_HOME: HOME });
    expect([first, readFileSync(second!, "utf8")]).toEqual([join(HOME, ".ssh", "work"), `${last}\n`]);
  });

  it("logs in by the inventory's arguments", async () => {
    const knownHosts = join(home, "known_hosts");
    writeFileSync(knownHosts, `app.acme ${addressOf(server).hostKey}\njump.app.acme ${jump.hostKey}\n`);
    const names = { slug: "acme", tenantName: "Acme", knownHosts, keyFiles: identityFiles([last], env()) };
    const listed = { ...onboarded(), ...names, jump: { ...jump, keyFiles: identityFiles([fourth], env()) } };
    const { ansible_ssh_common_args: words } = inventoryOf([listed]).all.hosts["app.acme"]!;
    const command = `ssh -F none ${words as string} -p ${listed.port} ops@${listed.host} echo in`;
    expect(await capture(["sh", "-c", command], { env: env() })).toMatchObject({ code: 0, stdout: "in\n" });
    offeredOnlyTheRightKeys();
  });

  it("logs in for the ssh command", async () => {
    expect(await runOpenSsh({ ...byAgent(), jump }, ["exit 7"], env())).toBe(7);
    offeredOnlyTheRightKeys();
  });
});
