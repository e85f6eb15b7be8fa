# shellcheck shell=bash
# Has Docker forward IPv6 to a published port by NAT. Otherwise its proxy does, and hides the visitor's address.

# ensure_docker_ipv6 JSON: of these settings, only those that the owner has not made are added.
ensure_docker_ipv6() {
  local lacking=$1 name removed
  [[ -e /proc/net/if_inet6 ]] || return 0
  # From version 27 on, ip6tables is no longer experimental.
  docker_is_before 27 || lacking=$(jq -c 'del(.experimental)' <<<"$lacking")
  [[ -z $(docker_option config-file) ]] || { warn_of_hidden_visitors "Docker runs with --config-file" && return; }
  for name in iptables $(jq -r 'keys[]' <<<"$lacking"); do
    case $(docker_option "$name") in
      '') ;;
      false) warn_of_hidden_visitors "Docker's setting $name is false" && return ;;
      *) lacking=$(jq -c --arg name "$name" 'del(.[$name])' <<<"$lacking") ;;
    esac
  done

  if { [[ $lacking != '{}' ]] || is_pending docker-ipv6; } && systemctl is-active -q docker; then
    ! in_swarm || { warn_of_hidden_visitors "Docker is in a swarm, whose containers a restart would stop" && return; }
    removed=$(removed_by_restart)
    [[ -z $removed ]] || { warn_of_hidden_visitors "Docker cannot restart without removing $removed (run with --rm)" && return; }
  fi

  if [[ $lacking != '{}' ]]; then
    will_change "Docker hides the addresses of IPv6 visitors from containers. $DOCKER_SETTINGS lacks $lacking."
    notify docker-ipv6
    add_docker_settings "$lacking"
    if ! restart_for_ipv6; then
      put_back_docker_settings
      restart_docker
      fail "Docker did not start with IPv6, so its settings are as they were. To do without, set \"ip6tables\": false in $DOCKER_SETTINGS."
    fi
  elif is_pending docker-ipv6 || { default_bridge_lacks_ipv6 && may_restart_containers; }; then
    will_change "Docker has not read its IPv6 settings."
    restart_for_ipv6 || fail "Docker did not restart."
  fi
  [[ $mode == check ]] || settled docker-ipv6
  ! default_bridge_lacks_ipv6 ||
    warn "Docker's default network gets IPv6 at the next reboot, since that stops containers which are not the tenant's. Until then its containers do not see an IPv6 visitor's address."
}

warn_of_hidden_visitors() { warn "$1, so containers may not see an IPv6 visitor's address. Change that and run: hiveforge up FILE --repair"; }

default_bridge_lacks_ipv6() {
  systemctl is-active -q docker && [[ $(docker network inspect -f '{{.EnableIPv6}}' bridge 2>/dev/null) == false ]]
}

# The default network takes new settings only from a start of Docker at which no container runs.
restart_for_ipv6() {
  if ! systemctl is-active -q docker || may_restart_containers; then restart_docker; else restart_docker_live; fi
}

may_restart_containers() {
  local projects
  projects=$(docker ps --format '={{.Label "com.docker.compose.project"}}')
  [[ -z $projects ]] || { ! grep -qvxE '=forge-(app|registry)' <<<"$projects" && ! has_live_restore; }
}
