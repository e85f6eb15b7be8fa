/* A network namespace that reaches nothing else, with an admin's machine, DHCP and one QEMU guest in it. */
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { cacheOf } from "../../../core/home";
import { capture, run } from "../../../core/process";
import { waitFor } from "../../../core/retry";
import { unpackDebian } from "../../../enrollment/boot/debian";
import { basicSystem, PREBOOT_PACKAGES } from "../../../enrollment/boot/preboot";
import { assembleUki } from "../../../enrollment/boot/uki";
import { loadOrganisation } from "../../../enrollment/organisation/file";
import { holdNamespace } from "../../../lab/network/namespaces";
import { installPackages } from "../../../lab/system/packages";
import { startSerf } from "../../support/serf";
import { PIN, SoftToken } from "../../support/softhsm";
import { TUNNEL_PACKAGES } from "../gateway/network";
import { AGENT } from "../gateway/support";
import { Workstation, DIST, succeeded } from "../window-support";
import { installBootTools, scratch, signerOf } from "./support";

const HOST = "198.18.0.1";
const PACKAGES = ["qemu-system-x86", "ovmf", "dnsmasq-base", "binutils", "cpio", "kmod", ...TUNNEL_PACKAGES];

/** The key that Debian ships, with its passphrase, for testing with OVMF's "snakeoil" variables. */
async function firmwareKey() {
  const [key, shipped] = [join(scratch(), "key.pem"), "/usr/share/ovmf/PkKek-1-snakeoil"];
  await run(["openssl", "pkey", "-in", `${shipped}.key`, "-passin", "pass:snakeoil", "-out", key]);
  return signerOf(key, `${shipped}.pem`);
}

export async function buildGeneration(name: string): Promise<string> {
  const tree = await unpackDebian(PREBOOT_PACKAGES, { cache: join(cacheOf(process.env), "preboot"), env: process.env });
  const initrd = await basicSystem(tree, scratch(), ["wireguard", "virtio_pci", "virtio_net", "virtio_blk"]);
  initrd.write("/init", readFileSync(join(__dirname, "generation.sh")), 0o755);
  initrd.write("/etc/generation", name);
  return assembleUki({ tree, initrd, commandLine: "console=ttyS0 quiet", title: name });
}

