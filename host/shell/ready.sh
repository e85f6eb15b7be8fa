# shellcheck shell=bash
# The readiness gate, and what a first contact learns.

# await_first_boot SECONDS
await_first_boot() {
  local code=0 status marker=/etc/forge/onboarded ended=$RUN/boot-status
  command -v cloud-init >/dev/null || fail "This image has no cloud-init, so it never ran our first boot."
  # cloud-init is slow to start, and its answer about a boot that has ended stays the same until the next.
  if [[ -s $ended ]]; then
    { read -r code && status=$(cat); } <"$ended"
  else
    # It prints a line of dots while it waits.
    status=$(timeout "$1" cloud-init status --wait --long 2>&1 | sed -E 's/^\.+//; /^$/d') || code=$?
    [[ $status == *'status: '* ]] || status=$(cloud-init status --long 2>&1 || :)
  fi
  if [[ $code == [02] && -s $marker && $status != *'status: error'* ]]; then
    [[ $mode == check ]] || printf '%s\n' "$code" "$status" >"$ended" || rm -f "$ended"
    echo "$status"
    [[ $code == 0 && $status != *degraded* ]] ||
      warn "First boot finished degraded, which a cloud's own vendor data can cause. The audit log has the details."
    fact fingerprint "$(<"$marker")"
    return
  fi
  # So that the operator can still log in and look.
  (report_host_key) || :
  echo "Last lines of /var/log/cloud-init-output.log:"
  grep -vE '^([|+].*[|+]|ci-info:.*)$' /var/log/cloud-init-output.log | tail -n 25 || :
  echo "$status"
  sed -nE 's/.*finish: [a-z-]+\/config-([^:]+): FAIL.*/Failing module: \1/p' /var/log/cloud-init.log || :
  ((code != 124)) || fail "First boot did not finish within $(($1 / 60)) minutes."
  [[ -s $marker ]] || fail "First boot failed: it did not write $marker."
  fail "First boot failed: cloud-init reports an error."
}

report_host_key() {
  local path type key
  mkdir -p /run/sshd
  for path in $(sshd -T 2>/dev/null | sed -n 's/^hostkey //p') /etc/ssh/ssh_host_ed25519_key; do
    read -r type key _ < <(ssh-keygen -yf "$path" 2>/dev/null) || continue
    [[ $type == ssh-ed25519 ]] || continue
    fact hostKey "$type $key"
    return
  done
  fail "sshd has no ed25519 host key to pin. Make one with: ssh-keygen -A"
}

require_supported_os() {
  local os
  os=$(sh -c '. /etc/os-release && echo "$ID $VERSION_ID"')
  fact os "$os"
  case $os in
    'debian 12' | 'debian 13') ;;
    'ubuntu 24.04') warn "Ubuntu 24.04 is handled but untested." ;;
    *) fail "This server runs $os. Use Debian 12 or 13, or Ubuntu 24.04." ;;
  esac
}

# start_pulls IMAGE...: starts the pulls early, and does not wait. Compose joins a pull that is under way, and repeats one that has failed.
start_pulls() {
  local pull
  # shellcheck disable=SC2016
  pull=$(declare -f has_image has_copy pull_copy)'
    for image; do has_image "$image" || pull_copy "$image" || docker pull -q -- "$image" & done; wait'
  echo "Fetching in the background: $*"
  systemd-run --quiet --collect --no-block --unit forge-pull --property RuntimeMaxSec=1800 -- bash -c "${pull//$/\$\$}" - "$@" || :
}

report_enrollment() {
  local file=/var/lib/hiveforge/node/enrollment
  [[ ! -s $file ]] || fact nodeId "$(sed -n 's/^id //p' "$file")"
}
