# shellcheck shell=bash
# Finds the owner's files and listeners that conflict with ours on a server that already exists.

# refuse_conflicts SSH_PORT NEED...: each need is a file's path, PORT/PROTOCOL, or 127.0.0.1:PORT/PROTOCOL.
refuse_conflicts() {
  local need sshd_ports
  mapfile -t sshd_ports < <(ssh_ports)
  {
    ops_conflict
    is_among "$1" "${sshd_ports[@]}" || port_conflicts "$1/tcp" "or choose another sshPort"
    for need in "${@:2}"; do
      case $need in
        */Caddyfile) file_conflict "$need" caddy ;;
        */wg0.conf) file_conflict "$need" && tunnel_conflict "$need" ;;
        *) port_conflicts "$need" "or use another server" ;;
      esac
    done
  } >"$work/conflicts"
  [[ ! -s $work/conflicts ]] || fail "$(<"$work/conflicts")"
}

ops_conflict() {
  id ops &>/dev/null || return 0
  [[ ! -e $STATE/claimed/ops && ! -e /etc/sudoers.d/zz-forge && $(id -u ops) != 0 ]] || return 0
  if ! sudo -nlU ops bash -c : &>/dev/null; then
    echo "The user ops exists and may not become root, which hiveforge would let it." \
      "Rename it (usermod -l NEW_NAME ops) or, if it is to be trusted, give it sudo (usermod -aG sudo ops). Then run again."
  elif ! runuser -u ops -- sudo -kn bash -c : &>/dev/null; then
    warn "The user ops will no longer need a password for sudo."
  fi
}

# file_conflict PATH [PACKAGE]
file_conflict() { ! is_someone_elses "$@" || move_it_away "$1"; }

# An interface that was made without wg-quick has no config file by which to find it.
tunnel_conflict() {
  [[ ! -e /sys/class/net/wg0 || -s $1 ]] ||
    echo "The interface wg0 was made by someone else, and the VPN needs that name. Rename or remove it, then run again."
}

# port_conflicts [127.0.0.1:]PORT/PROTOCOL OTHER_FIX
port_conflicts() {
  local holder
  while read -r holder; do
    echo "Port ${1#*:} is in use by $holder, and this tenant needs it. Stop that or move it to another port, $2."
  done < <(holders_of "$1" | sort -u)
}

holders_of() {
  local port=${1#*:} address='.*' containers name project program pid
  # What listens on one other address is not in the way of loopback.
  [[ $1 != *:* ]] || address='([*]|0[.]0[.]0[.]0|127[.]0[.]0[.]1|.::ffff:127[.]0[.]0[.]1.)(%lo)?'
  containers=$(containers_on "$address" "$port")
  while read -r name project; do
    [[ -z $name || $project == forge-app || $project == forge-registry ]] || echo "the container $name"
  done <<<"$containers"
  while read -r program pid; do
    [[ -z $containers || $program != docker* ]] || continue
    is_our_listener "$port" "$pid" || echo "${program/#-/the kernel}"
  done < <(programs_on "$address" "$port")
}

# containers_on ADDRESS_PATTERN PORT/PROTOCOL: lines of "NAME PROJECT".
containers_on() {
  systemctl is-active -q docker || return 0
  docker ps --format '{{.Names}} {{or (.Label "com.docker.compose.project") "-"}} {{.Ports}}' |
    awk -v address="^$1:[0-9-]+\$" -v port="${2%/*}" -v protocol="/${2#*/}" '{
      for (i = 3; i <= NF; i++) {
        if (split($i, sides, "->") < 2 || sides[1] !~ address || !index(sides[2], protocol)) continue
        sub(/.*:/, "", sides[1]); last = split(sides[1], span, "-")
        if (span[1] + 0 <= port + 0 && port + 0 <= span[last] + 0) print $1, $2
      }
    }'
}

# programs_on ADDRESS_PATTERN PORT/PROTOCOL: lines of "PROGRAM PID", with a dash for the kernel.
programs_on() {
  ss -Hlnp "--${2#*/}" | awk -v address="^$1:${2%/*}\$" '$4 ~ address {
    split($0, program, "\""); gsub(/ /, "_", program[2])
    print (program[2] == "" ? "-" : program[2]), (match($0, /pid=[0-9]+/) ? substr($0, RSTART + 4, RLENGTH - 4) : "-")
  }'
}

# is_our_listener PORT/PROTOCOL PID: Caddy and WireGuard count as ours here. file_conflict checks their config.
is_our_listener() {
  case $1 in
    80/tcp | 443/tcp | 2019/tcp)
      [[ $2 == "$(systemctl show caddy -p MainPID --value)" ]] && grep -qsF /etc/caddy/Caddyfile "/proc/$2/cmdline"
      ;;
    *) [[ $1 == "$(wg show wg0 listen-port 2>/dev/null)/udp" ]] ;;
  esac
}
