# shellcheck shell=bash
# Removes host keys, ids and logins from a builder's disk before it becomes an image, and then checks that they are gone.

# Patterns, from the root. What is missing of these is made anew at the next boot.
UNSEALED=(
  'etc/ssh/ssh_host_*' 'root/.ssh/*' 'home/*/.ssh/*' 'etc/shadow-' 'etc/sudoers.d/90-cloud-init-users'
  'var/lib/dbus/machine-id' 'var/lib/systemd/random-seed' 'var/lib/urandom/random-seed'
  'var/lib/systemd/credential.secret' 'var/lib/dhcp/*' 'var/lib/dhcpcd/*'
  'var/lib/cloud/*' 'etc/forge' 'var/lib/forge' 'var/lib/hiveforge' 'opt/forge' 'etc/wireguard/*'
  'root/.docker' 'home/*/.docker' 'etc/docker/key.json' 'var/lib/docker/engine-id' 'var/lib/docker/network'
  'var/lib/containerd/io.containerd.grpc.v1.introspection' 'var/lib/caddy/.local' 'var/lib/caddy/.config'
  'var/lib/fail2ban/*' 'var/log/journal/*' 'root/.*_history' 'home/*/.*_history' 'var/backups/*' 'var/tmp/*' 'tmp/*'
)

# Each would write its state or its log again when the builder shuts down.
WRITERS=(docker.socket docker containerd caddy fail2ban unattended-upgrades cron syslog.socket rsyslog systemd-random-seed)

unsealed_paths() {
  local pattern
  for pattern in "${UNSEALED[@]}"; do compgen -G "${FORGE_ROOT:-}/$pattern" || :; done
  find "${FORGE_ROOT:-}/var/log" -type f
}

seal_disk() {
  local unit
  [[ -e $RUN/builder ]] || fail "This server is not a builder."
  will_change "Sealing the disk."
  # For the check, which looks for copies of these.
  { cat /etc/machine-id && cut -d ' ' -f 2 /etc/ssh/ssh_host_*.pub /root/.ssh/authorized_keys; } | grep -E '.{32}' >"$work/identity"
  for unit in "${WRITERS[@]}"; do ! systemctl is-active -q "$unit" || systemctl stop "$unit"; done
  journalctl --relinquish-var
  apt-get clean
  # Cleaning drops apt's index too, which first boot would have to make again.
  apt-cache gencaches >/dev/null
  cloud-init clean
  usermod --password '*' root
  # A snapshot may hold the blocks of a deleted file.
  shred /etc/ssh/ssh_host_*_key
  unsealed_paths | xargs -rd '\n' rm -rf --
  ! mountpoint -q /etc/machine-id || umount /etc/machine-id
  # Empty, since with no file systemd would also enable every unit that is off.
  : >/etc/machine-id
  sync
  fstrim / 2>/dev/null || :
}

require_sealed() {
  local root=${FORGE_ROOT:-} left
  left=$(
    unsealed_paths
    [[ -f $root/etc/machine-id && ! -s $root/etc/machine-id ]] || echo "$root/etc/machine-id"
    awk -F : '$2 ~ /\$/ || $2 == "" { print "the password of " $1 }' "$root/etc/shadow"
    find "$root"/{etc,home,root,srv,usr/local,var} -path "$root/var/lib/docker" -prune -o -name 'authorized_keys*' -type f -size +0 -print
    [[ ! -s $work/identity ]] ||
      grep -rlsFf "$work/identity" -D skip --exclude-dir={overlay2,lists} "$root"/{etc,home,root,srv,usr/local,var} || :
  )
  [[ -z $left ]] || fail "The disk is not sealed. It still holds:" "$left"
}
