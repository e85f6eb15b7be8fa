# shellcheck shell=bash
# An upgrade of grub-pc runs grub-install on the disks that debconf names. With nobody to ask, it fails, and leaves dpkg
# half done, if none is named or one is gone, as in an image that was built on another machine. Guessing a disk, or
# writing to one that GRUB does not boot from, could pair new modules in /boot with an old boot sector. So unless each
# named disk has GRUB's boot sector, none is named: the boot sector and its modules then both stay as they are.
# This is part of the user-data, where every byte counts.
skip_bad_grub_disks() {
  local key=grub-pc/install_devices disks disk good=
  [[ -e ${FORGE_ROOT:-}/boot/grub/i386-pc/core.img ]] || return 0
  disks=$(debconf-communicate <<<"GET $key") || return 0
  for disk in ${disks#0}; do
    grep -qa GRUB <(head -c 512 "${disk%,}" 2>/dev/null) && good=1 && continue
    echo "${disk%,} has no GRUB, so grub-pc will install to no disk. It had:${disks#0}"
    good=
    break
  done
  [[ $good ]] || printf 'SET %s\n' "$key" "${key}_empty true" | debconf-communicate >/dev/null
}
