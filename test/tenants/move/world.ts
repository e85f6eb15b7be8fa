import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { type Server, connect, createServer } from "node:net";
import { join } from "node:path";
import { expect } from "vitest";
import type { AuditRecord } from "../../../audit/log";
import { waitFor } from "../../../core/retry";
import { installPackages } from "../../../lab/system/packages";
import { newVpnKeys } from "../../../tenants/vpn/client-config";
import { startAgreeableServer } from "../../support/agreeable-server";
import { startEngineWorld } from "../../support/engine-world";
import { HIVEFORGE } from "../../support/tenants";

export const LINODE = { cloud: "linode", region: "us-east", image: "linode/debian12" };
export const HETZNER = { cloud: "hetzner", region: "fsn1", image: "debian-13" };

/** The engine's world with the tenant Acme, where each machine has an address and a host key of its own. */
export async function startMoveWorld() {
  await installPackages(["restic"], process.env, console.log);
  const world = await startEngineWorld();
  const { machines, env, folder } = world;
  const sshServers = new Map<string, Awaited<ReturnType<typeof startAgreeableServer>>>();
  const relays: Server[] = [];
  const settings = { failingOnNew: "" };
  const [create, { publicKey: vpnPublicKey }] = [machines.create.bind(machines), newVpnKeys()];
  machines.create = async (request) => {
    const ssh = await startAgreeableServer(20 + relays.length);
    Object.assign(ssh, { reportsEachStep: true, failing: settings.failingOnNew }).facts.vpnPublicKey = vpnPublicKey;
    const ipv4 = `127.0.0.${2 + relays.length}`;
    const relay = createServer((client) => {
      const server = connect(ssh.port, "127.0.0.1").on("error", () => client.destroy());
      client.on("error", () => server.destroy());
      client.pipe(server).pipe(client);
    });
    relays.push(relay);
    sshServers.set(ipv4, ssh);
    await once(relay.listen(world.ssh.port, ipv4), "listening");
    const { ipv6 } = await create(request);
    machines.get(request.id).ipv4 = ipv4;
    return { ipv4, ipv6 };
  };

  const write = (server: object, rest: object = {}) => {
    const spec = world.tenant({ name: "Acme", servers: [{ role: "vpn", ...server }], ...rest });
    writeFileSync(join(folder, "acme.json"), JSON.stringify(spec));
    return "acme.json";
  };
  async function json(...args: string[]) {
    const { code, stdout, stderr } = await world.hiveforge([...args, "--json"]);
    return { code, result: JSON.parse(stdout), said: stderr + stdout };
  }
  const log = (): AuditRecord[] =>
    readFileSync(join(env.HIVEFORGE_HOME, "audit", "acme.jsonl"), "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const list = async (url: string, token: string | undefined, key: string) =>
    (await (await fetch(url, { headers: { authorization: `Bearer ${token}` } })).json())[key];

  return {
    ...world,
    settings,
    write,
    json,
    log,
    /** Nothing answers at the address from now on. */
    unplug: (address: string) => void relays[Number(address.split(".")[3]) - 2]!.close(),
    sshAt: (address: string) => sshServers.get(address)!,
    addresses: () => [...machines.all.values()].flatMap(({ ipv4, ipv6 }) => [ipv4, ipv6]),
    /** A command that has to succeed. */
    async ok(...args: string[]) {
      const { code, result, said } = await json(...args);
      expect(code, said).toBe(0);
      return result;
    },
    /** The name of all that the two clouds list. */
    async inClouds(): Promise<string[]> {
      const listings = [
        ...["linode/instances", "networking/firewalls"].map((path) => [
          `${env.LINODE_URL}/v4/${path}`,
          env.LINODE_TOKEN,
          "data",
        ]),
        ...["servers", "firewalls", "ssh_keys"].map((path) => [
          `${env.HCLOUD_ENDPOINT}/${path}`,
          env.HCLOUD_TOKEN,
          path,
        ]),
      ];
      const named = listings.map(async ([url, token, key]) =>
        (await list(url!, token, key!)).map(({ label, name }) => `${url!.split("/").at(-1)} ${label ?? name}`),
      );
      return (await Promise.all(named)).flat();
    },
    /** Each resource of the stack, but for the providers, with its name in the cloud. */
    async inStack(): Promise<string[]> {
      const { resources } = JSON.parse((await world.pulumi(["stack", "export", "--stack", "acme"])).stdout).deployment;
      return resources
        .filter(({ type }) => !type.startsWith("pulumi:providers:"))
        .map(({ urn, inputs = {} }) => [urn, inputs.label, inputs.name, inputs.server, inputs.move].join(" "))
        .sort();
    },
    /** Kills a command and its engine once it has added such a record to the log. */
    async killAt(args: string[], at: Partial<AuditRecord>) {
      const known = log().length;
      const child = spawn(HIVEFORGE[0]!, [HIVEFORGE[1]!, ...args], {
        env,
        cwd: folder,
        detached: true,
        stdio: "ignore",
      });
      const closed = once(child, "close");
      await waitFor("the record to kill at", 600, () => {
        if (child.exitCode !== null) throw new Error(`It ended first: ${JSON.stringify(log().at(-1))}`);
        return log()
          .slice(known)
          .some((record) => Object.entries(at).every(([key, value]) => record[key] === value));
      });
      process.kill(-child.pid!, "SIGKILL");
      await closed;
    },
    async close() {
      for (const each of [...relays, ...sshServers.values()]) each.close();
      await world.close();
    },
  };
}

export type MoveWorld = Awaited<ReturnType<typeof startMoveWorld>>;
