/** Serves the catalogue to PXE clients through tftpd-hpa. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../core/errors";
import { ifPresent } from "../../core/files";
import type { Environment } from "../../core/home";
import { formatEndpoint, parseEndpoint } from "../endpoint";
import { SILENCE_MS } from "../gateway/contract";
import type { Catalogue } from "./catalogue";
import { shelve } from "./shelf";
import { findTool, toolPath } from "./tools";

export interface TftpOptions {
  catalogue: Catalogue;
  /** A place of its own on the window's tmpfs. */
  folder: string;
  /** HOST or HOST:PORT. Firmware asks on port 69. */
  listen: string;
  env: Environment;
}

export interface TftpServer {
  /** Also ends the transfers that are under way. */
  stop(): Promise<void>;
}

const HEARTBEAT_MS = 1_000;

/**
 * tftpd forks for each transfer and changes user, so no signal on its parent's death would reach all of it. Here it
 * shares a process group with a shell that kills the group when its input closes, as it does however we end, or falls
 * silent, as it does if we are suspended. It waits longer than the gateway, whose end closes a window that resumes.
 */
const WATCHDOG = `exec 3<&0
{ trap '' HUP INT TERM; while [ -n "$(timeout --foreground ${SILENCE_MS / 1000 + 2} dd bs=512 count=1 <&3)" ]; do :; done; kill -KILL 0; } &
"$@" &
echo $!
wait $!
kill -KILL 0`;

export async function startTftp({ catalogue, folder, listen, env }: TftpOptions): Promise<TftpServer> {
  const address = formatEndpoint(parseEndpoint(listen, "--tftp", 69));
  if (process.getuid?.() !== 0) throw InputError.at("--tftp", "needs root, which tftpd gives up for each transfer.");
  const program = findTool("in.tftpd", env);

  const { root, unshelve } = await shelve(catalogue, folder);
  const argv = [program, "--foreground", "--secure", "--user", "nobody", "--address", address, root];
  const group = spawn("sh", ["-c", WATCHDOG, "tftp-watchdog", ...argv], {
    detached: true,
    stdio: ["pipe", "pipe", "ignore"],
    env: { PATH: toolPath(env) },
  });
  let running = true;
  const heartbeat = setInterval(() => group.stdin.write("."), HEARTBEAT_MS).unref();
  group.stdin.on("error", () => undefined);
  const ended = once(group, "close").finally(() => {
    running = false;
    clearInterval(heartbeat);
  });
  const stop = async (): Promise<void> => {
    group.stdin.destroy();
    await ended;
    await unshelve();
  };

  const [pid] = await Promise.race([once(group.stdout, "data"), ended]);
  while (running && !holdsUdpPort(Number(String(pid)))) await sleep(20);
  if (running) return { stop };
  await stop();
  throw InputError.at(
    "--tftp",
    `tftpd cannot listen on ${address}. Give an address of this machine, and stop any other TFTP server: ` +
      "`systemctl disable --now tftpd-hpa`.",
  );
}

/** tftpd says nothing when it is ready, and an answer on the port might be another server's. */
function holdsUdpPort(pid: number): boolean {
  try {
    const own = readdirSync(`/proc/${pid}/fd`).map((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`));
    const bound = ["udp", "udp6"].flatMap((table) => ifPresent(() => readFileSync(`/proc/net/${table}`, "utf8")) ?? []);
    return bound
      .flatMap((table) => table.split("\n"))
      .some((row) => own.includes(`socket:[${row.trim().split(/\s+/)[9]}]`));
  } catch {
    return false;
  }
}
