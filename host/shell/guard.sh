# shellcheck shell=bash
# Compares the live rules with those that installed/container-guard.sh makes.

KNOWN_BRIDGE='^(docker0|br-[0-9a-f]{12}|br-vpn-.*)$'
# Only the rules that are made from ufw's have this.
FROM_UFW=--ctorigdstport

# ensure_guard [BRIDGE...]: the bridges that Compose is about to make under names of their own.
ensure_guard() {
  local guard=/usr/local/sbin/forge-guard
  list_named_bridges "$@"
  if is_pending container-guard || [[ ! -x $guard ]]; then
    will_change "The container guard has not been loaded."
  elif guard_is_in_force "$guard"; then
    return 0
  elif guard_is_in_force "$guard" "$FROM_UFW"; then
    will_change "The container guard holds, but its ports are not those that ufw has now."
  else
    will_change "The rules that keep containers behind the firewall, and off sshd, the VPN and the metadata service, are not in force."
  fi
  systemctl daemon-reload
  "$guard"
  guard_is_in_force "$guard" || fail "The container guard's rules did not take."
  settled container-guard
}

# The guard runs before Docker does, so it cannot ask for these names. A name stays listed once its network is gone.
list_named_bridges() {
  local list=/etc/forge/bridges name
  for name in $(named_bridges "$@"); do
    ! grep -qsxF -e "$name" "$list" || continue
    will_change "The container guard does not cover the bridge $name."
    notify container-guard
    mkdir -p "${list%/*}"
    echo "$name" >>"$list"
  done
}

# named_bridges [BRIDGE...]: these and Docker's, without any that the guard knows by its name. A bridge with a port that
# is no container's is left out too: it may be the way in to this server.
named_bridges() {
  local name
  { printf '%s\n' "$@" && { ! has_unknown_bridge || bridge_networks | jq -r '.[].bridge'; }; } | while read -r name; do
    [[ $name =~ ^[[:alnum:]_.-]{1,15}$ && ! $name =~ $KNOWN_BRIDGE ]] || continue
    [[ -n $(find "/sys/class/net/$name/brif" -mindepth 1 ! -name 'veth*' 2>/dev/null) ]] || echo "$name"
  done
}

# Quicker than asking Docker.
has_unknown_bridge() {
  local path
  for path in /sys/class/net/*; do [[ ! -d $path/bridge || ${path##*/} =~ $KNOWN_BRIDGE ]] || return 0; done
  return 1
}

# The guard would end this login and every later one, if they come through a VPN or a jump host in a container.
refuse_login_from_container() {
  local link
  link=$({ ip -o route get "$client_address" 2>/dev/null || :; } | sed -nE 's/.* dev ([^ ]+).*/\1/p')
  [[ $link =~ $KNOWN_BRIDGE ]] || { [[ -n $link ]] && named_bridges | grep -xF -e "$link" >/dev/null; } || return 0
  fail "This login comes from a container ($client_address on $link), and hardening keeps containers off sshd. Set ssh.host to an address that reaches the server directly."
}

# guard_is_in_force PROGRAM [PATTERN]: rules that match the pattern are not compared.
guard_is_in_force() {
  local tables rules ssh_rules ignored=${2:-^$}
  ssh_rules=$("$1" ssh)
  for tables in iptables ip6tables; do
    [[ $tables == iptables || -e /proc/net/if_inet6 ]] || continue
    "$tables" -w -C FORWARD -j DOCKER-USER 2>/dev/null || return 1
    rules=$("$1" "$tables" | grep -v -e "$ignored")
    chain_holds "$tables" filter DOCKER-USER FORGE-GUARD "$ignored" <<<"$rules" || return 1
    chain_holds "$tables" security FORWARD FORGE-GUARD "$ignored" <<<"${rules//REJECT/DROP}" || return 1
    chain_holds "$tables" mangle INPUT FORGE-SSH "$ignored" <<<"$ssh_rules" || return 1
  done
}

# chain_holds PROGRAM TABLE PARENT CHAIN IGNORED: whether the chain comes first in its parent, with just the rules on
# standard input and those that match the pattern.
chain_holds() {
  local tables=("$1" -w -t "$2") wanted
  mapfile -t wanted
  [[ $("${tables[@]}" -S "$3" 2>/dev/null | sed -n 2p) == "-A $3 -j $4" ]] || return 1
  [[ $("${tables[@]}" -S "$4" | grep -cP -e "^-A(?!.*$5)") == "${#wanted[@]}" ]] || return 1
  printf '%s\n' "*$2" "${wanted[@]/#/-C $4 }" COMMIT | "$1-restore" -w -n 2>/dev/null
}
