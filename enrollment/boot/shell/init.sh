#!/bin/sh
# The preboot. It asks a guard whether this machine may go on, enrolls it if it is new, and starts its generation.
# It is process 1, so it never exits, and it offers no shell.
# shellcheck source=enrollment/boot/shell/machine.sh
. /lib/machine.sh

# The CA when this was built. The guards show the way from it to any that has replaced it.
CA=/etc/hiveforge/ca.crt
NODE=$DISK/hiveforge/node
GENERATION=EFI/hiveforge/generation.efi
PREBOOT=EFI/BOOT/BOOTX64.EFI
# After a power cut the guards' own machines are waiting too, so a node with a generation does not wait for ever.
GUARD_WAIT_SECONDS=120

# Prints a message, unless the previous round of the main loop printed it.
say_once() {
  echo "$*" >>/run/this-round
  grep -qxF "$*" /run/last-round || say "$*"
}

waiting() {
  say_once "$*"
  return 1
}

uptime_seconds() {
  cut -d . -f 1 /proc/uptime
}

# ask_guards OPTION...: leaves an admission in /run/answer. Returns 3 if one refuses, and 1 if none can say.
# The agent keeps the newest CA, and the revocations that it has heard of, in the folder $trust.
ask_guards() {
  while read -r guard; do set -- "$@" --guard "$guard"; done </etc/hiveforge/guards
  hiveforge-agent ask --dir "$trust" --ca "$CA" "$@" >/run/answer 2>/run/reason
}

find_gateway() {
  ask_guards --as-new
  case $? in
  0) gateway=$(sed -n 's/^gateway //p' /run/answer) ;;
  3) waiting "Waiting for an admin to open an enrollment window." ;;
  *) waiting "No guard answers. Check the network, and this machine's clock." ;;
  esac
}

# Partitions the first fixed disk of 2 GiB or more whose first and last 4 MiB hold only zeros.
claim_blank_disk() {
  for block in /sys/block/*; do
    [ -e "$block/device" ] || continue
    [ "$(cat "$block/removable" "$block/ro" | tr -d '\n')" = 00 ] || continue
    device=/dev/${block##*/} sectors=$(cat "$block/size")
    [ "$sectors" -ge 4194304 ] || continue
    # Compared with zeros, so that a disk which cannot be read is not taken for a blank one.
    cmp -s -n 4194304 "$device" /dev/zero || continue
    dd if="$device" bs=512 skip=$((sectors - 8192)) 2>/dev/null | cmp -s -n 4194304 - /dev/zero || continue
    say "Making the partition HIVEFORGE on the blank disk $device."
    printf 'label: gpt\nsize=1GiB, type=uefi, name=HIVEFORGE\n' | sfdisk --quiet "$device" || return
    first=$(dirname "$block"/*/partition)
    said=$(mkfs.fat -F 32 -n HIVEFORGE "/dev/${first##*/}" 2>&1) || waiting "$said"
    return
  done
  return 1
}

# Leaves in /run/token a cloud token that has not been refused yet.
find_token() {
  {
    tr -cd '0-9a-f' 2>/dev/null <"$DISK/hiveforge/token" && echo
    cat /sys/firmware/dmi/entries/11-*/raw 2>/dev/null | tr '\0' '\n' | sed -n 's/.*hiveforge\.token=//p'
  } | grep -E '^[0-9a-f]{64}$' | grep -vxFf /run/refused | head -n 1 >/run/token
  [ -s /run/token ]
}

agent() {
  hiveforge-agent "$@" --dir "$NODE" --gateway "$gateway" --wait 60
}

enroll_by_token() {
  agent enroll --ca "$trust/ca.crt" --token-file /run/token
  case $? in
  0) rm -f "$DISK/hiveforge/token" && return 0 ;;
  2 | 3) cat /run/token >>/run/refused ;;
  esac
  return 1
}

enroll_at_console() {
  say "Type a cloud token. Or plug in an admin's token, and type a name for this node."
  # shellcheck disable=SC3045 # busybox has it
  read -r -t 300 typed && [ -n "$typed" ] || return 1
  if [ "${#typed}" -eq 64 ]; then
    echo "$typed" >/run/token
    enroll_by_token
  else
    # With no udev, pcscd sees only the readers that are there when it starts.
    mkdir -p /run/pcscd
    pcscd --foreground >/dev/null 2>&1 &
    reader=$!
    sleep 3
    agent enroll --ca "$trust/ca.crt" --admin-token /lib/opensc-pkcs11.so --name "$typed"
    outcome=$?
    kill "$reader"
    return "$outcome"
  fi
}

