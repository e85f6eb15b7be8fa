/* Machines as network namespaces on one bridge. They reach nothing else, and vanish with this process. */
import { fork } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { capture, run } from "../../../core/process";
import type { Control, GatewayConfig, GatewayInfo } from "../../../enrollment/gateway/contract";
import { holdNamespace } from "../../../lab/network/namespaces";

export const GATEWAY_HOST = "198.18.0.1";
export const TUNNEL_PACKAGES = ["wireguard-go", "wireguard-tools", "iproute2", "curl", "openssl"];

export type Machine = Awaited<ReturnType<typeof newMachine>>;

async function newMachine(address: string) {
  const holder = await holdNamespace();
  const enter = ["nsenter", `--net=/proc/${holder.pid}/ns/net`];
  return {
    address,
    enter,
    pid: holder.pid!,
    run: (argv: string[], input?: string) => capture([...enter, ...argv], { input }),
    ip: (...lines: string[]) => run([...enter, "ip", "-batch", "-"], { input: `${lines.join("\n")}\n` }),
    /** A wireguard-go that an agent left running ends with its link. */
    async remove() {
      const links = await run([...enter, "ip", "-o", "link"]);
      for (const link of links.match(/hfnode\w+/g) ?? []) await run([...enter, "ip", "link", "delete", link]);
      holder.stdin!.end();
    },
  };
}

export async function newNetwork() {
  const hub = await newMachine(GATEWAY_HOST);
  await hub.ip(
    "link set lo up",
    "link add br0 type bridge",
    `address add ${GATEWAY_HOST}/16 dev br0`,
    "link set br0 up",
  );
  const machines = [hub];
  return {
    hub,
    async addMachine(): Promise<Machine> {
      const index = machines.length;
      const machine = await newMachine(`198.18.1.${index}`);
      machines.push(machine);
      await hub.ip(
        `link add v${index} type veth peer name eth0 netns ${machine.pid}`,
        `link set v${index} master br0 up`,
      );
      await machine.ip("link set lo up", `address add ${machine.address}/16 dev eth0`, "link set eth0 up");
      return machine;
    },
    async remove() {
      for (const machine of machines) await machine.remove();
    },
  };
}

/** The gateway on `machine`, under a parent that does no more than launch it and pass calls on. */
export async function launchOn(machine: Machine, config: GatewayConfig) {
  const [execPath, ...execArgv] = [...machine.enter, process.execPath];
  const parent = fork(resolve("test/enrollment/gateway/parent.mjs"), { execPath, execArgv });
  const ended = once(parent, "close");
  const waiting = new Map<number, (reply: { result?: unknown; error?: string }) => void>();
  parent.on("message", (reply: { id: number }) => waiting.get(reply.id)!(reply));
  const call = <T>(method: string, argument?: unknown) =>
    new Promise<T>((resolve, reject) => {
      waiting.set(waiting.size, ({ result, error }) => (error ? reject(new Error(error)) : resolve(result as T)));
      parent.send({ id: waiting.size - 1, method, argument });
    });
  const kill = async () => void (await (parent.kill("SIGKILL"), ended));
  const info = await call<GatewayInfo & { pid: number }>("launch", config).catch(async (error) => {
    await kill();
    throw error;
  });
  const control: Pick<Control, "mint" | "revoke" | "close"> = {
    mint: (request) => call("mint", request),
    revoke: (node) => call("revoke", node),
    close: async () => void (parent.killed || (await call("close").then(kill))),
  };
  return { ...info, ...control, killParent: kill };
}
