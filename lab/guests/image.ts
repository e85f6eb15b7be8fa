import { existsSync } from "node:fs";
import { join } from "node:path";
import { run } from "../../core/process";
import type { Suite } from "../clouds/world";
import { aptSources } from "../mirrors/apt";
import { bootstrap } from "../mirrors/bootstrap";
import { RESOLV_CONF } from "../network/enter";
import { fingerprint } from "../paths";
import { writeFiles } from "../system/files";
import { cachedFolder } from "../system/folders";
import { SYSTEM_PATH } from "../system/path";
import type { Say } from "../types";

export const RELEASES: Record<Suite, string> = { bookworm: "Debian 12", trixie: "Debian 13" };

const PACKAGES = [
  ...["systemd", "systemd-sysv", "dbus", "libpam-systemd", "cloud-init", "openssh-server"],
  ...["sudo", "iproute2", "procps", "ca-certificates"],
  // wg-quick falls back on it where the host's kernel has no WireGuard.
  "wireguard-go",
];

const OPTIONS = [
  "--variant=minbase",
  `--include=${PACKAGES.join(",")}`,
  "--dpkgopt=force-unsafe-io",
  "--dpkgopt=path-exclude=/usr/share/locale/*/LC_MESSAGES/*",
  '--aptopt=Acquire::Languages "none"',
  '--aptopt=Acquire::PDiffs "false"',
];

const FILES = {
  "etc/machine-id": "",
  "etc/resolv.conf": RESOLV_CONF,
  "etc/cloud/cloud.cfg.d/99-lab.cfg": JSON.stringify({
    // Any other source would go looking for a metadata service.
    datasource_list: ["NoCloud"],
    network: { config: "disabled" },
    apt: { preserve_sources_list: true },
    locale: "C.UTF-8",
    users: [],
    disable_root: false,
    ssh_genkeytypes: ["ed25519", "ecdsa", "rsa"],
  }),
  // The script that picks the source reads only this plain form.
  "etc/cloud/ds-identify.cfg": "datasource: NoCloud\n",
};

const FINISH = `
rm -f /etc/ssh/ssh_host_* /etc/hostname /var/lib/dbus/machine-id
sed -i -E 's/^#?(PermitRootLogin|PasswordAuthentication) .*/\\1 yes/' /etc/ssh/sshd_config
systemctl mask apt-daily.timer apt-daily-upgrade.timer
# With the lists in place, a guest's own update has little to do.
apt-get update --error-on=any
`;

/** The root file system that all guests of a release start from: a cloud's stock image, with no host keys. */
export function guestImage(suite: Suite, cache: string, say: Say): Promise<string> {
  const path = join(cache, `${suite}-${fingerprint([OPTIONS, FILES, FINISH, aptSources(suite)])}`);
  if (!existsSync(path)) say(`Building the ${RELEASES[suite]} image, which takes about a minute, once`);
  return cachedFolder(path, async (root) => {
    await bootstrap(root, suite, OPTIONS);
    writeFiles(root, FILES);
    await runOnDisk(root, FINISH);
  });
}

/** Runs a script in a system that is not booted, and gives its output. */
export function runOnDisk(root: string, script: string, input?: string): Promise<string> {
  const enter = 'mount -n -t proc proc "$0/proc" && exec chroot "$0" sh -ec "$1"';
  return run(["unshare", "--mount", "--pid", "--fork", "sh", "-c", enter, root, script], {
    input,
    env: { PATH: SYSTEM_PATH, HOME: "/root", DEBIAN_FRONTEND: "noninteractive" },
  });
}