enroll() {
  find_gateway || return
  mount_disk || { [ -e /etc/hiveforge/claim-blank-disk ] && claim_blank_disk && mount_disk; } ||
    waiting "This machine has nowhere to keep its identity. It needs an EFI system partition labelled HIVEFORGE." ||
    return
  if find_token; then enroll_by_token; else enroll_at_console; fi && sync
}

# The old identity stays until the gateway has issued a new one, in case it is the guard that is wrong.
enroll_again() {
  ask_guards --as-new || return
  # A power cut before the rename below leaves an enrollment there that would stand in the way of a new token.
  [ ! -s "$NODE.new/enrollment" ] || rm -rf "$NODE.new"
  NODE=$NODE.new
  enroll
  outcome=$? NODE=${NODE%.new}
  [ "$outcome" -eq 0 ] && rm -rf "$NODE" "${DISK:?}/$GENERATION" && mv "$NODE.new" "$NODE" && sync
}

# fetch_last KIND PATH
fetch_last() {
  image=$(awk -v kind="$1" '$1 == kind { name = $2 } END { print name }' /run/images)
  [ -n "$image" ] || waiting "The gateway serves no $1. An admin can see why with: hiveforge enroll status" || return
  mkdir -p "$(dirname "$DISK/$2")"
  agent fetch "$image" "$DISK/$2" >/dev/null && sync && say "Installed the $1 $image."
}

# With the window shut there is no PXE, so the preboot goes onto the disk too. The generation marks the end.
install_images() {
  find_gateway && agent images >/run/images || return
  grep -q '^generation ' /run/images || fetch_last generation "$GENERATION" || return
  fetch_last preboot "$PREBOOT" && new_entry "hiveforge preboot" "$PREBOOT" --create &&
    new_entry "hiveforge generation" "$GENERATION" --create-only && fetch_last generation "$GENERATION"
}

entries() {
  efibootmgr | sed -n "s/^Boot\([0-9A-F]\{4\}\)\*\{0,1\} $1.*/\1/p"
}

# new_entry LABEL PATH HOW: in the place of any with that label.
new_entry() {
  for entry in $(entries "$1"); do efibootmgr --quiet --bootnum "$entry" --delete-bootnum; done
  sys=$(readlink -f "/sys/class/block/${partition##*/}")
  efibootmgr --quiet "$3" --label "$1" --disk "/dev/$(basename "${sys%/*}")" --part "$(cat "$sys/partition")" \
    --loader "/$2" || waiting "The firmware takes no boot entry. HIVEFORGE must be a partition of a GPT disk."
}

# Through the firmware, which checks the signature, and for one boot only: the next comes here again.
start_generation() {
  [ -n "$(entries "hiveforge generation")" ] || new_entry "hiveforge generation" "$GENERATION" --create-only || return
  efibootmgr --quiet --bootnext "$(entries "hiveforge generation" | head -n 1)" || return
  agent_copy=$DISK/hiveforge/agent
  cmp -s /bin/hiveforge-agent "$agent_copy" || { cp /bin/hiveforge-agent "$agent_copy.part" && mv "$agent_copy.part" "$agent_copy"; }
  say "Starting the generation."
  umount "$DISK"
  reboot -f
}

proceed() {
  if [ ! -s "$NODE/enrollment" ]; then
    trust=/run/trust
    enroll || return
  else
    trust=$NODE
    ask_guards
    case $? in
    0) say_once "The guard knows this machine as $(sed -n 's/^known //p' /run/answer)." ;;
    3)
      silent_since=''
      say_once "The guard refuses this machine: it was revoked, or never confirmed. It can enroll again in a window."
      say_once "$(sed -n '$s/^hiveforge agent: //p' /run/reason)"
      enroll_again || return
      ;;
    *)
      silent_since=${silent_since:-$(uptime_seconds)}
      say_once "No guard answers. Trying for $GUARD_WAIT_SECONDS s."
      [ $(($(uptime_seconds) - silent_since)) -ge "$GUARD_WAIT_SECONDS" ] || return
      ;;
    esac
  fi
  [ -s "$DISK/$GENERATION" ] || install_images || return
  start_generation
}

start_machine
say "Preboot started, with Secure Boot $(secure_boot)."
echo none >/run/refused
while :; do
  touch /run/this-round && mv /run/this-round /run/last-round
  join_network || say_once "No network card has an address from DHCP."
  mount_disk
  proceed
  sleep 3
  load_drivers
done
