import { closeSync, openSync, readFileSync } from "node:fs";
import { type ProcessResult, type Child, start } from "../../core/process";
import { waitFor } from "../../core/retry";
import { pathOf, plugIn } from "../network/namespaces";
import { cgroupMount, unlessGone, type Cgroup } from "../system/cgroup";
import { SYSTEM_PATH } from "../system/path";
import type { Disk } from "./disk";

/** How systemd-nspawn ends when its guest asks to reboot. */
const REBOOT_CODE = 133;
const SHUTDOWN_MS = 60_000;

// The guest sees cgroup version 2 alone, as a real server does, and nspawn's own state stays off the host.
const PREPARE = 'mount -n --bind "$0" /sys/fs/cgroup && mount -n -t tmpfs lab /run/systemd && exec "$@"';

export interface Hardware {
  name: string;
  address: string;
  disk: Disk;
  cgroup: Cgroup;
  /** The file that its console is written to. */
  log: string;
}

/** A guest from power-on to power-off, in a network namespace of its own, so that nothing outlives a reboot. */
export class Boot {
  private constructor(
    private readonly nspawn: Child,
    private readonly cgroup: Cgroup,
    /** Settles once nothing of this boot is left. */
    readonly ended: Promise<"reboot" | "halt">,
  ) {}

  static async begin({ name, address, disk, cgroup, log }: Hardware): Promise<Boot> {
    const link = await plugIn(address);
    const nspawn = [
      ...["systemd-nspawn", "--boot", `--directory=${disk.root}`, `--machine=${name}`, "--console=read-only"],
      // The host needs neither systemd nor D-Bus, and none of its settings reach the guest.
      ...["--register=no", "--keep-unit", "--settings=no", "--link-journal=no", "--resolv-conf=off", "--timezone=off"],
      ...[`--network-namespace-path=${pathOf(link.namespace)}`, "--capability=CAP_NET_ADMIN"],
      // For Docker.
      ...["--system-call-filter=@keyring bpf", `--bind=${disk.docker.replaceAll("\\", "\\\\")}:/var/lib/docker`],
    ];
    const argv = cgroup.create().wrap(["unshare", "--mount", "sh", "-c", PREPARE, String(cgroupMount()), ...nspawn]);
    const output = openSync(log, "a");
    const child = start(argv, {
      stdio: ["ignore", output, output],
      // Of the kernel's settings, the guest may change those of its own network and no others.
      env: { PATH: SYSTEM_PATH, SYSTEMD_NSPAWN_API_VFS_WRITABLE: "network" },
    });
    closeSync(output);
    const ended = child.ended.then(async ({ code }) => {
      await Promise.all([cgroup.destroy(), link.unplug()]);
      return code === REBOOT_CODE ? "reboot" : "halt";
    });
    const boot = new Boot(child, cgroup, ended);
    await boot.initPid().catch(async () => {
      await boot.cutPower();
      throw new Error(`The guest did not boot:\n${readFileSync(log, "utf8").slice(-2000)}`);
    });
    return boot;
  }

  async exec(argv: string[], input?: string): Promise<ProcessResult> {
    const namespaces = ["--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup", "--root", "--wd"];
    const enter = ["nsenter", `--target=${await this.initPid()}`, ...namespaces, "--", ...argv];
    const env = { PATH: SYSTEM_PATH, HOME: "/root", LANG: "C.UTF-8" };
    const nsenter = start(this.initScope().wrap(enter), { env });
    // A guest that shuts down stops its processes. nsenter then stops itself too, and the guest would wait for it for good.
    const resuming = setInterval(() => nsenter.process.kill("SIGCONT"), 1000).unref();
    return nsenter.output({ input }).finally(() => clearInterval(resuming));
  }

  async shutDown(): Promise<void> {
    await this.nspawn.stop("SIGTERM", SHUTDOWN_MS);
    await this.ended;
  }

  async cutPower(): Promise<void> {
    this.nspawn.kill();
    await this.ended;
  }

  private initScope(): Cgroup {
    return this.cgroup.child("payload/init.scope");
  }

  private initPid(): Promise<number> {
    const isInit = (pid: number): boolean =>
      /^NSpid:.*\d\t1$/m.test(unlessGone(() => readFileSync(`/proc/${pid}/status`, "utf8")) ?? "");
    return waitFor("the guest's systemd", 60, () => {
      if (!this.nspawn.isRunning) throw new Error("The guest is not running.");
      return this.initScope().pids().find(isInit);
    });
  }
}
