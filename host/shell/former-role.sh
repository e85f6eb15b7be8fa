# shellcheck shell=bash
# Stops what an earlier role ran. Its data stays, and a role that has the service again starts it.

# stop_unit UNIT CONFIG: only if its config is ours, since on a server that someone else made it may be theirs.
stop_unit() {
  grep -qs '^# Managed by hiveforge' "$2" || return 0
  systemctl is-active -q "$1" || systemctl is-enabled -q "$1" || return 0
  will_change "$1 is no part of this server's role."
  systemctl disable -q --now "$1"
}

# stop_project NAME FOLDER
stop_project() {
  local running
  [[ -d $2 ]] || return 0
  mapfile -t running < <(docker ps -q --filter "label=com.docker.compose.project=$1")
  ((${#running[@]} > 0)) || return 0
  will_change "$1 is no part of this server's role."
  # At its next start, Docker would restart one with the policy on-failure. A release sets the policies again.
  [[ $1 != forge-app ]] || docker update --restart no "${running[@]}" >/dev/null
  docker stop "${running[@]}" >/dev/null
}
