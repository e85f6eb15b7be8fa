import { readlinkSync, writeFileSync } from "node:fs";
import { capture, run, type Child, start } from "../../core/process";
import type { Namespace } from "../types";
import { AUTHORITATIVE, CA_RESOLVER, GUEST_RANGE, GUEST_RANGE_V6, HUB, ipv6Of, RESOLVER } from "./addresses";

// No namespace is given a name or a mount: each lasts as long as its processes, so a crash cannot leak one.

export function namespaceOf(pid: number): Namespace {
  return { pid, name: readlinkSync(pathOf({ pid })) };
}

export function pathOf({ pid }: Pick<Namespace, "pid">): string {
  return `/proc/${pid}/ns/net`;
}

/** Makes a network namespace, and a process that keeps it until its standard input closes, as it does if we die. */
export function holdNamespace(): Promise<Child["process"]> {
  const holder = start(["unshare", "--net", "sh", "-c", "echo; read -r line"]);
  return new Promise((resolve, reject) => {
    holder.process.stdout?.once("data", () => resolve(holder.process));
    let stderr = "";
    holder.process.stderr?.on("data", (text) => (stderr += text));
    holder.ended.then(() => reject(new Error(`\`unshare --net\` failed: ${stderr.trim()}`)), reject);
  });
}

/** Turns this process's own, still empty, namespace into the router between all the others. */
export async function setUpHub(): Promise<void> {
  if ((await run(["ip", "-oneline", "address"])).trim()) throw new Error("The hub needs a new network namespace.");
  const settings = {
    "ipv4/ip_forward": 1,
    "ipv4/conf/all/rp_filter": 1,
    "ipv6/conf/all/forwarding": 1,
    "ipv6/conf/default/accept_dad": 0,
  };
  for (const [key, value] of Object.entries(settings)) {
    writeFileSync(`/proc/sys/net/${key}`, String(value));
  }
  await ip([
    "link set lo up",
    ...[HUB, ipv6Of(HUB), RESOLVER, CA_RESOLVER, AUTHORITATIVE].map((address) => `address add ${address} dev lo`),
    // The firewall drops what takes these routes, so that a dead server is silent and not "unreachable".
    `route add ${GUEST_RANGE} dev lo src ${HUB}`,
    `route add ${GUEST_RANGE_V6} dev lo`,
  ]);
}

export interface Link {
  namespace: Namespace;
  unplug(): Promise<void>;
}

const GATEWAY_V6 = "fe80::1";

let linksMade = 0;

/** A new namespace with an address of each family and a cable to the hub. */
export async function plugIn(address: string): Promise<Link> {
  const holder = await holdNamespace();
  const namespace = namespaceOf(Number(holder.pid));
  const device = `link${++linksMade}`;
  const unplug = async (): Promise<void> => {
    await capture(["ip", "link", "delete", device]);
    holder.stdin?.end();
  };
  try {
    await ip([
      `link add ${device} type veth peer name eth0 netns ${namespace.pid}`,
      `address add ${HUB} peer ${address} dev ${device}`,
      `address add ${GATEWAY_V6}/64 dev ${device} nodad`,
      `link set ${device} up`,
      `route add ${ipv6Of(address)} dev ${device}`,
    ]);
    await ip(
      [
        "link set lo up",
        `address add ${address}/32 dev eth0`,
        `address add ${ipv6Of(address)}/128 dev eth0 nodad`,
        "link set eth0 up",
        `route add default via ${GATEWAY_V6} dev eth0`,
        `route add default via ${HUB} dev eth0 onlink`,
      ],
      namespace,
    );
  } catch (error) {
    await unplug();
    throw error;
  }
  return { namespace, unplug };
}

async function ip(commands: string[], inside?: Namespace): Promise<void> {
  const enter = inside ? ["nsenter", `--net=${pathOf(inside)}`] : [];
  await run([...enter, "ip", "-batch", "-"], { input: `${commands.join("\n")}\n` });
}
