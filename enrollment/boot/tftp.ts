/** Serves the catalogue to PXE clients through tftpd-hpa. */
import { readdirSync, readlinkSync } from "node:fs";
import { InputError } from "../../core/errors";
import { readIfPresent } from "../../core/files";
import type { Environment } from "../../core/home";
import { start } from "../../core/process";
import { poll } from "../../core/retry";
import { formatEndpoint, parseEndpoint } from "../endpoint";
import { SILENCE_MS } from "../gateway/contract";
import type { Catalogue } from "./catalogue";
import { openTftpRoot } from "./tftp-root";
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

export async function startTftp({ catalogue, folder, listen, env }: TftpOptions): Promise<TftpServer> {
  const address = formatEndpoint(parseEndpoint(listen, "--tftp", 69));
  if (process.getuid?.() !== 0) throw InputError.at("--tftp", "needs root, which tftpd gives up for each transfer.");
  const program = findTool("in.tftpd", env);

  const { root, remove } = await openTftpRoot(catalogue, folder);
  const argv = [program, "--foreground", "--secure", "--user", "nobody", "--address", address, root];
  // If this process is suspended, tftpd outlasts the gateway, whose end closes a window that resumes.
  const dieWithParent = { silenceSeconds: SILENCE_MS / 1000 + 2 };
  const tftpd = start(argv, { dieWithParent, stdio: "ignore", env: { PATH: toolPath(env) } });
  const stop = async (): Promise<void> => {
    tftpd.kill();
    await tftpd.ended.finally(remove);
  };

  await poll(() => !tftpd.isRunning || holdsUdpPort(Number(tftpd.process.pid)), { delayMs: 20 });
  if (tftpd.isRunning) return { stop };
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
    const bound = ["udp", "udp6"].flatMap((table) => readIfPresent(`/proc/net/${table}`) ?? []);
    return bound
      .flatMap((table) => table.split("\n"))
      .some((row) => own.includes(`socket:[${row.trim().split(/\s+/)[9]}]`));
  } catch {
    return false;
  }
}
