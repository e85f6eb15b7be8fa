# shellcheck shell=bash
# What first boot does beyond cloud-init's own modules. It follows ../extra-packages.sh in one script.
set -e
export DEBIAN_FRONTEND=noninteractive
# harden "PACKAGE..." RULE...
harden() {
  # The socket moves before ufw closes its old port, so that a failure below leaves a way in.
  systemctl daemon-reload
  if systemctl is-active -q ssh.socket; then
    systemctl stop ssh
    systemctl restart ssh.socket
  fi
  if [[ -e /usr/local/lib/forge/baked ]]; then
    # A young image has skipped cloud-init's update. The system phase repeats one that fails.
    { apt-get -q update && touch /var/lib/apt/lists; } || :
  else
    said=$(extra_packages "$1" | xargs apt-get -qy --autoremove install) || { echo "$said" && exit 1; }
    echo "$said"
    [[ $said != *' 0 not upgraded'* ]] || install -D /dev/null /run/forge/upgraded
  fi &
  for rule in "${@:2}"; do xargs ufw <<<"allow $rule comment forge"; done
  ufw default deny incoming
  # A firewall that comes up during a download can stall it.
  wait $! || { ufw --force enable && exit 1; }
  ufw --force enable
  systemctl restart systemd-sysctl
  for unit in ufw fail2ban unattended-upgrades; do
    systemctl is-enabled -q $unit || systemctl enable -q $unit
    systemctl start $unit
  done
  [[ $1 != *docker* ]] || /usr/local/sbin/forge-guard
}
# finish FINGERPRINT OVERLAY_DIGEST: cloud-init carries on past a module that fails, and until it ends only its log tells.
finish() {
  awk '/running .init-local/ {n=0} /finish: .*\/config-.*: FAIL/ {n=1} END {exit n}' /var/log/cloud-init.log
  mkdir -p /etc/forge /run/forge
  # cloud-init's apt-get update passes even if a source fails, and an overlay may add one later.
  if awk '/^(Get|Hit):.*InRelease/ {n=1} /^(Err:|[EW]: )/ {n=0; exit} END {exit !n}' /var/log/cloud-init-output.log &&
    [[ -z $(find /etc/apt/sources.list* -newer /var/lib/apt/lists) ]]; then
    touch /run/forge/fresh-lists
  fi
  echo "$2" >/etc/forge/overlay
  echo "$1" >/etc/forge/onboarded
}
"$@"
