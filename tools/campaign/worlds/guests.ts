import { randomUUID } from "node:crypto";
import { waitFor, poll, retry } from "../../../core/retry";
import { quote } from "../../../host/quote";
import type { Fault, Lab } from "../../../lab";
import { listClouds } from "../clouds";
import { until } from "../moments";
import type { Tenant } from "../tenant";
import type { Activity, ServerFault } from "../types";
import type { Injected, Within, World } from "./world";

/** Longer than a phase needs to reach apt. The holder then ends, as an unattended upgrade does. */
const APT_LOCK_SECONDS = 15;
const BOOT_SECONDS = 180;

/** Locks as dpkg does. */
const HOLD_APT_LOCKS = `
import fcntl, time
files = [open(path, "w") for path in ("/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock", "/var/lib/apt/lists/lock")]
for file in files: fcntl.lockf(file, fcntl.LOCK_EX)
print("held", flush=True)
time.sleep(${APT_LOCK_SECONDS})`;

/** Kills the processes that hold a connection; between two phases it has to wait for one. The listener stays. */
const CUT_LOGINS = `until ss -Htnp state established | grep -oP '"sshd[a-z-]*",pid=\\K\\d+' | xargs kill -KILL; do
  ((SECONDS < 10)) || exit 1
done 2>/dev/null
echo cut`;

const RELEASES = "/var/lib/forge/releases";

/** Tests, in bash's builtins where they can be, since they run fifty times a second. */
const SIGNS: Record<Activity, string> = {
  "sshd-move": "[[ -e /etc/ssh/sshd_config.d/00-forge-move.conf ]]",
  // dpkg keeps a journal there while it changes packages.
  dpkg: "[[ -e /var/lib/dpkg/updates/0001 ]]",
  staged: `[[ ${RELEASES}/next/files/.env -nt $armed ]]`,
  installed: `[[ -e ${RELEASES}/trying && /opt/forge/app/.env -nt $armed ]]`,
  holding: `[[ -e ${RELEASES}/trying ]] && iptables -w -t nat -S FORGE-APP &>/dev/null`,
  replaced: `[[ -e ${RELEASES}/trying && ${RELEASES}/made.json -nt $armed ]]`,
};

function signOf({ phase, activity }: Within): string {
  if (activity) return SIGNS[activity];
  return `[[ /run/forge/transcript -nt $armed ]] && read -r name </run/forge/transcript && [[ $name == ${phase} ]]`;
}

/** The lab. Other tests may be using it, so every fault is narrowed to the tenant. */
export function guestWorld(lab: Lab): World {
  const guestsOf = async (tenant: Tenant): Promise<string[]> =>
    (await lab.guests())
      .filter(({ hostname, running }) => running && hostname.startsWith(tenant.prefix))
      .map(({ id }) => id);
  const guestOf = async (tenant: Tenant): Promise<string | undefined> => (await guestsOf(tenant))[0];
  const liveGuest = (tenant: Tenant): Promise<string> => waitFor("the guest", BOOT_SECONDS, () => guestOf(tenant));
  const bash = async (guest: string, script: string): Promise<string> => {
    const { code, stdout, stderr } = await lab.guestExec(guest, ["bash", "-s"], { input: script });
    if (code !== 0) throw new Error(`A script on ${guest} ended with code ${code}: ${stdout}${stderr}`);
    return stdout.trim();
  };

  const narrowed = async (tenant: Tenant, fault: Fault): Promise<Fault> => {
    if (fault.service === "dns") return { ...fault, path: tenant.baseDomain };
    if (fault.method !== "DELETE") return { ...fault, body: tenant.slug };
    const [instance] = (await listClouds(tenant)).instances;
    return { ...fault, path: `${fault.path}${instance?.id}$` };
  };

  const serverFaults: Record<ServerFault, (guest: string, tenant: Tenant) => Promise<Injected>> = {
    async "cut-ssh"(guest) {
      const said = await bash(guest, CUT_LOGINS).catch(() => "");
      return { remove: async () => said === "cut" };
    },
    async "apt-lock"(guest, tenant) {
      const holding = bash(guest, `python3 -c ${quote(HOLD_APT_LOCKS)}`).catch(() => "");
      return { remove: async () => (await holding) === "held" && tenant.lastRunSaid(/release apt's lock/) };
    },
    async "full-server-disk"(guest, tenant) {
      await lab.fillDisk(guest, true);
      return {
        async remove() {
          if (await guestOf(tenant)) await lab.fillDisk(guest, false);
          return tenant.lastRun?.code !== 0;
        },
      };
    },
    async reboot(guest, tenant) {
      const bootId = "cat /proc/sys/kernel/random/boot_id";
      // Forced, as a crash is: no process is given time to finish.
      const { stdout } = await lab.guestExec(guest, ["sh", "-c", `${bootId}; exec systemctl reboot -ff`]);
      return {
        async remove() {
          const isBack = async (): Promise<boolean> =>
            !(await lab.guests()).some(({ id }) => id === guest) ||
            (await bash(guest, bootId).catch(() => stdout.trim())) !== stdout.trim();
          await waitFor(`${tenant.slug} to boot`, BOOT_SECONDS, isBack);
          return stdout !== "";
        },
      };
    },
  };

  return {
    env: lab.env,
    sshPort: 22,
    async addFault(tenant, fault) {
      const id = await lab.addFault(await narrowed(tenant, fault));
      return {
        async remove() {
          await lab.clearFault(id);
          return (await lab.faultHits(id)) > 0;
        },
      };
    },
    async atRequest(tenant, request, trigger, over) {
      const id = await lab.addFault(await narrowed(tenant, { ...request, effect: "stall", seconds: 0, times: 1 }));
      until(async () => (await lab.faultHits(id)) > 0, over)
        .then(trigger, () => lab.clearFault(id))
        .catch(() => undefined);
    },
    async within(tenant, moment, over) {
      const guest = await poll(() => guestOf(tenant), { delayMs: 200, signal: over });
      over.throwIfAborted();
      const armed = `/dev/shm/${randomUUID()}`;
      const disarm = (): void => void bash(guest, `rm -f ${armed}`).catch(() => undefined);
      over.addEventListener("abort", disarm);
      // A guest that has only just begun to boot still mounts over its folders.
      const watch = `armed=${armed}; : >$armed; exec 3<> <(:)
        until ${signOf(moment)}; do [[ -e $armed ]] || exit 1; read -rt 0.02 -u 3 || :; done`;
      await retry(() => bash(guest, watch), { delayMs: 200, signal: over });
      over.throwIfAborted();
    },
    injectOnServer: async (tenant, fault) => serverFaults[fault](await liveGuest(tenant), tenant),
    console: async (tenant, script) => bash(await liveGuest(tenant), script),
    consoles: async (tenant, script) => Promise.all((await guestsOf(tenant)).map((guest) => bash(guest, script))),
    close: async () => undefined,
  };
}
