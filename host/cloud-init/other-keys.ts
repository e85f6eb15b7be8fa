/** The cloud-config that is valid elsewhere and is not among an overlay's keys: what is passed over, and what to do instead. */
import { isDeepStrictEqual } from "node:util";
import type { CloudConfig } from "./merge";
import { baseTemplate } from "./templates";

/** Besides the base's own values, those that ask for what a server has anyway. */
const ALREADY_SO: CloudConfig = {
  apt_update: true,
  apt_upgrade: true,
  package_reboot_if_required: false,
  apt_reboot_if_required: false,
  manage_etc_hosts: true,
  preserve_hostname: false,
  ssh_deletekeys: true,
  chpasswd: { expire: false },
  version: "v1",
};

export function withoutWhatTheBaseDoes(overlay: CloudConfig): CloudConfig {
  const isDone = ([key, value]: [string, unknown]): boolean =>
    [baseTemplate(), ALREADY_SO].some((done) => Object.hasOwn(done, key) && isDeepStrictEqual(done[key], value));
  return Object.fromEntries(Object.entries(overlay).filter((entry) => !isDone(entry)));
}

export const NO_RESTART =
  "A server that restarts or stops during first boot fails its run. Remove this, and run `hiveforge reboot` once the tenant is up.";

const OWNED = "The base template owns this setting.";
const IN_RUNCMD = "Add its package to `packages`, and set it up with `write_files` and `runcmd`.";

/** Each text, with the keys that it is for. An item of a list is `[]`. */
const ADVICE: [message: string, paths: string][] = [
  [NO_RESTART, "power_state package_reboot_if_required apt_reboot_if_required"],
  [
    `${OWNED} Logins are by key alone, so remove it. Keys go in \`authorizedKey\`, or in a user's \`ssh_authorized_keys\`.`,
    "ssh_pwauth password chpasswd users[].passwd users[].hashed_passwd users[].plain_text_passwd",
  ],
  [`${OWNED} The default user is ops. Put its keys in \`authorizedKey\`.`, "ssh_authorized_keys allow_public_ssh_keys"],
  [`${OWNED} The default user is ops. Add other users under \`users\`.`, "user system_info users[].ssh_redirect_user"],
  [
    `${OWNED} A server is named after the tenant's slug and its own label, so set those.`,
    "hostname fqdn prefer_fqdn_over_hostname preserve_hostname create_hostname_file",
  ],
  [
    `${OWNED} First boot always upgrades the packages, so remove it.`,
    "package_update package_upgrade apt_update apt_upgrade",
  ],
  [
    `${OWNED} Remove it.`,
    `disable_root disable_root_opts ssh_keys ssh_deletekeys ssh_genkeytypes manage_etc_hosts merge_how merge_type output
    cloud_init_modules cloud_config_modules cloud_final_modules grub_dpkg grub-dpkg`,
  ],
  [
    "Debian's images have no ssh-import-id. Give the keys themselves, in `authorizedKey` or a user's `ssh_authorized_keys`.",
    "ssh_import_id users[].ssh_import_id",
  ],
  [
    "Debian's images have no snapd when cloud-init comes to this key. Add snapd to `packages`, and run snap in `runcmd`.",
    "snap users[].snapuser",
  ],
  [`Debian's cloud-init never runs this key. ${IN_RUNCMD}`, "ansible resolv_conf manage_resolv_conf"],
  ["Debian's cloud-init never runs this key. For a VPN, use a role that has one and `vpn.peers`.", "wireguard"],
  [
    `Debian's images do not have this program. ${IN_RUNCMD}`,
    "rsyslog keyboard byobu_by_default lxd puppet chef salt_minion mcollective users[].doas",
  ],
  [
    "This is for another system than Debian. Remove it.",
    `apk_repos yum_repos yum_repo_dir zypper rh_subscription spacewalk ubuntu_advantage ubuntu_pro landscape fan drivers
    autoinstall users[].selinux_user`,
  ],
  ["This runs after hiveforge has decided on first boot. Call the address with curl in `runcmd`.", "phone_home"],
  ["Debian 12's cloud-init cannot fetch a file. Give its `content`, or use curl in `runcmd`.", "write_files[].source"],
  ["Debian 12's cloud-init does not know this key. Put it in `ntp.config.template`.", "ntp.peers ntp.allow"],
  [
    "Security upgrades need Debian's own sources. Add yours under `apt.sources`.",
    "apt.sources_list apt.disable_suites",
  ],
];

/** @param path Such as `users[].passwd`. */
export function adviceFor(path: string): string | undefined {
  return ADVICE.find(([, paths]) => paths.split(/\s+/).includes(path))?.[0];
}
