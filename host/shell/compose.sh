# shellcheck shell=bash
# Compose projects, under v1 (Debian 12) and v2.

# ensure_project NAME FOLDER "SERVICE..." [VARIABLE VALUE]...: the variables are for Compose to interpolate.
ensure_project() {
  local project=$1 folder=$2 services stopped=() service running images
  read -ra services <<<"$3"
  shift 3
  mapfile -t running < <(docker ps --filter "label=com.docker.compose.project=$project" --filter status=running \
    --format '{{.Label "com.docker.compose.service"}}')
  for service in "${services[@]}"; do is_among "$service" "${running[@]}" || stopped+=("$service"); done
  if ((${#stopped[@]} > 0)); then
    will_change "Not running in $project: ${stopped[*]}"
  elif is_pending "$project"; then
    will_change "$project has not read its changed files."
  else
    return 0
  fi
  notify "$project"
  mapfile -t images < <(services_in "$folder" 'select(.value.profiles or .value.platform | not) | .value.image')
  prefer_copies "${images[@]}"
  if ! despite_network compose_up "$project" "$folder" "$@"; then
    ! met_hub_limit || fail_for_hub_limit "Name a copy of the image in another registry, or run again later, or log in to Docker Hub on the server with \"sudo docker login\". --no-rollback keeps a new server for that."
    show_containers "$project"
    fail "Compose could not bring up $project."
  fi
  settled "$project-networks"
  settled "$project"
}

# services_in FOLDER FILTER: runs jq's filter on each service, as a key and a value. We write compose files as JSON.
services_in() { jq -r ".services | to_entries[] | $2" "$1/docker-compose.yml"; }

compose_up() (
  local project=$1 command=(docker compose) assignments=() up=(up) value service
  # A container cannot start on a network that has been made anew.
  ! is_pending "$project-networks" || up+=(--force-recreate)
  docker compose version &>/dev/null || command=(docker-compose)
  command+=(--ansi never --project-name "$project")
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
  "${command[@]}" "${up[@]}" -d --remove-orphans --quiet-pull || exit
  # Compose passes over a service that has a profile. A container that someone made for it would keep its old secrets.
  for service in $(services_in . 'select(.value.profiles) | .key'); do
    case $(states_of "$project" "$service") in
      '') ;;
      *running* | *restarting*) "${command[@]}" "${up[@]}" -d --no-deps --quiet-pull "$service" || exit ;;
      *) "${command[@]}" "${up[@]}" --no-start --no-deps --quiet-pull "$service" || exit ;;
    esac
  done
)

# states_of PROJECT SERVICE
states_of() {
  docker ps -a --filter "label=com.docker.compose.project=$1" --filter "label=com.docker.compose.service=$2" \
    --filter label=com.docker.compose.oneoff=False --format '{{.State}}'
}

# ensure_image IMAGE REGISTRY here|elsewhere USER PASSWORD
ensure_image() {
  ! has_image "$1" || return 0
  will_change "$1 is not on this server."
  [[ $1 != *'$'* ]] || fail "The name of $1 has a variable that is secret or not set. Set it in app.env."
  # The registry's DNS record may not exist yet, and a resolver would cache the miss.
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
  [[ ! $answer =~ manifest\ unknown|name\ unknown|not\ found|nauthorized|invalid\ reference ]] || fail_no_retry "$answer"
  echo "$answer"
  resolvectl flush-caches &>/dev/null
  return 1
}
