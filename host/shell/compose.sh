# shellcheck shell=bash
# The registry's Compose project, under v1 (Debian 12) and v2. The app's is in release.sh.

# ensure_project NAME FOLDER IMAGE: it has one service.
ensure_project() {
  local compose=(docker compose)
  if [[ -z $(docker ps -q --filter "label=com.docker.compose.project=$1" --filter status=running) ]]; then
    will_change "Not running in $1: ${1#forge-}"
  elif is_pending "$1"; then
    will_change "$1 has not read its changed files."
  else
    return 0
  fi
  notify "$1"
  prefer_copies "$3"
  docker compose version &>/dev/null || compose=(docker-compose)
  cd "$2" || exit
  if ! despite_network "${compose[@]}" --ansi never --project-name "$1" up -d --remove-orphans --quiet-pull; then
    ! met_hub_limit || fail_for_hub_limit "Run again later, or log in to Docker Hub on the server with \"sudo docker login\". --no-rollback keeps a new server for that."
    show_containers "$1"
    fail "Compose could not bring up $1."
  fi
  settled "$1"
}
