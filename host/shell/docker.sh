# shellcheck shell=bash
# Docker's daemon: its settings, its bridges, and restarting it.

DOCKER_SETTINGS=/etc/docker/daemon.json

# Docker's bridge networks as JSON, each with the name of its interface as `bridge`. One may go at any moment.
bridge_networks() {
  systemctl is-active -q docker || { echo '[]' && return; }
  { docker network ls -qf driver=bridge | xargs -r docker network inspect 2>/dev/null || :; } |
    jq -s 'add // [] | map(.bridge = (.Options["com.docker.network.bridge.name"] // "br-\(.Id[:12])"))'
}

docker_settings() { { cat "$DOCKER_SETTINGS" 2>/dev/null || :; } | jq -s 'add // {}' || fail "$DOCKER_SETTINGS is not a JSON object. Correct it, then run again."; }

# docker_option NAME: its value on the daemon's command line or in its settings. Docker does not start with it in both.
docker_option() {
  local flags pattern=" --$1(=([^ ]*))? "
  flags=$(tr '\0' ' ' 2>/dev/null <"/proc/$(systemctl show docker -p MainPID --value)/cmdline" || :)
  if [[ $flags =~ $pattern ]]; then
    echo "${BASH_REMATCH[2]:-true}"
  elif [[ -e $DOCKER_SETTINGS ]]; then
    docker_settings | jq -r --arg name "$1" '.[$name] | values'
  fi
}

# add_docker_settings JSON [COPY]: keeps the file as it was for `put_back_docker_settings [COPY]`.
add_docker_settings() {
  local copy=$work/${2:-daemon}.json
  rm -f "$copy"
  [[ ! -e $DOCKER_SETTINGS ]] || cp -p "$DOCKER_SETTINGS" "$copy"
  docker_settings | jq ". + $1" >"$work/wanted" || return
  replace_file "$DOCKER_SETTINGS" "$(stat -Lc %04a "$DOCKER_SETTINGS" 2>/dev/null || echo 0644)"
}

put_back_docker_settings() {
  local copy=$work/${1:-daemon}.json
  if [[ -e $copy ]]; then cp -p "$copy" "$DOCKER_SETTINGS"; else rm -f "$DOCKER_SETTINGS"; fi
}

has_live_restore() { [[ $(docker info -f '{{.LiveRestoreEnabled}}') == true ]]; }

in_swarm() { [[ $(docker info -f '{{.Swarm.LocalNodeState}}') != inactive ]]; }

can_restore_live() { ! in_swarm && [[ -z $(docker_option config-file) ]]; }

docker_is_before() { [[ $(dockerd --version) =~ version\ ([0-9]+) ]] && ((BASH_REMATCH[1] < $1)); }

# The containers that run with --rm and would not outlive `restart_docker_live`. Docker spares them from version 25 on.
removed_by_restart() {
  if ! docker_is_before 25 && { has_live_restore || can_restore_live; }; then return 0; fi
  { docker ps -q | xargs -r docker inspect -f '{{if .HostConfig.AutoRemove}}{{.Name}}{{end}}' 2>/dev/null || :; } | tr -d / | xargs
}

# Restarts the daemon, and starts the containers that it stopped and that no restart policy brings back.
restart_docker() {
  local running
  mapfile -t running < <(! systemctl is-active -q docker || docker ps -q)
  systemctl reset-failed docker docker.socket 2>/dev/null || :
  systemctl restart docker || { journalctl -u docker -n 20 --no-pager -o cat && return 1; }
  ((${#running[@]} == 0)) || docker start "${running[@]}" >/dev/null || warn "A container did not start again after Docker's restart."
}

# Restarts the daemon alone. A container that stopped would lose its connections.
# Live restore is on for just this restart, so that the settings stay as their owner wrote them. A swarm cannot have it.
# The guard then puts DOCKER-USER, where an owner's rules are too, back in front of the rules that Docker has restored.
restart_docker_live() (
  if has_live_restore || ! can_restore_live; then
    restart_docker && /usr/local/sbin/forge-guard
    exit
  fi
  # A copy of its own, since the caller may keep one too.
  add_docker_settings '{"live-restore": true}' before-live-restore || exit
  trap end_live_restore EXIT
  systemctl reload docker && passes_within 20 has_live_restore && restart_docker && /usr/local/sbin/forge-guard
)

# A reload leaves a setting as it is when the file no longer names it, so it is first turned off by name.
end_live_restore() {
  sed -i 's/"live-restore": true/"live-restore": false/' "$DOCKER_SETTINGS"
  ! systemctl reload docker || passes_within 20 eval '! has_live_restore' || :
  put_back_docker_settings before-live-restore
}
