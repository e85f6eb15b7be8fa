/* The gateway's end of WireGuard. It is wireguard-go even where the kernel has its own, so that the link ends with the gateway. */
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InputError, hasCode, messageOf } from "../../core/errors";
import { createFileOnce } from "../../core/files";
import { serialQueue } from "../../core/lock";
import { capture, start } from "../../core/process";
import { poll } from "../../core/retry";
import { listNodes } from "../state/read";
import { type NodeRecord, isLive } from "../state/records";
import { RequestRefusedError } from "./message";
import { rangeOf } from "./range";

const PEERS_PER_COMMAND = 500;
const START_MS = 30_000;
/** How long to wait for the link of a gateway that was just killed to go away. */
const LEFTOVER_MS = 3_000;
const NEEDS =
  "The gateway's tunnel needs root and, on Debian, `apt-get install wireguard-go wireguard-tools iproute2`.";

export interface Tunnel {
  /** The first two numbers of its IPv4 /16. */
  prefix: string;
  /** What a node needs to know to bring its end up. */
  directions: Record<string, string>;
  /** Makes the peers those of the nodes that are pending or confirmed now. */
  sync(): Promise<void>;
  stop(): Promise<void>;
}

export interface TunnelOptions {
  folder: string;
  prefix: string;
  port: number;
  /** Called if the tunnel ends before it is stopped. */
  onLoss(error: Error): void;
}

export const gatewayAddress = (prefix: string): string => `${prefix}.0.1`;

export function freeAddress(prefix: string, holders: readonly NodeRecord[]): string {
  const taken = new Set(holders.map((node) => node.tunnelAddress));
  for (let host = 2; host < 0xffff; host++) {
    const address = `${prefix}.${host >> 8}.${host & 0xff}`;
    if (!taken.has(address)) return address;
  }
  throw new RequestRefusedError("the tunnel has no address left");
}

/** In WireGuard's own form: the 32 bytes that end each DER encoding, in base64. */
export function wireguardKeyPair(): { publicKey: string; privateKey: string } {
  const { publicKey, privateKey } = generateKeyPairSync("x25519", {
    publicKeyEncoding: { type: "spki", format: "der" },
    privateKeyEncoding: { type: "pkcs8", format: "der" },
  });
  return {
    publicKey: publicKey.subarray(-32).toString("base64"),
    privateKey: privateKey.subarray(-32).toString("base64"),
  };
}

export async function startTunnel(options: TunnelOptions): Promise<Omit<Tunnel, "directions"> & { publicKey: string }> {
  const { folder, prefix, port, onLoss } = options;
  await requireUnused(prefix);
  // The key outlasts the window, so that a pending node can confirm in the next.
  const keyFile = join(folder, "wireguard.key");
  createFileOnce(keyFile, `${wireguardKeyPair().privateKey}\n`);

  const link = `hfgw${randomBytes(4).toString("hex")}`;
  const stop = await startLink(link, onLoss);
  try {
    await run("ip", "address", "add", `${gatewayAddress(prefix)}/16`, "dev", link);
    // On a machine that routes, peers would otherwise reach the networks behind it.
    const forwarding = `/proc/sys/net/ipv4/conf/${link}/forwarding`;
    if (readFileSync(forwarding, "utf8").trim() !== "0") writeFileSync(forwarding, "0");
    // Only a link that is up says that its port is taken.
    await run("ip", "link", "set", link, "up");
    await run("wg", "set", link, "private-key", keyFile);
    await run("wg", "set", link, "listen-port", String(port)).catch((error: Error) => {
      throw InputError.at("tunnel", `UDP port ${port} cannot be used. Free it or choose another. ${error.message}`);
    });
    const sync = peerSynchroniser(link, folder, prefix);
    await sync();
    return { prefix, publicKey: (await run("wg", "show", link, "public-key")).trim(), sync, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Where a request comes from proves its peer only if no other address or route of this machine is in the range. */
async function requireUnused(prefix: string): Promise<void> {
  let route: string | undefined;
  const isUnused = async (): Promise<boolean> => {
    [route] = (await run("ip", "-4", "route", "show", "table", "all", "root", rangeOf(prefix))).split("\n");
    return !route;
  };
  if (await poll(isUnused, { delayMs: 50, timeoutMs: LEFTOVER_MS })) return;
  const problem = `this machine already uses ${rangeOf(prefix)} (${route?.trim()}). Give a /16 that it does not.`;
  throw InputError.at("--tunnel-range", problem);
}

/** Starts wireguard-go, and returns the function that stops it. */
async function startLink(link: string, onLoss: TunnelOptions["onLoss"]): Promise<() => Promise<void>> {
  const wireguard = start(["wireguard-go", "--foreground", link], {
    env: { ...process.env, LOG_LEVEL: "error", WG_PROCESS_FOREGROUND: "1" },
    dieWithParent: { signal: "TERM" },
  });
  const ended = wireguard.output().then(({ stdout, stderr }) => (stdout + stderr).slice(-500).trim(), messageOf);
  const hasSettled = (): boolean => !wireguard.isRunning || existsSync(`/var/run/wireguard/${link}.sock`);
  if (!(await poll(hasSettled, { delayMs: 20, timeoutMs: START_MS })) || !wireguard.isRunning) {
    await wireguard.stop();
    throw InputError.at("tunnel", `wireguard-go did not start (${await ended}). ${NEEDS}`);
  }
  void ended.then((output) => wireguard.process.killed || onLoss(new Error(`wireguard-go has ended. ${output}`)));
  return () => wireguard.stop();
}

/** Returns a function that brings the link's peers in line with the nodes. It runs `wg` only for differences. */
function peerSynchroniser(link: string, folder: string, prefix: string): () => Promise<void> {
  let applied = new Map<string, string>();
  const inTurn = serialQueue();
  const apply = async (): Promise<void> => {
    // An address from an earlier window's range may be a real neighbour's by now, and a peer must not pass for one.
    const live = listNodes(folder).filter((node) => isLive(node) && node.tunnelAddress.startsWith(`${prefix}.`));
    const wanted = new Map(live.map((node) => [node.wireguardKey, `${node.tunnelAddress}/32`]));
    const gone = [...applied.keys()].filter((key) => !wanted.has(key));
    const fresh = [...wanted].filter(([key, address]) => applied.get(key) !== address);
    const edits = [
      ...gone.map((key) => ["peer", key, "remove"]),
      ...fresh.map(([key, address]) => ["peer", key, "allowed-ips", address]),
    ];
    // Should a command fail half way, these may exist, and the next call sets or removes them.
    for (const key of [...gone, ...fresh.map(([key]) => key)]) applied.set(key, "unknown");
    while (edits.length > 0) await run("wg", "set", link, ...edits.splice(0, PEERS_PER_COMMAND).flat());
    applied = wanted;
  };
  return () => inTurn(apply);
}

async function run(file: string, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await capture([file, ...args]).catch((error: unknown) => {
    throw hasCode(error, "ENOENT") ? InputError.at(file, `is not on the path. ${NEEDS}`) : error;
  });
  if (code !== 0) throw new Error(`\`${file} ${args.slice(0, 3).join(" ")}\` failed: ${stderr.trim()}`);
  return stdout;
}
