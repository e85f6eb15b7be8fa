# shellcheck shell=bash
# Compose projects, under v1 (Debian 12) and v2.

# ensure_project NAME FOLDER "SERVICE..." [VARIABLE VALUE]...: the variables are for Compose to interpolate.
ensure_project() {
  local project=$1 folder=$2 services stopped=() service running
  read -ra services <<<"$3"
  shift 3
  mapfile -t running < <(docker ps --filter "label=com.docker.compose.project=$project" --filter status=running \
    --format '{{.Label "com.docker.compose.service"}}')
  for service in "${services[@]}"; do is_among "$service" "${running[@]}" || stopped+=("$service"); done
  if ((${#stopped[@]} > 0)); then
    acting "Not running in $project: ${stopped[*]}"
  elif is_pending "$project"; then
    acting "$project has not read its changed files."
  else
    return 0
  fi
  notify "$project"
  if ! despite_network compose_up "$project" "$folder" "$@"; then
    show_containers "$project"
    fail "Compose could not bring up $project."
  fi
  settled "$project"
}

# Two more tries after an error of the network or of a registry's server. A registry that is out of reach for good then
# fails the step in seconds, not at the cap.
despite_network() {
  local pause passing='dial tcp|(i/o |handshake |Client.)timeout|deadline exceeded|connection (reset|refused)|\bEOF\b|status:? (code )?50[0234]'
  for pause in 2 5; do
    ! "$@" 2>&1 | tee "$work/answer" || return 0
    read_time_left
    if ((left <= pause + 7)) || ! grep -qiE "$passing" "$work/answer"; then return 1; fi
    echo "That looks like the network. Trying again in $pause seconds."
    sleep "$pause"
  done
  "$@"
}

compose_up() (
  local command=(docker compose) assignments=() value
  docker compose version &>/dev/null || command=(docker-compose)
  command+=(--ansi never --project-name "$1")
  cd "$2" || exit
  [[ ! -f .env ]] || command+=(--env-file .env)
  shift 2
  while (($# > 0)); do
    # The dot keeps line breaks at the end of the value.
    value=$(decode "$2" && echo .)
    assignments+=("$1=${value%.}")
    shift 2
  done
  ((${#assignments[@]} == 0)) || export "${assignments[@]}"
  "${command[@]}" up -d --remove-orphans --quiet-pull
)

# ensure_image IMAGE REGISTRY here|elsewhere USER PASSWORD
ensure_image() {
  ! docker image inspect "$1" &>/dev/null || return 0
  acting "$1 is not on this server."
  [[ $1 != *'$'* ]] || fail "The name of $1 has a variable that is secret or not set. Set it in app.env."
  # Before this server has served the name, its record may not exist yet, and a resolver would remember the miss.
  [[ $3 == elsewhere ]] || grep -qsF "$2" /etc/caddy/Caddyfile ||
    fail "This tenant's registry is not up yet, so it cannot hold $1. Start with another image, push this one, then switch."
  keep_trying pull_image "$@" || fail "Could not pull $1."
}

# The login lives in the phase's own folder, so that no password stays on disk and root's own logins are left alone.
pull_image() {
  local docker=(docker --config "$work/docker") answer
  if answer=$({ decode "$5" | "${docker[@]}" login --username "$4" --password-stdin "$2" && "${docker[@]}" pull -q "$1"; } 2>&1); then
    return 0
  fi
  # What comes before is Docker's warning about the stored password.
  answer=${answer##*Login Succeeded?}
  [[ ! $answer =~ manifest\ unknown|name\ unknown|not\ found|nauthorized|invalid\ reference ]] || hopeless "$answer"
  echo "$answer"
  resolvectl flush-caches &>/dev/null
  return 1
}
