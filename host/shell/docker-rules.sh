# shellcheck shell=bash
# Docker's own firewall rules. A flush takes them away, and Docker writes them again only when it starts.

ensure_docker_rules() {
  local lost removed
  systemctl is-active -q docker || return 0
  [[ $(docker_option iptables) != false && $(docker_option firewall-backend) != nftables ]] || return 0
  # A container or a network that is just starting or going has no rules for a moment.
  ! passes_within 2 has_docker_rules || return 0
  lost=$(lost_docker_rules)
  [[ -n $lost ]] || return 0
  will_change "Docker's firewall rules are gone, as after a restart of nftables:" "$lost"
  removed=$(removed_by_restart)
  [[ -z $removed ]] ||
    fail "Only a restart of Docker brings its rules back, and that would remove these containers, which run with --rm: $removed. Save what they hold, stop them and run again."
  restart_docker_live || fail "Docker did not restart."
  passes_within 10 has_docker_rules || fail "Docker's restart did not bring these rules back:" "$(lost_docker_rules)"
}

has_docker_rules() {
  local lost
  lost=$(lost_docker_rules) && [[ -z $lost ]]
}

# A line for each thing that lacks a rule. The patterns are loose, so that they fit the wording of every version.
lost_docker_rules() {
  local family
  bridge_networks >"$work/networks"
  { docker ps -q | xargs -r docker inspect -f '{"name": {{json .Name}}, "net": {{json .NetworkSettings}}}' 2>/dev/null || :; } >"$work/containers"
  for family in 4 6; do
    [[ $family == 4 ]] || [[ -e /proc/net/if_inet6 && $(docker_option ip6tables) == true ]] || continue
    "ip${family#4}tables-save" >"$work/rules"
    jq -nr --argjson v "$family" --rawfile rules "$work/rules" \
      --slurpfile networks "$work/networks" --slurpfile containers "$work/containers" '
      def has_rule($pattern): $rules | test("\n" + $pattern);
      def need($what; pattern): select(all(pattern; has_rule(.)) | not) | "IPv\($v): \($what)";
      need("the chain DOCKER"; ":DOCKER "),
      ($networks[0][] | select((.Internal | not) and ($v == 4 or .EnableIPv6) and .["EnableIPv\($v)"] != false)
        | select(any(.Options // {} | keys[]; test("gateway_mode")) | not)
        | need("the network \(.Name)";
          "-A PREROUTING .*-j DOCKER\n", "-A OUTPUT .*-j DOCKER\n",
          "-A FORWARD .*-j DOCKER(-FORWARD)?\n", "-A .*-i \(.bridge) (! -o \(.bridge) )?-j ACCEPT",
          (select(has_rule(":DOCKER-ISOLATION-STAGE-1 ")) | "-A DOCKER-ISOLATION-STAGE-1 -i \(.bridge) "),
          (select(.Options["com.docker.network.bridge.enable_ip_masquerade"] != "false")
            | "-A POSTROUTING .*! -o \(.bridge) -j (MASQUERADE|SNAT)"))),
      ($containers[] | select($v == 4 or all(.net.Networks[]; .GlobalIPv6Address != "")) | .name[1:] as $name
        | first(.net.Ports[]?[]? | select(.HostPort != "" and (.HostIp | contains(":")) == ($v == 6)))
        | need("port \(.HostPort) of \($name)"; "-A DOCKER .*--dport \(.HostPort) -j DNAT", "-A DOCKER -d .*-j ACCEPT"))'
  done
}
