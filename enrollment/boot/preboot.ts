/** Builds an organisation's preboot. It holds no secret: only the CA's certificate and where the guards are. */
import { copyFileSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sha256Hex } from "../../core/digest";
import { InputError, messageOf } from "../../core/errors";
import { agentScript } from "../agent/script";
import { formatEndpoint } from "../endpoint";
import { parseGuardAddress } from "../guard/address";
import { unpackDebian, type Unpacking } from "./debian";
import { Initrd } from "./initrd";
import { findTool } from "./tools";
import { assembleUki } from "./uki";

export interface PrebootOptions extends Unpacking {
  out: string;
  /** PEM. */
  caCertificate: string;
  /** Each `NODE@HOST[:PORT]`. */
  guards: readonly string[];
  /** As the kernel's `console=` takes it. @default "tty0" */
  console?: string;
  /** Kernel modules, beyond those for common network cards and disks. */
  drivers?: readonly string[];
  /** Lets it partition a disk that begins and ends with zeros, if no partition is labelled HIVEFORGE. */
  claimBlankDisk?: boolean;
}

export const PREBOOT_PACKAGES = [
  ...["linux-image-amd64", "systemd-boot-efi", "busybox", "curl", "openssl", "wireguard-tools"],
  ...["efibootmgr", "fdisk", "dosfstools", "opensc", "pcscd", "libccid"],
];

const COMMON_DRIVERS = [
  ...["virtio_pci", "virtio_net", "virtio_blk", "virtio_scsi", "vmxnet3", "hv_netvsc", "hv_storvsc"],
  ...["e1000", "e1000e", "igb", "igc", "ixgbe", "i40e", "tg3", "bnxt_en", "r8169", "realtek"],
  ...["ahci", "nvme", "sd_mod", "megaraid_sas", "mpt3sas", "xhci_pci", "ehci_pci", "usbhid", "hid_generic"],
];
const BASIC_DRIVERS = ["vfat", "nls_cp437", "nls_ascii", "efivarfs", "dmi_sysfs", "crc32c_generic"];

const CARD_DRIVER = "/usr/lib/pcsc/drivers/ifd-ccid.bundle/Contents";

/** Writes the unsigned UKI to `out`. The same options and packages give the same digest. */
export async function buildPreboot(options: PrebootOptions): Promise<{ path: string; digest: string; size: number }> {
  const { out, caCertificate, console = "tty0", drivers = [], claimBlankDisk } = options;
  const guards = options.guards.map((text) => parseGuardAddress(text, "--guard"));
  if (guards.length === 0) throw InputError.at("--guard", "is needed: name at least one member's guard.");
  if (!/^[a-z]+[A-Z]*\d+(,\w+)?$/.test(console)) throw InputError.at("--console", "must be like tty0 or ttyS0,115200.");

  for (const tool of ["apt-get", "depmod", "objcopy", "cpio"] as const) findTool(tool, options.env);
  const tree = await unpackDebian(PREBOOT_PACKAGES, options);
  const work = mkdtempSync(join(tmpdir(), "hiveforge-preboot-"));
  try {
    const initrd = await basicSystem(tree, work, [...COMMON_DRIVERS, ...drivers]);
    await initrd.addPrograms(["efibootmgr", "sfdisk", "mkfs.fat", "pkcs11-tool", "pcscd"]);
    await initrd.addLinked("/usr/lib/x86_64-linux-gnu/opensc-pkcs11.so", "/lib/opensc-pkcs11.so");
    await initrd.addLinked("/usr/lib/x86_64-linux-gnu/libpcsclite.so.1");
    await initrd.addLinked(`${CARD_DRIVER}/Linux/libccid.so`);
    initrd.copy(`${CARD_DRIVER}/Info.plist`);
    initrd.write("/init", script("init.sh"), 0o755);
    initrd.write("/bin/hiveforge-agent", agentScript(), 0o755);
    initrd.write("/etc/hiveforge/ca.crt", caCertificate);
    initrd.write("/etc/hiveforge/guards", guards.map((guard) => `${guard.node}@${formatEndpoint(guard)}\n`).join(""));
    if (claimBlankDisk) initrd.write("/etc/hiveforge/claim-blank-disk", "");

    const commandLine = `console=${console} quiet panic=30`;
    const uki = await assembleUki({ tree, initrd, commandLine, title: "hiveforge preboot" });
    deliver(uki, out);
    const bytes = readFileSync(uki);
    return { path: out, digest: sha256Hex(bytes), size: bytes.length };
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}

/** A shell, what the agent runs, drivers, and the functions of /lib/machine.sh. It lacks only /init. */
export async function basicSystem(tree: string, work: string, drivers: readonly string[]): Promise<Initrd> {
  const initrd = new Initrd(tree, work);
  await initrd.addDrivers([...BASIC_DRIVERS, ...drivers]);
  await initrd.addPrograms(["busybox", "curl", "openssl", "wg"]);
  // glibc loads it when a thread ends, without being linked to it.
  await initrd.addLinked("/lib/x86_64-linux-gnu/libgcc_s.so.1");
  initrd.copy("/etc/ssl/openssl.cnf", "/usr/lib/ssl/openssl.cnf");
  initrd.link("/bin/sh", "busybox");
  initrd.link("/sbin/modprobe", "../bin/busybox");
  initrd.write("/lib/machine.sh", script("machine.sh"));
  initrd.write("/lib/dhcp-lease.sh", script("dhcp-lease.sh"), 0o755);
  return initrd;
}

function script(name: string): string {
  return readFileSync(join(__dirname, "shell", name), "utf8");
}

function deliver(uki: string, out: string): void {
  const draft = `${out}.${process.pid}.tmp`;
  try {
    copyFileSync(uki, draft);
    renameSync(draft, out);
  } catch (error) {
    rmSync(draft, { force: true });
    throw InputError.at(
      "--out",
      `${out} cannot be written (${messageOf(error)}). Name a file in a folder that exists.`,
    );
  }
}
