/** Where the guest notes each disk that grub-install is given, one a line. */
export const GRUB_INSTALLS = "/var/log/lab-grub-installs";

/** Files that stand for disks, with and without GRUB's boot sector. */
export const GRUB_DISKS = { booting: "/var/lib/lab-disk-with-grub", blank: "/var/lib/lab-blank-disk" };

/**
 * A `setup` script for a machine whose image has Debian's grub-pc, due for an upgrade, with `disks` as its install
 * devices. The package and its scripts are real. They skip the boot loader in a container, so they are told that this is
 * none, and grub-install only notes its disk.
 */
export function outdatedGrub(disks: string): string {
  return `
apt-get install -qy --no-install-recommends grub-pc
replace() { dpkg-divert --quiet --rename "$1"; printf '#!/bin/sh\\n%s\\n' "$2" >"$1"; chmod +x "$1"; }
replace /usr/bin/systemd-detect-virt '[ "$DPKG_MAINTSCRIPT_PACKAGE" != grub-pc ] && exec "$0.distrib" "$@"'
replace /usr/sbin/grub-install 'for disk; do :; done; echo "$disk" >>${GRUB_INSTALLS}'
replace /usr/sbin/update-grub :
install -D /dev/null /boot/grub/i386-pc/core.img
: >${GRUB_INSTALLS}
head -c 512 /dev/zero >${GRUB_DISKS.blank}
{ head -c 384 /dev/zero; printf 'GRUB '; head -c 123 /dev/zero; } >${GRUB_DISKS.booting}
${grubUpgradeIsDue(disks)}`;
}

/** A script that makes another upgrade due on such a machine. */
export function grubUpgradeIsDue(disks: string): string {
  return `
printf 'SET grub-pc/%s\\n' 'install_devices ${disks}' 'install_devices_empty false' | debconf-communicate >/dev/null
sed -i '/^Package: grub-pc$/,/^Version:/s/^Version: .*/&~old/' /var/lib/dpkg/status
`;
}
