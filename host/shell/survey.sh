# shellcheck shell=bash
# Says what hardening will cut off on a server that already exists.

# survey_server SSH_PORT RULE...: what the tenant wants open.
survey_server() {
  local settings port owner sshd_ports allowed unless="unless you add it to openPorts"
  settings=$(sshd -T)
  mapfile -t sshd_ports < <(ssh_ports)
  mapfile -t allowed < <(ufw_rules | sed -nE 's/^(allow|limit) ([^ ]+)( comment .*)?$/\2/p')
  allowed+=("${@:2}")
  survey_logins "$settings"
  survey_sources "$1" "${sshd_ports[@]}"
  survey_forwarding
  for port in "${sshd_ports[@]}"; do
    [[ $port == "$1" ]] || warn "sshd will move from port $port to port $1."
  done
  while read -r port owner; do
    is_among "${port%/tcp}" "${sshd_ports[@]}" || rules_cover "$port" "${allowed[@]}" ||
      warn "Port $port ($owner) will be closed by the firewall $unless."
  done < <(listening_ports)
  while read -r port owner; do
    rules_cover "$port" "${allowed[@]}" ||
      warn "Port $port, published by the container $owner, will be closed by the firewall $unless."
  done < <(published_ports)
}

# If ufw is already on, turning it on blocks nothing new. Docker turns forwarding on for its own bridges, which ufw leaves alone.
survey_forwarding() {
  local links
  if ufw_is_on || grep -qsE '^DEFAULT_FORWARD_POLICY="?ACCEPT' /etc/default/ufw; then return 0; fi
  grep -qsx 1 /proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv6/conf/all/forwarding || return 0
  mapfile -t links < <(ip -br link show up | sed 's/[@ ].*//' | grep -vxE 'lo|docker0|docker_gwbridge|br-[0-9a-f]{12}|veth.*')
  if ((${#links[@]} < 2)) && systemctl is-active -q docker; then return 0; fi
  warn "This server forwards traffic (${links[*]}), and the firewall will drop all of it but Docker's. Keep what you need with: ufw route allow in on FROM out on TO"
}

# Lines of "PORT/PROTOCOL PROGRAM", leaving out loopback, DHCP clients and Docker's proxies.
listening_ports() {
  ss -Hltunp | awk '$5 !~ /^(127\.|\[::1\]|\[::ffff:127\.)/ && !/"docker-proxy"/ {
    sub(/.*:/, "", $5); split($7, program, "\"")
    if ($1 != "udp" || ($5 != 68 && $5 != 546)) print $5 "/" $1, (program[2] == "" ? "the kernel" : program[2])
  }' | sort -u
}
