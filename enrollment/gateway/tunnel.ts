/* The gateway's end of WireGuard. It is wireguard-go even where the kernel has its own: a process can die with us. */
import { execFile, spawn } from "node:child_process";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError, hasCode } from "../../core/errors";
import { createFileOnce } from "../../core/files";
import { listNodes } from "../state/read";
import { type NodeRecord, isLive } from "../state/records";
import { Refusal } from "./message";
import { rangeOf } from "./range";

const PEERS_PER_COMMAND = 500;
const START_MS = 30_000;
/** For the link of a gateway that was killed a moment ago. */
const LEFTOVER_MS = 3_000;
const NEEDS =
  "The gateway's tunnel needs root and, on Debian, `apt-get install wireguard-go wireguard-tools iproute2`.";

export interface Tunnel {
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
  throw new Refusal("the tunnel has no address left");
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
  // It outlasts the window, so that a pending node can confirm in the next.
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
    const sync = peerKeeper(link, folder, prefix);
    await sync();
    return { prefix, publicKey: (await run("wg", "show", link, "public-key")).trim(), sync, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Where a request comes from proves its peer only if no other address or route of this machine is in the range. */
async function requireUnused(prefix: string): Promise<void> {
  for (const deadline = performance.now() + LEFTOVER_MS; ; await sleep(50)) {
    const [route] = (await run("ip", "-4", "route", "show", "table", "all", "root", rangeOf(prefix))).split("\n");
    if (!route) return;
    if (performance.now() < deadline) continue;
    throw InputError.at(
      "--tunnel-range",
      `this machine already uses ${rangeOf(prefix)} (${route.trim()}). Give a /16 that it does not.`,
    );
  }
}

/** Answers with the way to stop it. */
async function startLink(link: string, onLoss: TunnelOptions["onLoss"]): Promise<() => Promise<void>> {
  const child = spawn("setpriv", ["--pdeathsig", "TERM", "wireguard-go", "--foreground", link], {
    env: { ...process.env, LOG_LEVEL: "error", WG_PROCESS_FOREGROUND: "1" },
    stdio: ["ignore", "pipe", "pipe"],
  });
  let said = "";
  let phase: "starting" | "running" | "over" = "starting";
  const hear = (chunk: unknown): void => void (said = `${said}${String(chunk)}`.slice(-500));
  for (const stream of [child.stdout, child.stderr]) stream.on("data", hear);
  const ended = new Promise<void>((resolve) => child.on("error", hear).on("close", () => resolve())).then(() => {
    if (phase === "running") onLoss(new Error(`wireguard-go has ended. ${said}`));
    phase = "over";
  });
  const stop = (): Promise<void> => {
    phase = "over";
    child.kill();
    return ended;
  };
  for (const deadline = performance.now() + START_MS; !existsSync(`/var/run/wireguard/${link}.sock`); await sleep(20)) {
    if (phase === "starting" && performance.now() < deadline) continue;
    await stop();
    throw InputError.at("tunnel", `wireguard-go did not start (${said.trim()}). ${NEEDS}`);
  }
  phase = "running";
  return stop;
}

/** Calls take turns, and one that finds its work done by an earlier one runs nothing. */
function peerKeeper(link: string, folder: string, prefix: string): () => Promise<void> {
  let applied = new Map<string, string>();
  let last: Promise<unknown> = Promise.resolve();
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
  return () => {
    const turn = last.then(apply);
    last = turn.catch(() => undefined);
    return turn;
  };
}

function run(file: string, ...args: string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(file, args, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (hasCode(error, "ENOENT")) return reject(InputError.at(file, `is not on the path. ${NEEDS}`));
      reject(new Error(`\`${file} ${args.slice(0, 3).join(" ")}\` failed: ${stderr.trim()}`));
    });
  });
}
