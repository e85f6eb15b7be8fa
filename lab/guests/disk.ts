import { chmodSync, existsSync, mkdirSync, readFileSync, rmdirSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { makeFolder } from "../../core/files";
import { capture, run } from "../../core/process";
import { waitFor } from "../../core/retry";
import type { MachineRequest } from "../clouds/world";
import { HUB, REGISTRY_HOSTS } from "../network/addresses";
import { writeFiles } from "../system/files";
import { runOnDisk } from "./image";

export interface GuestRequest extends MachineRequest {
  /** @default true */
  cloudInit?: boolean;
  setup?: string;
}

export const DOCKER_DATA = "var/lib/docker";

const SIZE = "6g";
const MAKE_HOST_KEYS =
  "[Service]\nExecStartPre=\nExecStartPre=/usr/bin/ssh-keygen -A\nExecStartPre=/usr/sbin/sshd -t\n";

/** A guest's changes to its image, held in memory. Only the daemon's mount namespace has these mounts. */
export class Disk {
  readonly root: string;
  /** Docker's overlays cannot sit on the root's. */
  readonly docker: string;
  private mounted = false;

  constructor(
    private readonly folder: string,
    /** The path of the CA that signed the lab's registries. */
    private readonly authority: string,
  ) {
    this.root = join(folder, "root");
    this.docker = join(folder, "docker");
  }

  async create(image: string, request: GuestRequest): Promise<void> {
    makeFolder(this.folder);
    await run(["mount", "-n", "-t", "tmpfs", "-o", `size=${SIZE},mode=755`, "lab", this.folder]);
    this.mounted = true;
    for (const name of ["image", "changes", "work", "root", "docker"]) mkdirSync(join(this.folder, name));
    // Relative names, because a comma in a path would split overlay's options.
    const layers = "lowerdir=image,upperdir=changes,workdir=work";
    await run(["mount", "-n", "--bind", image, "image"], { cwd: this.folder });
    await run(["mount", "-n", "-t", "overlay", "-o", layers, "lab", "root"], { cwd: this.folder });
    const dockerData = join(this.folder, "image", DOCKER_DATA);
    if (existsSync(dockerData)) await run(["cp", "-aT", dockerData, this.docker]);
    await this.personalize(request);
  }

  /** Makes the disk as small as what it holds, which costs no memory, or gives it its size back. */
  async fill(full: boolean): Promise<void> {
    // The kernel refuses a size below what is in use, and the guest goes on writing.
    await waitFor("the disk to take its new size", 30, async () => {
      const { blocks, bfree, bsize } = statfsSync(this.folder);
      const size = full ? (blocks - bfree) * bsize : SIZE;
      return (await capture(["mount", "-n", "-o", `remount,size=${size}`, this.folder])).code === 0;
    });
  }

  async remove(): Promise<void> {
    if (!this.mounted) return;
    await run(["umount", "-n", "--lazy", this.folder]);
    this.mounted = false;
    rmdirSync(this.folder);
  }

  private async personalize(request: GuestRequest): Promise<void> {
    const { id, hostname, userData, rootKeys, rootPassword, cloudInit = true, setup } = request;
    writeFiles(this.root, {
      "etc/hostname": `${hostname}\n`,
      "etc/hosts": `127.0.0.1 localhost\n::1 localhost\n127.0.1.1 ${hostname}\n${HUB} ${REGISTRY_HOSTS.join(" ")}\n`,
      // For Docker alone. The system's store and daemon.json stay as a cloud's image has them.
      "etc/lab-authority.pem": readFileSync(this.authority, "utf8"),
      "etc/systemd/system/docker.service.d/lab.conf": "[Service]\nEnvironment=SSL_CERT_FILE=/etc/lab-authority.pem\n",
    });
    writeFiles(this.root, { "root/.ssh/authorized_keys": rootKeys.map((key) => `${key.trim()}\n`).join("") }, 0o600);
    chmodSync(join(this.root, "root/.ssh"), 0o700);
    if (rootPassword) await runOnDisk(this.root, "chpasswd", `root:${rootPassword}\n`);

    if (cloudInit) {
      const seed = {
        "meta-data": JSON.stringify({ "instance-id": id, "local-hostname": hostname }),
        "user-data": userData ?? "",
      };
      writeFiles(join(this.root, "var/lib/cloud/seed/nocloud"), seed, 0o600);
    } else {
      await runOnDisk(this.root, "dpkg --purge cloud-init; rm -rf /etc/cloud");
      writeFiles(this.root, { "etc/systemd/system/ssh.service.d/host-keys.conf": MAKE_HOST_KEYS });
    }
    if (setup) await runOnDisk(this.root, setup);
  }
}