/** An organisation whose builds and whose admin's token the firmware trusts, with a guard on the admin's machine. */
export async function newRack(signing: "build" | "provisioner", bootFile = "preboot.efi") {
  await installPackages(PACKAGES, process.env, console.log);
  const PATH = await installBootTools();
  const holder = await holdNamespace();
  onTestFinished(() => void holder.stdin!.end());
  const enter = ["nsenter", `--net=/proc/${holder.pid}/ns/net`];
  const links = `link set lo up\ntuntap add tap0 mode tap\naddress add ${HOST}/24 dev tap0\nlink set tap0 up\n`;
  await run([...enter, "ip", "-batch", "-"], { input: links });

  function start(argv: string[], env = process.env) {
    const child: ChildProcess = spawn("setpriv", ["--pdeathsig", "KILL", ...enter, ...argv], { env });
    const ended = once(child, "close");
    const stop = async () => void (await (child.kill("SIGKILL"), ended));
    onTestFinished(stop);
    let printed = "";
    for (const stream of [child.stdout!, child.stderr!]) {
      stream.on("data", (text) => {
        printed += text;
        if (process.env.HIVEFORGE_TEST_CONSOLE) process.stderr.write(text);
      });
    }
    const prints = (text: string, seconds = 600) =>
      waitFor(`"${text}"`, seconds, () => {
        if (printed.includes(text)) return true;
        if (child.exitCode !== null || child.signalCode) throw new Error(`It ended without printing "${text}".`);
      }).catch((error: Error) => Promise.reject(new Error(`${error.message}\n${printed.slice(-4000)}`)));
    return { prints, stop, ended, printed: () => printed, type: (line: string) => child.stdin!.write(`${line}\n`) };
  }

  const dhcp = ["--no-daemon", "--conf-file=/dev/null", "--port=0", "--leasefile-ro", "--no-ping", "--interface=tap0"];
  start(["dnsmasq", ...dhcp, "--dhcp-range=198.18.0.10,198.18.0.99", `--dhcp-boot=${bootFile},,${HOST}`]);
  const serf = await startSerf("workstation", { wrapper: enter });
  onTestFinished(serf.stop);

  const key = await firmwareKey();
  const workstation = new Workstation({ ...serf.env, PATH, XDG_CACHE_HOME: join(cacheOf(process.env), "..") });
  onTestFinished(() => workstation.remove());
  await workstation.found(
    new SoftToken("alice", { issuer: key }),
    "--signing",
    signing,
    "--build-certificate",
    key.path,
  );
  const hiveforge = [process.execPath, join(DIST, "cli/main.js"), "enroll"];
  const enroll = async (...args: string[]) =>
    succeeded(await capture([...enter, ...hiveforge, ...args], { env: workstation.env, input: `${PIN}\n` }));
  const mint = async (node: string) => (await enroll("token", node)).trim();

  return {
    workstation,
    key,
    enroll,
    mint,
    nodes: async (): Promise<{ name: string; status: string }[]> => JSON.parse(await enroll("list", "--json")),
    open: () => enroll("open", "--advertise", `${HOST}:7443`, "--tftp", HOST, "--pin-stdin", "--background"),

    async buildPreboot(): Promise<{ path: string; digest: string }> {
      const flags = ["--guard", `workstation@${HOST}`, "--console", "ttyS0", "--claim-blank-disk", "--json"];
      return JSON.parse(
        succeeded(await workstation.admin("preboot", "--out", join(scratch(), "preboot.efi"), ...flags)),
      );
    },

    /** Enrolls the admin's own machine, which takes an open window, and runs its guard. */
    async startGuard() {
      const [identity, ca] = [scratch(), join(scratch(), "ca.crt")];
      writeFileSync(ca, loadOrganisation(workstation.env).caCertificate);
      const options = ["--gateway", `${HOST}:7443`, "--ca", ca, "--token-file", "-", "--dir", identity];
      await run([...enter, "sh", AGENT, "enroll", ...options], { input: await mint("workstation") });
      const guard = start([...hiveforge, "guard", "--identity", identity], workstation.env);
      await guard.prints("Guarding as workstation@");
      return guard;
    },

    /** A machine with Secure Boot on and a blank disk, which keeps its disk and its firmware's settings. */
    newMachine() {
      const folder = scratch();
      const [variables, disk] = [join(folder, "variables"), join(folder, "disk")];
      copyFileSync("/usr/share/OVMF/OVMF_VARS_4M.snakeoil.fd", variables);
      writeFileSync(disk, "");
      truncateSync(disk, 2 ** 31);
      const powerOn = ({ token = "" } = {}) => {
        writeFileSync(join(folder, "oem"), token ? `hiveforge.token=${token}` : "none");
        return start([
          ...["qemu-system-x86_64", "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio", "-m", "768"],
          ...["-machine", "q35,smm=on,accel=tcg", "-global", "driver=cfi.pflash01,property=secure,value=on"],
          ...["-drive", "if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.secboot.fd"],
          ...["-drive", `if=pflash,format=raw,file=${variables}`, "-drive", `if=virtio,format=raw,file=${disk}`],
          ...["-netdev", "tap,id=net,ifname=tap0,script=no,downscript=no"],
          ...["-device", "virtio-net-pci,netdev=net,romfile=", "-device", "virtio-rng-pci"],
          ...["-smbios", `type=11,path=${join(folder, "oem")}`],
        ]);
      };
      /** Follows a preboot into its generation. A restart is a new QEMU: after a warm reset, OVMF can hang. */
      const generationAfter = async (preboot: ReturnType<typeof powerOn>) => {
        await preboot.prints("Starting the generation");
        await preboot.ended;
        const generation = powerOn();
        await generation.prints(" is up, with ");
        await generation.ended;
        return generation.printed();
      };
      return { disk, powerOn, generationAfter };
    },
  };
}
